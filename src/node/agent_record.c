#include "node/agent_record.h"

#include "base/text.h"

static const char *const actions[] = { "Wait", "Prepare", "Update" };
static const char *const steps[] = { NULL,        "Preparing", "Prepared", "Applying",
                                     "Rebooting", "Rebooted",  "Failed" };

#define STRING_FIELDS(X)                 \
    X(roll_call, "rollCall")             \
    X(provider, "provider")              \
    X(boot_id, "bootID")                 \
    X(current_version, "currentVersion") \
    X(target_version, "targetVersion")   \
    X(attempt, "attempt")                \
    X(reason, "reason")                  \
    X(reboot_from, "rebootFrom")         \
    X(updated_from, "updatedFrom")       \
    X(message, "message")

/* An unknown name counts as the first, which allows nothing. */
static size_t position(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (same(names[i], name))
            return i;
    return 0;
}

static struct agent_status status_read(const json_t *object)
{
    const json_t *due = json_at(object, "updateAvailable");
    struct agent_status status = {
        .observed_generation = json_integer_at(object, "observedGeneration"),
        .step = (enum agent_step)position(steps, COUNT(steps), json_string_at(object, "step")),
    };
    if (json_is_boolean(due))
        status.finding = json_is_true(due) ? FOUND_DUE : FOUND_CURRENT;
#define READ(field, name) status.field = json_string_at(object, name);
    STRING_FIELDS(READ)
    return status;
}

struct agent_record agent_record_read(const json_t *object)
{
    const char *action = json_string_at(object, "spec.action");
    return (struct agent_record){
        .generation = json_integer_at(object, "metadata.generation"),
        .action = (enum agent_action)position(actions, COUNT(actions), action),
        .attempt = json_string_at(object, "spec.attempt"),
        .roll_call = json_string_at(object, "spec.rollCall"),
        .status = status_read(json_at(object, "status")),
    };
}

static json_t *string_or_null(const char *text)
{
    return is_empty(text) ? json_null() : json_string(text);
}

json_t *agent_status_json(const struct agent_status *status)
{
    json_t *object = json_build(
        "{s:I,s:o,s:o}", "observedGeneration", (json_int_t)status->observed_generation,
        "updateAvailable",
        status->finding == FOUND_UNKNOWN ? json_null() : json_boolean(status->finding == FOUND_DUE),
        "step", string_or_null(steps[status->step]));
#define WRITE(field, name) json_object_set_new(object, name, string_or_null(status->field));
    STRING_FIELDS(WRITE)
    return object;
}

bool agent_status_same(const struct agent_status *a, const struct agent_status *b)
{
    json_auto_t *first = agent_status_json(a), *second = agent_status_json(b);
    return json_equal(first, second);
}
