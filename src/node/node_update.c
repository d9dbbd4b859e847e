#include "node/node_update.h"

#include "base/scan.h"
#include "base/text.h"

static const char *const actions[] = { "Wait", "Prepare", "Update" };
static const char *const steps[] = { NULL,        "Preparing", "Prepared", "Applying", "Verifying",
                                     "Rebooting", "Rebooted",  "Updated",  "Failed" };

#define STRING_FIELDS(X)                 \
    X(recheck_token, "rollCall")         \
    X(provider, "provider")              \
    X(boot_id, "bootID")                 \
    X(current_version, "currentVersion") \
    X(target_version, "targetVersion")   \
    X(attempt, "attempt")                \
    X(reason, "reason")                  \
    X(reboot_from, "rebootFrom")         \
    X(updated_from, "updatedFrom")       \
    X(message, "message")

/* Returns the index of `value` in `names`. An unknown name gives 0, which is ALLOW_WAIT for an
 * action and UPDATE_NOT_STARTED for a step, so an unknown name never lets an update go on. */
static size_t index_of(const char *const *names, size_t count, struct span value)
{
    for (size_t i = 0; i < count; i++)
        if (scan_equals(value, names[i]))
            return i;
    return 0;
}

/* Decodes a JSON string, and adds it to `strings`, which owns it. Other values give NULL. */
static const char *keep_string(struct vec *strings, struct span value)
{
    char *text = scan_dup(value);
    if (text)
        vec_push(strings, text);
    return text;
}

static struct update_target target_read(struct span object, struct vec *strings)
{
    return (struct update_target){ keep_string(strings, scan_get(object, "targetVersion")),
                                   scan_equals(scan_get(object, "reboot"), "Never") };
}

static struct node_update_status status_read(struct span object, struct vec *strings)
{
    struct span due = scan_get(object, "updateAvailable");
    struct node_update_status status = {
        .observed_generation = scan_integer(scan_get(object, "observedGeneration"), 0),
        .due = span_is(due, "true")    ? DUE_YES
               : span_is(due, "false") ? DUE_NO
                                       : DUE_UNKNOWN,
        .step = (enum update_step)index_of(steps, COUNT(steps), scan_get(object, "step")),
        .checked_for = target_read(scan_get(object, "checkedFor"), strings),
    };
#define READ(field, name) status.field = keep_string(strings, scan_get(object, name));
    STRING_FIELDS(READ)
    return status;
}

struct node_update node_update_read(struct span object)
{
    struct span metadata = scan_get(object, "metadata"), spec = scan_get(object, "spec");
    struct scan owners = scan_array(scan_get(metadata, "ownerReferences"));
    struct node_update update = {
        .generation = scan_integer(scan_get(metadata, "generation"), 0),
        .action = (enum allowed_action)index_of(actions, COUNT(actions), scan_get(spec, "action")),
    };
    struct vec *strings = &update.strings;
    if (scan_next(&owners))
        update.node_uid = keep_string(strings, scan_get(owners.value, "uid"));
    update.pods_before =
        keep_string(strings, scan_get(scan_get(metadata, "annotations"), PODS_BEFORE_ANNOTATION));
    update.rollout = keep_string(strings, scan_get(spec, "rollout"));
    update.attempt = keep_string(strings, scan_get(spec, "attempt"));
    update.recheck_token = keep_string(strings, scan_get(spec, "rollCall"));
    update.target = target_read(spec, strings);
    update.status = status_read(scan_get(object, "status"), strings);
    return update;
}

void node_update_free(struct node_update *update)
{
    vec_free_all(&update->strings);
}

enum update_step node_update_step(const struct node_update *update)
{
    bool current =
        update->attempt && update->status.attempt && same(update->attempt, update->status.attempt);
    return current ? update->status.step : UPDATE_NOT_STARTED;
}

const char *allowed_action_name(enum allowed_action action)
{
    return actions[action];
}

static json_t *string_or_null(const char *text)
{
    return is_empty(text) ? json_null() : json_string(text);
}

bool update_target_same(const struct update_target *a, const struct update_target *b)
{
    return same(a->version, b->version) && a->no_reboot == b->no_reboot;
}

json_t *update_target_json(const struct update_target *target)
{
    return json_build("{s:o,s:s?}", "targetVersion", string_or_null(target->version), "reboot",
                      target->no_reboot ? "Never" : NULL);
}

json_t *node_update_status_json(const struct node_update_status *status)
{
    json_t *object =
        json_build("{s:I,s:o,s:o}", "observedGeneration", (json_int_t)status->observed_generation,
                   "updateAvailable",
                   status->due == DUE_UNKNOWN ? json_null() : json_boolean(status->due == DUE_YES),
                   "step", string_or_null(steps[status->step]));
#define WRITE(field, name) json_object_set_new(object, name, string_or_null(status->field));
    STRING_FIELDS(WRITE)
    bool plain = update_target_same(&status->checked_for, &(struct update_target){ 0 });
    json_object_set_new(object, "checkedFor",
                        plain ? json_null() : update_target_json(&status->checked_for));
    return object;
}

bool node_update_status_same(const struct node_update_status *a, const struct node_update_status *b)
{
    json_auto_t *first = node_update_status_json(a), *second = node_update_status_json(b);
    return json_equal(first, second);
}
