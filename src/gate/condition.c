#include "gate/condition.h"

#include "base/duration.h"
#include "base/text.h"
#include "base/vec.h"

#define HOLDER_PREFIX "gate.baton.dev/"
#define BUSY_REASON "BatonBusy" /* also distinguishes Baton's False from another writer's */
#define IDLE_REASON "BatonIdle"
#define MAX_NAMED 10 /* how many keys are named in an annotation and in the message */
#define MAX_KEY_SHOWN 200

static json_t *find(const json_t *conditions)
{
    json_t *condition;
    size_t index;
    json_array_foreach (conditions, index, condition)
        if (same(json_string_at(condition, "type"), "Upgradeable"))
            return condition;
    return NULL;
}

const json_t *upgradeable_in(const json_t *object, const char *list)
{
    return find(json_at(object, list));
}

static bool says(const json_t *object, const char *list, const char *status)
{
    return same(json_string_at(find(json_at(object, list)), "status"), status);
}

bool upgradeable_is_false(const json_t *object)
{
    return says(object, "spec.conditions", "False");
}

bool upgradeable_is_ours(const json_t *object)
{
    return upgradeable_is_false(object) &&
           same(json_string_at(find(json_at(object, "spec.conditions")), "reason"), BUSY_REASON);
}

bool upgradeable_echoed(const json_t *object, int64_t generation)
{
    return says(object, "status.conditions", "False") &&
           json_integer_at(find(json_at(object, "status.conditions")), "observedGeneration") >=
               generation;
}

bool upgradeable_overridden(const json_t *object)
{
    return says(object, "spec.overrides", "True");
}

/* Returns the record in a holder's annotation, or NULL if it has expired or cannot be read. */
static json_t *live_record(const json_t *annotation, int64_t wall)
{
    json_auto_t *record = json_parse(span_of(json_string_value(annotation)));
    int64_t expires;
    return parse_time(json_string_at(record, "expires"), &expires) && wall < expires ? take(&record)
                                                                                     : NULL;
}

int64_t upgradeable_expiry(const json_t *object)
{
    int64_t latest = 0, expires;
    const char *name;
    json_t *annotation;
    json_object_foreach (json_at(object, "metadata.annotations"), name, annotation) {
        json_auto_t *record = after_prefix(name, HOLDER_PREFIX) ? live_record(annotation, 0) : NULL;
        if (parse_time(json_string_at(record, "expires"), &expires))
            latest = MAX(latest, expires);
    }
    return latest;
}

bool upgradeable_held_by(const json_t *object, const char *holder)
{
    AUTO_FREE char *name = format(HOLDER_PREFIX "%s", holder);
    return json_object_get(json_at(object, "metadata.annotations"), name) != NULL;
}

/* Sorts the other holders' annotations: live records go to an array, and the names of the others to
 * an object. */
static void sort_others(const json_t *object, const char *holder, int64_t wall, json_t *live,
                        json_t *expired)
{
    const char *name;
    json_t *annotation;
    json_object_foreach (json_at(object, "metadata.annotations"), name, annotation) {
        const char *other = after_prefix(name, HOLDER_PREFIX);
        if (!other || same(other, holder))
            continue;
        json_t *record = live_record(annotation, wall);
        if (record)
            json_array_append_new(live, record);
        else if (expired)
            json_object_set_new(expired, name, json_null());
    }
}

bool upgradeable_held_by_others(const json_t *object, const char *holder, int64_t wall)
{
    json_auto_t *live = json_array();
    sort_others(object, holder, wall, live, NULL);
    return json_array_size(live) > 0;
}

static int oldest_first(const void *a, const void *b)
{
    const struct busy_key *first = *(struct busy_key *const *)a,
                          *second = *(struct busy_key *const *)b;
    return first->since != second->since ? (first->since < second->since ? -1 : 1)
                                         : strcmp(first->key, second->key);
}

static json_t *own_record(const struct desired_condition *desired)
{
    AUTO(vec_free) struct vec keys = { 0 };
    MAP_FOREACH (struct busy_key *, key, desired->keys)
        vec_push(&keys, key);
    vec_sort(&keys, oldest_first);
    json_t *named = json_object();
    for (size_t i = 0; i < MIN(keys.count, MAX_NAMED); i++) {
        const struct busy_key *key = keys.items[i];
        char start[MAX_KEY_SHOWN];
        text_copy(start, sizeof start, key->key);
        json_auto_t *name = json_printable(start);
        json_object_set_new(named, json_string_value(name),
                            json_string(format_time(key->since).text));
    }
    return json_build("{s:s,s:I,s:o}", "expires",
                      format_micro_time(desired->wall + desired->expiry_ms).text, "count",
                      (json_int_t)keys.count, "keys", named);
}

/* Returns the message that lists the busy keys, or NULL if no key is busy. */
static char *describe(const json_t *records, int64_t wall)
{
    AUTO_BUF struct buf list = { 0 };
    int64_t count = 0, named = 0, since;
    json_t *record, *time;
    const char *key;
    size_t index;
    json_array_foreach (records, index, record) {
        count += MIN(MAX(json_integer_at(record, "count"), 0), INT32_MAX);
        json_object_foreach (json_object_get(record, "keys"), key, time) {
            if (named == MAX_NAMED || !parse_time(json_string_value(time), &since))
                continue;
            buf_separate(&list, ", ");
            buf_printf(&list, "%.*s (for %s)", 4 * MAX_KEY_SHOWN, key,
                       format_age(wall - since).text);
            named++;
        }
    }
    if (count > named)
        buf_printf(&list, " and %lld more", (long long)(count - named));
    return named ? format("busy with %s", buf_text(&list)) : NULL;
}

/* Returns the whole list of conditions, because a merge patch replaces a list whole. Returns NULL
 * if no condition changes. */
static json_t *with_condition(const json_t *object, bool upgradeable, const char *message,
                              int64_t wall)
{
    json_t *old = json_at(object, "spec.conditions");
    json_auto_t *conditions = json_is_array(old) ? json_deep_copy(old) : json_array();
    json_t *condition = find(conditions);
    const char *status = upgradeable ? "True" : "False";
    if (!condition) {
        condition = json_build("{s:s}", "type", "Upgradeable");
        json_array_append_new(conditions, condition);
    }
    if (!same(json_string_at(condition, "status"), status))
        json_object_set_new(condition, "lastTransitionTime", json_string(format_time(wall).text));
    json_object_set_new(condition, "status", json_string(status));
    json_object_set_new(condition, "reason", json_string(upgradeable ? IDLE_REASON : BUSY_REASON));
    json_object_set_new(condition, "message", json_printable(message));
    return json_equal(conditions, old) ? NULL : take(&conditions);
}

char *upgradeable_patch(const json_t *object, const struct desired_condition *desired)
{
    AUTO_FREE char *name = format(HOLDER_PREFIX "%s", desired->holder);
    json_auto_t *records = json_array(), *annotations = json_object(), *conditions = NULL;
    bool listed = upgradeable_held_by(object, desired->holder);
    bool is_false = upgradeable_is_false(object), ours = upgradeable_is_ours(object);
    if (desired->holding && listed && is_false && !desired->renew)
        return NULL;

    if (desired->holding) {
        json_array_append_new(records, own_record(desired));
        AUTO_FREE char *text = json_text(json_array_get(records, 0));
        json_object_set_new(annotations, name, json_string(text));
    } else if (listed) {
        json_object_set_new(annotations, name, json_null());
    }
    sort_others(object, desired->holder, desired->wall, records,
                desired->may_open ? annotations : NULL);

    AUTO_FREE char *message = describe(records, desired->wall);
    if (desired->holding ? !is_false || (ours && message) : ours && listed && message)
        conditions =
            with_condition(object, false, message ? message : "busy a moment ago", desired->wall);
    /* The condition is set to True and never removed. After a removal, OLM would keep the old
     * status entry and block for ever. */
    else if (!json_array_size(records) && desired->may_open &&
             (ours || !find(json_at(object, "spec.conditions"))))
        conditions = with_condition(object, true, "no work is under way", desired->wall);
    if (!conditions && !json_object_size(annotations))
        return NULL;

    json_auto_t *patch =
        json_build("{s:{s:O*,s:O}}", "metadata", "resourceVersion",
                   json_at(object, "metadata.resourceVersion"), "annotations", annotations);
    if (conditions)
        json_object_set_new(patch, "spec", json_build("{s:O}", "conditions", conditions));
    return json_text(patch);
}
