#include "base/text.h"
#include "inject/inject.h"
#include "kube/informer/watch.h"
#include "preview/crd/crds.h"
#include "preview/run/run.h"

static void preview_free(struct preview *preview)
{
    preview_release_signals(preview);
    profile_free(&preview->profile);
    json_decref(preview->settings);
    vec_free_all(&preview->notes);
}

static int find_operator(struct preview *preview, struct error *err)
{
    const struct preview_options *options = preview->options;
    preview->namespace = kube_namespace(preview->kube);
    if (!options->command->count) {
        if (!(preview->workload =
                  manifest_choose_workload(options->manifest, options->workload, err)) ||
            pod_check(json_at(preview->workload, "spec.template.spec"), err) < 0 ||
            !(preview->container =
                  workload_choose_container(preview->workload, options->container, err)))
            return fail_in(err, "the manifest");
        const char *own = json_string_at(preview->workload, "metadata.namespace");
        preview->namespace = is_empty(own) ? preview->namespace : own;
    }
    if (profile_build_for_cluster(&options->rules, json_string_at(preview->container, "image"),
                                  preview->discovery, false, &preview->profile, err) < 0)
        return -1;
    for (size_t i = 0; i < preview->profile.kind_count; i++)
        if (profile_served_kind(preview->discovery, &preview->profile.kinds[i]))
            return 0;
    return fail(err, "the cluster has no kind of this operator; name one with --resource");
}

struct missing_search {
    const char *resource;
    json_t *items, *by_uid;
};

static void on_resource(struct span object, bool gone UNUSED, void *arg)
{
    struct missing_search *search = arg;
    struct meta meta;
    if (!meta_read(object, &meta) || json_object_get(search->by_uid, meta.uid))
        return;
    json_t *item =
        result_new_resource(search->resource, meta.namespace, meta.name, meta.uid, meta.generation);
    result_mark_unknown(item, "the operator did not read it; it may be new, or outside the "
                              "operator's namespaces or selectors");
    json_array_append(search->items, item);
    json_object_set_new(search->by_uid, meta.uid, item);
}

/* Adds the resources that the operator never saw, so that silence is not taken for "unchanged". */
static void add_missing(struct preview *preview, json_t *items, json_t *by_uid)
{
    const struct vec *namespaces = &preview->profile.watch_namespaces;
    for (size_t i = 0; i < preview->profile.kind_count; i++) {
        const struct profile_kind *rules = &preview->profile.kinds[i];
        const struct kind *kind = profile_served_kind(preview->discovery, rules);
        size_t lists = !kind || rules->follower ? 0
                       : kind->namespaced       ? MAX(namespaces->count, 1)
                                                : 1;
        for (size_t n = 0; n < lists; n++) {
            struct error err;
            struct watch_options list = { kind, namespaces->count ? namespaces->items[n] : NULL,
                                          .metadata_only = true };
            if (watch_list(preview->kube, &list, &(struct watch_handler){ .object = on_resource },
                           &(struct missing_search){ rules->resource, items, by_uid }, &err) < 0)
                vec_push(&preview->notes, format("resources that the operator did not read may be "
                                                 "missing: %s",
                                                 err.message));
        }
    }
}

/* The operator ran against the installed CRDs, so its verdict on these resources may not hold. */
static void apply_crd_findings(const json_t *findings, const json_t *items, const json_t *by_uid)
{
    /* An affected object of another kind may belong to any resource in its namespace. */
    json_auto_t *by_namespace = json_object();
    size_t index, inner;
    json_t *finding, *named, *item;
    json_array_foreach (findings, index, finding) {
        const char *crd = json_text_at(finding, "crd");
        if (after_prefix(json_string_at(finding, "path"), ".status"))
            continue;
        if (json_at(finding, "unchecked") && !json_array_size(json_at(finding, "resources")))
            json_object_set_new(
                by_namespace, "",
                json_sprintf("the stored %s could not be checked against their new CRD", crd));
        json_array_foreach (json_object_get(finding, "resources"), inner, named)
            if ((item = json_object_get(by_uid, json_text_at(named, "uid"))))
                result_mark_unknown(item, json_string_at(named, "reason"));
            else
                json_object_set_new(by_namespace, json_text_at(named, "namespace"),
                                    json_sprintf("%s %s: %s", crd, json_text_at(named, "name"),
                                                 json_text_at(named, "reason")));
    }
    json_array_foreach (items, index, item) {
        const json_t *near = json_object_get(by_namespace, json_text_at(item, "namespace"));
        result_mark_unknown(item,
                            json_string_value(near ? near : json_object_get(by_namespace, "")));
    }
}

static int compare_resources(const void *first, const void *second)
{
    static const char *const keys[] = { "resource", "namespace", "name" };
    int order = 0;
    for (size_t i = 0; !order && i < COUNT(keys); i++)
        order = strcmp(json_text_at(*(json_t *const *)first, keys[i]),
                       json_text_at(*(json_t *const *)second, keys[i]));
    return order;
}

static void complete_result(struct preview *preview, json_t *result, const json_t *findings)
{
    json_t *items = json_ensure_array(result, "resources"), *item, *sorted = json_array();
    json_auto_t *by_uid = json_object();
    AUTO(vec_free) struct vec order = { 0 };
    size_t index;
    json_array_foreach (items, index, item)
        json_object_set(by_uid, json_text_at(item, "uid"), item);
    add_missing(preview, items, by_uid);
    apply_crd_findings(findings, items, by_uid);
    json_array_foreach (items, index, item)
        vec_push(&order, item);
    vec_sort(&order, compare_resources);
    VEC_FOREACH (json_t *, each, &order)
        json_array_append(sorted, each);
    json_object_set_new(result, "resources", sorted);
    VEC_FOREACH (const char *, note, &preview->notes)
        json_array_append_new(json_ensure_array(result, "notes"), json_printable(note));
    if (json_string_at(preview->container, "image"))
        json_object_set(result, "image", json_object_get(preview->container, "image"));
}

json_t *preview_run(struct kube *kube, const struct discovery *discovery,
                    const struct preview_options *options, struct error *err)
{
    AUTO(preview_free) struct preview preview = { kube, discovery, .options = options };
    if (!options->crds_only && find_operator(&preview, err) < 0)
        return NULL;
    options->progress("comparing the CRDs", NULL, options->arg);
    json_auto_t *live_crds = crds_read_installed(kube, options->manifest, err);
    json_auto_t *findings = live_crds ? crds_compare(kube, options->manifest, live_crds) : NULL;
    if (!findings)
        return NULL;
    if (options->crds_only)
        return json_build("{s:[],s:[],s:[],s:O}", "resources", "otherChanges", "notes", "crds",
                          findings);
    if (!(preview.settings = preview_settings(&preview, live_crds, err)))
        return NULL;
    json_decref(take(&live_crds));

    preview_catch_signals(&preview);
    json_t *result =
        options->command->count ? preview_locally(&preview, err) : preview_in_pod(&preview, err);
    preview_release_signals(&preview);
    if (!result)
        return NULL;
    complete_result(&preview, result, findings);
    json_object_set(result, "crds", findings);
    return result;
}
