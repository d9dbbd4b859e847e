#include "preview/model/verdict.h"

#include <strings.h>

#include "base/text.h"
#include "preview/model/diff.h"

const char *const preview_verdict_names[VERDICT_COUNT] = { "Unchanged", "Changes", "Unknown",
                                                           "Restarts",  "Deletes", "Rejected" };

const char *const preview_verdict_words[VERDICT_COUNT] = {
    "unchanged",     "would change",       "unknown",
    "would restart", "would lose objects", "would be rejected"
};

enum preview_verdict preview_verdict_named(const char *name)
{
    enum preview_verdict verdict = 0;
    while (verdict < VERDICT_COUNT && strcasecmp(or_empty(name), preview_verdict_names[verdict]))
        verdict++;
    return verdict;
}

static enum preview_verdict verdict_of(const json_t *item)
{
    return preview_verdict_named(json_string_at(item, "verdict"));
}

bool pod_has_ended(struct span pod)
{
    struct span phase = scan_path(pod, ".status.phase");
    return scan_equals(phase, "Succeeded") || scan_equals(phase, "Failed");
}

static bool runs_pods(const struct overlay_entry *entry)
{
    return same(entry->resource, "deployments.apps") ||
           same(entry->resource, "statefulsets.apps") || same(entry->resource, "daemonsets.apps");
}

static bool is_scaled_to_zero(const json_t *workload)
{
    return json_at(workload, "spec.replicas") && !json_integer_at(workload, "spec.replicas");
}

static bool has_field_under(const json_t *fields, const char *prefix)
{
    size_t index;
    json_t *field;
    json_array_foreach (fields, index, field)
        if (after_prefix(json_string_at(field, "path"), prefix))
            return true;
    return false;
}

static enum preview_verdict verdict_of_deletion(const struct overlay_entry *entry)
{
    if (same(entry->resource, "pods"))
        return pod_has_ended(span_of(entry->original)) ? VERDICT_CHANGES : VERDICT_RESTARTS;
    return VERDICT_DELETES;
}

/* True if the change replaces a workload's pods, or lets a pending rolling update go ahead. */
static bool restarts_pods(const struct overlay_entry *entry, const json_t *before,
                          const json_t *fields)
{
    if (same(entry->resource, "pods"))
        return has_field_under(fields, ".spec.containers");
    if (!json_at(before, "spec.template") || is_scaled_to_zero(before) ||
        same(entry->resource, "jobs.batch"))
        return false;
    return has_field_under(fields, ".spec.template") ||
           (entry->stored_deleted && !entry->orphaned) ||
           has_field_under(fields, ".spec.updateStrategy.type") ||
           has_field_under(fields, ".spec.updateStrategy.rollingUpdate.partition") ||
           has_field_under(fields, ".spec.paused");
}

static enum preview_verdict verdict_of_update(const struct overlay_entry *entry,
                                              const json_t *before, const json_t *after,
                                              const json_t *fields)
{
    /* A new object does not have the old one's data, addresses or children. */
    if (entry->stored_deleted && !runs_pods(entry) && !same(entry->resource, "pods"))
        return VERDICT_DELETES;
    if (json_at(after, "spec.replicas") &&
        json_integer_at(after, "spec.replicas") < json_integer_at(before, "spec.replicas"))
        return VERDICT_DELETES;
    return restarts_pods(entry, before, fields) ? VERDICT_RESTARTS : VERDICT_CHANGES;
}

void entry_before_change(struct overlay_entry *entry, const char *before)
{
    if (!entry->original && (entry->stored || entry->from_manifest)) {
        entry->original = xstrdup(before);
    } else if (entry->original && !entry->deleted) {
        /* A change that is undone later, such as scaling to zero and back, has still happened. */
        json_auto_t *old = json_parse(span_of(entry->original)), *now = json_parse(span_of(before));
        json_auto_t *fields = diff_objects(old, now, false);
        entry->earlier_verdict =
            MAX(entry->earlier_verdict, (int)verdict_of_update(entry, old, now, fields));
    }
}

/* Nothing runs or binds what the overlay holds, so the operator may wait for ever for these. */
static bool never_becomes_ready(const struct overlay_entry *entry)
{
    return runs_pods(entry) || same(entry->resource, "pods") ||
           same(entry->resource, "jobs.batch") || same(entry->resource, "persistentvolumeclaims");
}

json_t *change_of_entry(const struct overlay_entry *entry)
{
    json_auto_t *fields = NULL;
    const char *action = NULL, *problem = entry->problem;
    enum preview_verdict verdict = VERDICT_CHANGES;
    if (entry->unreported)
        return NULL;
    if (!entry->stored && !entry->from_manifest) {
        action = overlay_is_created(entry) ? "create" : NULL;
        /* An object that the operator created and then deleted counts too, because the operator may
         * have given up waiting for it. */
        if (entry->current && !problem && never_becomes_ready(entry))
            problem =
                "the operator may wait for a new pod, workload or volume claim, which a preview "
                "never starts";
    } else if (entry->original && entry->deleted) {
        action = "delete";
        verdict = verdict_of_deletion(entry);
    } else if (entry->original) {
        json_auto_t *before = json_parse(span_of(entry->original));
        json_auto_t *after = json_parse(span_of(entry->current));
        fields = diff_objects(before, after, same(entry->resource, "secrets"));
        verdict = MAX(verdict_of_update(entry, before, after, fields),
                      (enum preview_verdict)entry->earlier_verdict);
        bool changed = json_array_size(fields) || verdict > VERDICT_CHANGES;
        action = entry->stored_deleted ? "replace" : changed ? "update" : NULL;
    }
    if (!action && !problem)
        return NULL;
    if (problem)
        verdict =
            MAX(verdict, entry->problem && entry->rejected ? VERDICT_REJECTED : VERDICT_UNKNOWN);
    return json_build("{s:s,s:s,s:s,s:s,s:s,s:O*,s:o*}", "resource", entry->resource, "namespace",
                      entry->namespace, "name", entry->name, "action", action ? action : "fail",
                      "verdict", preview_verdict_names[verdict], "fields", fields, "error",
                      problem ? json_printable(problem) : NULL);
}

static void raise_verdict(json_t *resource, enum preview_verdict verdict, const char *reason)
{
    if (verdict <= verdict_of(resource))
        return;
    json_object_set_new(resource, "verdict", json_string(preview_verdict_names[verdict]));
    json_object_del(resource, "reason");
    if (reason)
        json_object_set_new(resource, "reason", json_printable(reason));
}

void result_mark_unknown(json_t *resource, const char *reason)
{
    if (reason)
        raise_verdict(resource, VERDICT_UNKNOWN, reason);
}

static void add_change(json_t *item, const struct previewed_resource *owner, json_t *change)
{
    enum preview_verdict verdict = verdict_of(change);
    /* The operator is stopped before it makes the new pod, so only its Event can say why. */
    bool deletes_pod = same(json_string_at(change, "resource"), "pods") &&
                       same(json_string_at(change, "action"), "delete");
    json_array_append(json_object_get(item, "changes"), change);
    raise_verdict(item, verdict,
                  verdict == VERDICT_RESTARTS ? (deletes_pod ? owner->last_event : NULL)
                                              : json_string_at(change, "error"));
}

/* An untied object may belong to any resource in its namespace. If that has none, or the write
 * failed, it may concern all resources, and the reason is kept under the key "". `by_namespace`
 * starts with null for each namespace that has a resource. */
static void note_untied_change(json_t *by_namespace, const struct profile *profile,
                               const struct overlay_entry *entry, const json_t *change)
{
    const char *error = json_string_at(change, "error");
    bool declared = profile_shared_rule(profile, entry->resource, entry->name) != SHARED_UNDECLARED;
    bool is_local = json_object_get(by_namespace, entry->namespace) && (declared || !error);
    const char *key = is_local ? entry->namespace : "";
    if ((declared && !error) || json_is_string(json_object_get(by_namespace, key)))
        return;
    AUTO_FREE char *reason =
        error ? xstrdup(error)
              : format("the operator would %s %s %s, which is tied to no single resource; tie it "
                       "with --child-label, or declare it with --shared",
                       json_text_at(change, "action"), entry->resource, entry->key);
    json_object_set_new(by_namespace, key, json_printable(reason));
}

static void add_own_problems(json_t *item, const struct previewed_resources *all,
                             const struct overlay *overlay,
                             const struct previewed_resource *resource)
{
    const struct profile_kind *kind = &all->profile->kinds[resource->kind];
    const struct overlay_entry *own =
        overlay_find(overlay, kind->resource, resource->namespace, resource->name);
    AUTO_FREE char *why =
        overlay_overrides(own) ? previewed_unhealthy(kind, span_of(own->current)) : NULL;
    AUTO_FREE char *reason =
        why ? format("the operator reports it as not healthy (%s), so it may have more to do", why)
            : NULL;
    result_mark_unknown(item, resource->problem);
    result_mark_unknown(item, reason);
}

json_t *result_new_resource(const char *resource, const char *namespace, const char *name,
                            const char *uid, int64_t generation)
{
    return json_build("{s:s,s:s,s:s,s:s,s:I,s:s,s:[]}", "resource", resource, "namespace",
                      namespace, "name", name, "uid", uid, "generation", (json_int_t)generation,
                      "verdict", preview_verdict_names[VERDICT_UNCHANGED], "changes");
}

void result_set_output(json_t *result, const char *output)
{
    enum { MAX_LINES = 10 };
    json_t *lines = json_ensure_array(result, "output");
    for (struct span rest = span_of(output), line; span_split(&rest, '\n', &line);) {
        AUTO_FREE char *text = xstrndup(line.data, line.size);
        if (span_trim(line).size)
            json_array_append_new(lines, json_printable(text));
        if (json_array_size(lines) > MAX_LINES)
            json_array_remove(lines, 0);
    }
}

char *setting_note(const char *name, const char *value)
{
    return format("the preview ran with %s=%s in place of your setting, so the real upgrade may "
                  "differ",
                  name, value);
}

static char *item_key(const struct previewed_resource *resource)
{
    return format("%zu %s", resource->kind, resource->key);
}

json_t *preview_result(const struct previewed_resources *all, const struct overlay *overlay,
                       const char *problem)
{
    json_auto_t *by_key = json_object(), *untied = json_object();
    json_t *items = json_array(), *others = json_array();
    for (size_t i = 0; i < all->profile->kind_count; i++) {
        if (all->profile->kinds[i].follower)
            continue;
        MAP_FOREACH (const struct previewed_resource *, resource, &all->kinds[i].resources) {
            AUTO_FREE char *key = item_key(resource);
            json_t *item = result_new_resource(all->profile->kinds[i].resource, resource->namespace,
                                               resource->name, resource->uid, resource->generation);
            json_array_append(items, item);
            json_object_set_new(untied, resource->namespace, json_null());
            json_object_set_new(by_key, key, item);
        }
    }
    VEC_FOREACH (const struct overlay_entry *, entry, &overlay->entries) {
        json_auto_t *change = change_of_entry(entry);
        AUTO_FREE char *key = entry->owner ? item_key(entry->owner) : NULL;
        if (change && key) {
            add_change(json_object_get(by_key, key), entry->owner, change);
        } else if (change) {
            json_array_append(others, change);
            note_untied_change(untied, all->profile, entry, change);
        }
    }
    for (size_t i = 0; i < all->profile->kind_count; i++)
        MAP_FOREACH (const struct previewed_resource *, resource, &all->kinds[i].resources) {
            AUTO_FREE char *key = item_key(resource);
            json_t *item = json_object_get(by_key, key);
            if (!item)
                continue;
            add_own_problems(item, all, overlay, resource);
            result_mark_unknown(item, problem);
            result_mark_unknown(item, all->kinds[i].problem);
            result_mark_unknown(item,
                                json_string_value(json_object_get(untied, resource->namespace)));
            result_mark_unknown(item, json_string_value(json_object_get(untied, "")));
        }
    return json_build("{s:o,s:o}", "resources", items, "otherChanges", others);
}
