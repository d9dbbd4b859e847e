/* Checks a profile's document, and reads it into a struct. */
#include "base/text.h"
#include "kube/object/expression.h"
#include "kube/object/field.h"
#include "profile/profile.h"

struct member_rule {
    const char *name;
    enum { TEXT, FLAG, LIST, TEXTS, ANY } type;
    bool (*valid)(const char *text); /* validates TEXT and TEXTS; may be NULL */
    const char *expected;
};

/* True if the text is one of `choices`, which are separated by "|". */
static bool is_one_of(const char *text, const char *choices)
{
    for (struct span rest = span_of(choices), choice; span_split(&rest, '|', &choice);)
        if (span_is(choice, text))
            return true;
    return false;
}

static bool is_evidence(const char *text)
{
    return is_one_of(text, "run|source|observed");
}

static bool is_view(const char *text)
{
    return is_one_of(text, "hidden|paused|visible");
}

static bool is_scope(const char *text)
{
    return is_one_of(text, "Namespaced|Cluster");
}

static bool is_path(const char *text)
{
    return is_field_path(span_of(text));
}

static bool is_expression(const char *text)
{
    return expression_parse(text, &(struct expression){ 0 });
}

static bool is_lease_name(const char *text)
{
    const char *slash = strchr(text, '/');
    AUTO_FREE char *namespace = xstrndup(text, strcspn(text, "/"));
    return slash ? is_dns_label(namespace) && is_dns_subdomain(slash + 1) : is_dns_subdomain(text);
}

/* Returns the NAME of "RESOURCE/NAME", or NULL if the text has another form. */
static const char *after_resource(const char *text)
{
    const char *slash = strchr(text, '/');
    AUTO_FREE char *resource = xstrndup(text, strcspn(text, "/"));
    return slash && slash[1] && is_dns_subdomain(resource) && !strchr(slash + 1, '/') ? slash + 1
                                                                                      : NULL;
}

static bool is_object_name(const char *text)
{
    return is_dns_subdomain(after_resource(text));
}

static bool is_shared_object(const char *text)
{
    const char *name = after_resource(text), *equals = name ? strchr(name, '=') : NULL;
    return equals && equals != name && is_one_of(equals + 1, "newest|default");
}

static bool is_name_pattern(const char *text)
{
    const char *hole = strstr(or_empty(after_resource(text)), "{name}");
    return hole && !strstr(hole + 1, "{name}");
}

#define KIND_NAME "PLURAL.GROUP in lower case"
#define PATH "a field, such as .spec.cluster.name"
#define KEY "a key, such as example.com/cluster"
#define EXPRESSION "an expression, such as Ready=True or .status.phase!=Failed"

static const struct member_rule profile_rules[] = {
    { "name", TEXT, is_dns_label, "a DNS label" },
    { "evidence", TEXT, is_evidence, "run, source or observed" },
    { "versions", .type = TEXTS },
    { "images", .type = TEXTS },
    { "notes", .type = TEXT },
    { "refuse", .type = TEXT },
    { "kinds", .type = LIST },
    { "otherKinds", .type = ANY },
    { "electionLeases", TEXTS, is_lease_name, "a Lease's [NAMESPACE/]NAME" },
    { "shared", TEXTS, is_shared_object, "RESOURCE/NAME=newest or RESOURCE/NAME=default" },
    { "configuration", TEXTS, is_object_name, "RESOURCE/NAME, such as configmaps/settings" },
    { "watchNamespaces", TEXTS, is_dns_label, "a namespace's name" },
    { "preview", .type = ANY },
    { 0 },
};

static const struct member_rule preview_rules[] = {
    { "ports", .type = LIST },
    { "settings", .type = ANY },
    { "pause", .type = LIST },
    { 0 },
};

static const struct member_rule preview_pause_rules[] = {
    { "resource", TEXT, is_dns_subdomain, KIND_NAME },
    { "when", TEXT, is_expression, EXPRESSION },
    { 0 },
};

static const struct member_rule kind_rules[] = {
    { "resource", TEXT, is_dns_subdomain, KIND_NAME },
    { "version", TEXT, is_dns_label, "an API version, such as v1" },
    { "scope", TEXT, is_scope, "Namespaced or Cluster" },
    { "view", TEXT, is_view, "hidden, paused or visible" },
    { "pause", .type = ANY },
    { "wake", .type = ANY },
    { "restartAfterLoss", .type = FLAG },
    { "follows", TEXT, is_path, PATH },
    { "parent", TEXT, is_dns_subdomain, KIND_NAME },
    { "parentNamespace", TEXT, is_path, PATH },
    { "ties", .type = LIST },
    { "healthy", TEXTS, is_expression, EXPRESSION },
    { "failed", TEXTS, is_expression, EXPRESSION },
    { "busy", TEXTS, is_expression, EXPRESSION },
    { 0 },
};

static const struct member_rule pause_rules[] = {
    { "annotation", TEXT, is_label_key, KEY },
    { "label", TEXT, is_label_key, KEY },
    { "field", TEXT, is_path, PATH },
    { "value", .type = ANY },
    { 0 },
};

static const struct member_rule wake_rules[] = {
    { "annotation", TEXT, is_label_key, KEY },
    { 0 },
};

static const struct member_rule tie_rules[] = {
    { "label", TEXT, is_label_key, KEY },
    { "annotation", TEXT, is_label_key, KEY },
    { "name", TEXT, is_name_pattern, "RESOURCE/PATTERN with one {name}" },
    { "namespaceLabel", TEXT, is_label_key, KEY },
    { "selector", .type = TEXT },
    { 0 },
};

static int check_text(const struct member_rule *rule, const json_t *value, struct error *err)
{
    const char *text = json_string_value(value);
    if (!text)
        return fail(err, "%s must be text; put it in quotes", rule->name);
    if (rule->valid && !rule->valid(text))
        return fail(err, "%s: \"%.300s\" is not %s", rule->name, text, rule->expected);
    return 0;
}

static int check_member(const struct member_rule *rule, const json_t *value, struct error *err)
{
    if (rule->type == TEXT)
        return check_text(rule, value, err);
    if (rule->type == FLAG && !json_is_boolean(value))
        return fail(err, "%s must be true or false", rule->name);
    if ((rule->type == LIST || rule->type == TEXTS) && !json_is_array(value))
        return fail(err, "%s must be a list", rule->name);
    for (size_t i = 0; rule->type == TEXTS && i < json_array_size(value); i++)
        if (check_text(rule, json_array_get(value, i), err) < 0)
            return -1;
    return 0;
}

static int check_members(const json_t *object, const struct member_rule *rules, struct error *err)
{
    AUTO_BUF struct buf known = { 0 };
    for (const struct member_rule *rule = rules; rule->name; rule++) {
        buf_separate(&known, ", ");
        buf_add_text(&known, rule->name);
    }
    if (!json_is_object(object))
        return fail(err, "expected a map with the fields %s", known.data);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value) {
        const struct member_rule *rule = rules;
        while (rule->name && !same(rule->name, name))
            rule++;
        if (!rule->name)
            return fail(err, "the field \"%.100s\" is unknown; the known fields are %s", name,
                        known.data);
        if (check_member(rule, value, err) < 0)
            return -1;
    }
    return 0;
}

static int check_one_of(const json_t *object, const char *a, const char *b, const char *c,
                        struct error *err)
{
    if (!!json_object_get(object, a) + !!json_object_get(object, b) +
            !!json_object_get(object, c) !=
        1)
        return fail(err, "give exactly one of %s, %s and %s", a, b, c);
    return 0;
}

/* Reads a pause mark. An annotation, a label and a field all become a path and a JSON value. */
static int read_pause(const json_t *pause, struct profile_kind *kind, struct error *err)
{
    if (check_members(pause, pause_rules, err) < 0 ||
        check_one_of(pause, "annotation", "label", "field", err) < 0)
        return -1;
    const char *field = json_string_at(pause, "field"), *label = json_string_at(pause, "label");
    const json_t *value = json_object_get(pause, "value");
    if (!json_is_string(value) && !(field && json_is_boolean(value)))
        return fail(err, "value must be text in quotes, or true or false for a field");
    kind->pause_path = field ? xstrdup(field)
                             : format(".metadata.%s['%s']", label ? "labels" : "annotations",
                                      label ? label : json_string_at(pause, "annotation"));
    kind->pause_value = must(json_dumps(value, JSON_ENCODE_ANY));
    return 0;
}

static int read_wake(const json_t *wake, struct profile_kind *kind, struct error *err)
{
    kind->restart_after_gain = same(json_string_value(wake), "restart");
    kind->wake_annotation = json_string_at(wake, "annotation");
    if (kind->restart_after_gain)
        return 0;
    return kind->wake_annotation ? check_members(wake, wake_rules, err)
                                 : fail(err, "expected restart, or {annotation: KEY}");
}

static int read_kind(const json_t *entry, struct profile_kind *kind, struct error *err)
{
    if (check_members(entry, kind_rules, err) < 0)
        return -1;
    const char *view = json_string_at(entry, "view"), *follows = json_string_at(entry, "follows");
    const json_t *pause = json_object_get(entry, "pause"), *wake = json_object_get(entry, "wake");
    *kind = (struct profile_kind){
        .resource = json_string_at(entry, "resource"),
        .version = json_string_at(entry, "version"),
        .cluster_scoped = same(json_string_at(entry, "scope"), "Cluster"),
        .view = same(view, "paused")    ? VIEW_PAUSED
                : same(view, "visible") ? VIEW_VISIBLE
                                        : VIEW_HIDDEN,
        .restart_after_loss = json_is_true(json_object_get(entry, "restartAfterLoss")),
        .follower = follows != NULL,
        .follows = same(follows, "owner") ? NULL : follows,
        .parent_namespace = json_string_at(entry, "parentNamespace"),
        .ties = json_object_get(entry, "ties"),
    };
    json_array_add_texts(json_object_get(entry, "healthy"), &kind->healthy);
    json_array_add_texts(json_object_get(entry, "failed"), &kind->failed);
    json_array_add_texts(json_object_get(entry, "busy"), &kind->busy);
    if (!kind->resource)
        return fail(err, "it needs a resource: " KIND_NAME);
    if (has_suffix(kind->resource, ".coordination.k8s.io"))
        return fail(err, "Leases cannot be handed off; see --election-lease");
    if (pause && read_pause(pause, kind, err) < 0)
        return fail_in(err, "pause");
    if (kind->view == VIEW_PAUSED && !pause)
        return fail(err, "the view paused needs the operator's pause mark; give --pause-annotation "
                         "KEY=VALUE, or pause in the profile");
    if (wake && read_wake(wake, kind, err) < 0)
        return fail_in(err, "wake");
    size_t index;
    json_t *tie;
    json_array_foreach (kind->ties, index, tie)
        if (check_members(tie, tie_rules, err) < 0 ||
            check_one_of(tie, "label", "annotation", "name", err) < 0)
            return fail_in(err, "tie %zu", index + 1);
    return 0;
}

static void kind_free(struct profile_kind *kind)
{
    free(kind->pause_path);
    free(kind->pause_value);
    vec_free(&kind->healthy);
    vec_free(&kind->failed);
    vec_free(&kind->busy);
}

static int check_other_kinds(json_t *settings, struct error *err)
{
    if (!json_is_object(settings) || json_object_get(settings, "resource") ||
        json_object_get(settings, "follows"))
        return fail(err,
                    "expected a map with the fields of a kind, but without resource or follows");
    AUTO(kind_free) struct profile_kind kind = { 0 };
    json_auto_t *entry = must(json_copy(settings));
    json_object_set_new(entry, "resource", json_string("others"));
    return read_kind(entry, &kind, err);
}

static int link_kind(struct profile *profile, size_t index, const json_t *entry, struct error *err)
{
    struct profile_kind *kind = &profile->kinds[index];
    const char *name = json_string_at(entry, "parent");
    const struct profile_kind *parent = name ? profile_kind(profile, name) : profile->kinds;
    if (profile_kind(profile, kind->resource) != kind)
        return fail(err, "that kind is named twice");
    if (!kind->follows && (name || kind->parent_namespace))
        return fail(err,
                    "parent and parentNamespace need follows, the field that names the parent");
    if (!parent)
        return fail(err, "the parent %s is not among the kinds; add it to the profile", name);
    if (kind->follower && !index)
        return fail(err,
                    "the first kind must be one that moves by itself, so it cannot have follows");
    kind->parent = (size_t)(parent - profile->kinds);
    return 0;
}

static int check_preview(const struct profile *profile, const json_t *preview, struct error *err)
{
    json_t *settings = json_object_get(preview, "settings"), *item;
    const char *name;
    size_t index;
    if (check_members(preview, preview_rules, err) < 0)
        return -1;
    json_array_foreach (json_object_get(preview, "ports"), index, item)
        if (json_integer_value(item) < 1 || json_integer_value(item) > 65535)
            return fail(err, "ports must be numbers from 1 to 65535");
    if (settings && !json_is_object(settings))
        return fail(err, "settings must be a map from a variable's name to its value");
    json_object_foreach (settings, name, item)
        if (!json_is_string(item))
            return fail(err, "the setting %.100s must be text; put it in quotes", name);
    json_array_foreach (json_object_get(preview, "pause"), index, item) {
        if (check_members(item, preview_pause_rules, err) < 0)
            return fail_in(err, "pause");
        const struct profile_kind *kind = profile_kind(profile, json_text_at(item, "resource"));
        if (!kind || !kind->pause_path)
            return fail(err,
                        "pause: each resource must be one of the kinds, and have a pause mark");
    }
    return 0;
}

int profile_read(json_t *document, struct profile *profile, struct error *err)
{
    *profile = (struct profile){ .document = json_incref(document) };
    if (check_members(document, profile_rules, err) < 0)
        return -1;
    profile->name = json_string_at(document, "name");
    json_array_add_texts(json_object_get(document, "electionLeases"), &profile->election_leases);
    json_array_add_texts(json_object_get(document, "shared"), &profile->shared);
    json_array_add_texts(json_object_get(document, "configuration"), &profile->configuration);
    json_array_add_texts(json_object_get(document, "watchNamespaces"), &profile->watch_namespaces);

    json_t *others = json_object_get(document, "otherKinds");
    if (others && check_other_kinds(others, err) < 0)
        return fail_in(err, "otherKinds");

    json_t *entries = json_object_get(document, "kinds"), *entry;
    if (json_array_size(entries) > PROFILE_MAX_KINDS)
        return fail(err, "the profile has more kinds than the limit of %d", PROFILE_MAX_KINDS);
    profile->kind_count = json_array_size(entries);
    profile->kinds = xcalloc(profile->kind_count + 1, sizeof *profile->kinds);
    size_t index;
    json_array_foreach (entries, index, entry)
        if (read_kind(entry, &profile->kinds[index], err) < 0)
            return fail_in(err, "kind %zu (%.300s)", index + 1, json_text_at(entry, "resource"));
    json_array_foreach (entries, index, entry)
        if (link_kind(profile, index, entry, err) < 0)
            return fail_in(err, "kind %zu (%s)", index + 1, profile->kinds[index].resource);
    const json_t *preview = json_object_get(document, "preview");
    return preview && check_preview(profile, preview, err) < 0 ? fail_in(err, "preview") : 0;
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < profile->kind_count; i++)
        kind_free(&profile->kinds[i]);
    free(profile->kinds);
    vec_free(&profile->election_leases);
    vec_free(&profile->shared);
    vec_free(&profile->configuration);
    vec_free(&profile->watch_namespaces);
    json_decref(profile->document);
    *profile = (struct profile){ 0 };
}

const struct profile_kind *profile_kind(const struct profile *profile, const char *resource)
{
    for (size_t i = 0; i < profile->kind_count; i++)
        if (same(profile->kinds[i].resource, resource))
            return &profile->kinds[i];
    return NULL;
}
