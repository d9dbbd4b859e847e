#include "managed/model/permissions.h"

#include "base/text.h"

#define MAX_NAMED 20

static bool lists(const json_t *rule, const char *list, const json_t *value)
{
    return json_array_has(json_at(rule, list), or_empty(json_string_value(value))) ||
           json_array_has(json_at(rule, list), "*");
}

static bool covers_names(const json_t *rule, const json_t *names)
{
    size_t index;
    json_t *name;
    if (!json_array_size(json_at(rule, "resourceNames")))
        return true;
    json_array_foreach (names, index, name)
        if (!lists(rule, "resourceNames", name))
            return false;
    return json_array_size(names);
}

static void check(const json_t *now, const json_t *old, const json_t *group, const json_t *resource,
                  json_t *lost)
{
    size_t index, inner;
    json_t *verb, *rule;
    json_array_foreach (json_at(old, "verbs"), index, verb) {
        bool allowed = false;
        json_array_foreach (now, inner, rule)
            allowed |= lists(rule, "apiGroups", group) && lists(rule, "resources", resource) &&
                       lists(rule, "verbs", verb) &&
                       covers_names(rule, json_at(old, "resourceNames"));
        AUTO_FREE char *text = format(
            "%s %s%s%s", or_empty(json_string_value(verb)), or_empty(json_string_value(resource)),
            json_string_length(group) ? "." : "", or_empty(json_string_value(group)));
        if (!allowed && json_array_size(lost) < MAX_NAMED && !json_array_has(lost, text))
            json_array_append_new(lost, json_printable(text));
    }
}

json_t *permissions_lost(const json_t *before, const json_t *now)
{
    json_t *lost = json_array(), *rule, *group, *resource;
    size_t i, j, k;
    json_array_foreach (before, i, rule)
        json_array_foreach (json_at(rule, "apiGroups"), j, group)
            json_array_foreach (json_at(rule, "resources"), k, resource)
                check(now, rule, group, resource, lost);
    return lost;
}
