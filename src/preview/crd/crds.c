#include "preview/crd/crds.h"

#include "base/text.h"
#include "kube/informer/watch.h"
#include "kube/object/meta.h"
#include "preview/crd/schema_diff.h"
#include "preview/crd/validation.h"
#include "preview/model/defaults.h"

bool is_crd(const json_t *object)
{
    return same(json_string_at(object, "kind"), kind_crd.kind) &&
           after_prefix(json_string_at(object, "apiVersion"), kind_crd.group);
}

json_t *crds_read_installed(struct kube *kube, const json_t *manifest, struct error *err)
{
    json_auto_t *installed = json_object();
    size_t index;
    json_t *object;
    json_array_foreach (manifest, index, object) {
        const char *name = json_text_at(object, "metadata.name");
        if (!is_crd(object))
            continue;
        if (!is_dns_subdomain(name) || !json_array_size(json_at(object, "spec.versions"))) {
            error_set(err, "the manifest's CRD \"%s\" needs a valid name and spec.versions", name);
            return NULL;
        }
        AUTO_FREE char *path = kind_path(&kind_crd, NULL, name);
        const struct kube_reply *reply = kube_wait(kube, &(struct kube_request){ .path = path });
        if (kube_ok(reply)) {
            json_object_set_new(installed, name, json_parse(reply->body));
        } else if (reply->status != 404) {
            kube_explain(reply, err);
            error_wrap(err, "cannot read the CRD %s", name);
            return NULL;
        }
    }
    return take(&installed);
}

/* The stored values of the field that one finding is about. */
struct field_check {
    json_t *finding;
    json_t *reduced; /* the field's schema_reduce(); NULL if the field is removed */
    json_t *values;  /* the different values */
    json_t *holders; /* by the text of each value, in the same order: the resources that have it */
};

struct stored_scan {
    json_t *defaults;
    struct vec checks;
};

static void add_value(struct field_check *check, json_t *resource, json_t *value)
{
    json_auto_t *reduced = check->reduced ? value_reduce(check->reduced, value) : json_null();
    AUTO_FREE char *text = must(json_dumps(reduced, JSON_ENCODE_ANY | JSON_COMPACT));
    if (!json_object_get(check->holders, text))
        json_array_append(check->values, reduced);
    json_t *holders = json_ensure_array(check->holders, text);
    if (json_array_get(holders, json_array_size(holders) - 1) != resource)
        json_array_append(holders, resource);
}

static void collect(struct field_check *check, json_t *resource, json_t *value, size_t depth)
{
    const char *step = json_string_value(json_array_get(json_at(check->finding, "steps"), depth));
    const char *name;
    size_t index;
    json_t *inner;
    if (!value || json_is_null(value))
        return;
    if (!step)
        add_value(check, resource, value);
    else if (same(step, STEP_ITEMS))
        json_array_foreach (value, index, inner)
            collect(check, resource, inner, depth + 1);
    else if (same(step, STEP_VALUES))
        json_object_foreach (value, name, inner)
            collect(check, resource, inner, depth + 1);
    else
        collect(check, resource, json_object_get(value, step), depth + 1);
}

static void on_resource(struct span text, bool gone UNUSED, void *arg)
{
    const struct stored_scan *scan = arg;
    json_auto_t *object = json_parse(text);
    json_auto_t *resource = json_build(
        "{s:s,s:s,s:s}", "namespace", json_text_at(object, "metadata.namespace"), "name",
        json_text_at(object, "metadata.name"), "uid", json_text_at(object, "metadata.uid"));
    apply_defaults(scan->defaults, object);
    VEC_FOREACH (struct field_check *, check, &scan->checks)
        collect(check, resource, object, 0);
}

static void mark_unchecked(json_t *finding, const struct error *err)
{
    json_object_set_new(finding, "unchecked", json_printable(err->message));
}

/* Names in the finding each resource that has a removed field or an invalid value. */
static void name_resources(struct kube *kube, const struct field_check *check)
{
    struct error err;
    json_auto_t *verdicts =
        check->reduced ? values_validate(kube, check->reduced, check->values, &err) : NULL;
    json_auto_t *named = json_object();
    const char *path = json_text_at(check->finding, "path"), *text;
    size_t position = 0, index;
    json_t *holders, *resource;
    if (check->reduced && !verdicts)
        mark_unchecked(check->finding, &err);
    json_object_foreach (check->holders, text, holders) {
        const char *why = json_string_value(json_array_get(verdicts, position++));
        json_auto_t *reason =
            !check->reduced ? json_sprintf("the new CRD drops its field %s", path)
            : !verdicts     ? json_sprintf("a new rule for %s could not be checked", path)
            : why           ? json_sprintf("the new CRD rejects %s: %s", *path ? path : "it", why)
                            : NULL;
        json_array_foreach (reason ? holders : NULL, index, resource) {
            if (json_object_get(named, json_text_at(resource, "uid")))
                continue;
            json_t *entry = must(json_copy(resource));
            json_object_set(entry, "reason", reason);
            json_object_set(named, json_text_at(resource, "uid"), entry);
            json_array_append_new(json_object_get(check->finding, "resources"), entry);
        }
    }
}

/* Checks the stored resources, as one version shows them, against that version's findings. */
static void check_stored(struct kube *kube, const json_t *crd, const char *version,
                         json_t *findings)
{
    json_auto_t *defaults = schema_defaults(crd_schema(crd, version));
    struct stored_scan scan = { .defaults = defaults };
    size_t index;
    json_t *finding;
    json_array_foreach (findings, index, finding) {
        const json_t *steps = json_at(finding, "steps"), *schema = json_at(finding, "schema");
        if (!steps || !same(json_string_at(finding, "version"), version))
            continue;
        struct field_check *check = NEW(struct field_check);
        *check =
            (struct field_check){ finding,
                                  schema ? schema_reduce(schema, !json_array_size(steps)) : NULL,
                                  json_array(), json_object() };
        vec_push(&scan.checks, check);
    }
    struct error err;
    struct kind kind = { json_text_at(crd, "spec.group"), version,
                         json_text_at(crd, "spec.names.plural"), .kind = "" };
    bool listed = !scan.checks.count ||
                  watch_list(kube, &(struct watch_options){ .kind = &kind },
                             &(struct watch_handler){ .object = on_resource }, &scan, &err) == 0;
    VEC_FOREACH (struct field_check *, check, &scan.checks) {
        if (listed)
            name_resources(kube, check);
        else
            mark_unchecked(check->finding, &err);
        json_object_del(check->finding, "steps");
        json_object_del(check->finding, "schema");
        json_decref(check->reduced);
        json_decref(check->values);
        json_decref(check->holders);
    }
    vec_free_all(&scan.checks);
}

json_t *crds_compare(struct kube *kube, const json_t *manifest, const json_t *installed)
{
    json_t *all = json_array(), *crd, *version;
    size_t index, inner;
    json_array_foreach (manifest, index, crd) {
        if (!is_crd(crd))
            continue;
        json_auto_t *findings = json_array();
        crd_diff(json_object_get(installed, json_text_at(crd, "metadata.name")), crd, findings);
        json_array_foreach (json_at(crd, "spec.versions"), inner, version)
            check_stored(kube, crd, json_text_at(version, "name"), findings);
        json_array_extend(all, findings);
    }
    return all;
}
