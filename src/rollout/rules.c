#include "rollout/rules.h"

#include "base/text.h"

/* Returns the kinds in the profile that the new version reports, because that version is the one
 * being evaluated. */
static json_t *reported_kinds(const struct rollout_spec *spec,
                              const struct operator_view *operator_view)
{
    const char *ids[] = { spec->to, spec->from };
    for (size_t i = 0; i < COUNT(ids); i++) {
        const struct owner *owner = owner_leases_find(&operator_view->owner_leases, ids[i]);
        json_t *kinds =
            owner ? json_parse(scan_get(report_get(owner->report, "profile"), "kinds")) : NULL;
        if (kinds)
            return kinds;
    }
    return json_array();
}

/* Returns the ties in a report of release 0.1.0, which has child labels in place of a profile. */
static json_t *reported_label_ties(const struct operator_view *operator_view)
{
    AUTO_STRINGS struct vec labels = { 0 };
    json_t *ties = json_array();
    operator_reported(operator_view, "childLabels", &labels);
    strings_sort(&labels);
    VEC_FOREACH (const char *, label, &labels)
        json_array_append_new(ties, json_build("{s:o}", "label", json_printable(label)));
    return ties;
}

/* Returns a profile's `healthy` rule for spec.health, or NULL if the spec does not say what is
 * healthy. */
static json_t *healthy_of(const json_t *health)
{
    const char *path = json_string_at(health, "path");
    AUTO_FREE char *field = path ? format("%s=%s", path, json_text_at(health, "equals")) : NULL;
    const char *one = field ? field : json_string_at(health, "condition");
    return one ? json_build("[s]", one) : json_deep_copy(json_at(health, "healthy"));
}

json_t *rules_source(const struct rollout_spec *spec, const struct operator_view *operator_view,
                     const struct vec *kinds)
{
    json_t *listed = json_array();
    VEC_FOREACH (const struct kind *, kind, kinds) {
        AUTO_FREE char *name = kind_name(kind);
        json_array_append_new(listed, json_printable(name));
    }
    return json_build("{s:o,s:o,s:o,s:o*,s:o*}", "listed", listed, "kinds",
                      reported_kinds(spec, operator_view), "ties",
                      reported_label_ties(operator_view), "healthy", healthy_of(spec->health),
                      "failed", json_deep_copy(json_at(spec->health, "failed")));
}

static bool has_kind(const json_t *kinds, const json_t *name)
{
    for (size_t i = 0; i < json_array_size(kinds); i++)
        if (json_equal(json_object_get(json_array_get(kinds, i), "resource"), name))
            return true;
    return false;
}

/* Takes over `kinds`, and adds to it the kinds of spec.resources that it lacks. */
static int read_profile(struct rules *rules, json_t *kinds, json_t *ties, struct error *err)
{
    json_auto_t *document = json_build("{s:o}", "kinds", kinds);
    json_t *name;
    size_t index;
    json_array_foreach (json_at(rules->source, "listed"), index, name)
        if (!has_kind(kinds, name))
            json_array_append_new(kinds, json_build("{s:O,s:O*}", "resource", name, "ties",
                                                    json_array_size(ties) ? ties : NULL));
    if (profile_read(document, &rules->profile, err) == 0)
        return 0;
    profile_free(&rules->profile);
    return -1;
}

static void add_rules(const json_t *given, const struct vec *of_profile, struct vec *out)
{
    json_array_add_texts(given, out);
    for (size_t i = 0; !given && i < of_profile->count; i++)
        vec_push(out, of_profile->items[i]);
}

void rules_read(struct rules *rules, json_t *source)
{
    *rules = (struct rules){ .source = json_incref(source) };
    if (read_profile(rules, json_deep_copy(json_at(source, "kinds")), json_at(source, "ties"),
                     &rules->problem) < 0) {
        error_wrap(&rules->problem, "the controller cannot read the sidecars' profile, and may be "
                                    "older than they are");
        read_profile(rules, json_array(), NULL, &(struct error){ 0 });
    }
    for (size_t i = 0; i < rules->profile.kind_count; i++) {
        const struct profile_kind *kind = &rules->profile.kinds[i];
        rules->listed[i] = json_array_has(json_at(source, "listed"), kind->resource);
        add_rules(json_at(source, "healthy"), &kind->healthy, &rules->health[i].healthy);
        add_rules(json_at(source, "failed"), &kind->failed, &rules->health[i].failed);
    }
}

void rules_free(struct rules *rules)
{
    for (size_t i = 0; i < rules->profile.kind_count; i++)
        health_rules_free(&rules->health[i]);
    profile_free(&rules->profile);
    json_decref(take(&rules->source));
}

static char *key_of(const struct kind *kind, const char *namespace, const char *name)
{
    return kind ? report_name(kind, kind->namespaced ? namespace : NULL, name) : NULL;
}

char *rules_parent_key(const struct rules *rules, size_t kind, struct span object,
                       const struct meta *meta)
{
    char name[NAME_SIZE], namespace[NAME_SIZE];
    const struct profile_kind *own = &rules->profile.kinds[kind];
    size_t reported =
        MIN(json_array_size(json_at(rules->source, "kinds")), rules->profile.kind_count);
    if (profile_named_parent(own, object, meta->namespace, namespace, name))
        return key_of(rules->served[own->parent], namespace, name);
    /* Only the sidecars move a resource with its controller, so only the kinds that they report
     * count. Those kinds come first in the profile. */
    size_t parent;
    return profile_owning_parent(rules->served, reported, meta, true, &parent, name)
               ? key_of(rules->served[parent], meta->namespace, name)
               : NULL;
}
