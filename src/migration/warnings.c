#include "migration/warnings.h"

#include "base/text.h"
#include "kube/informer/watch.h"
#include "kube/object/meta.h"
#include "migration/fields.h"
#include "migration/references.h"

enum concern { CONCERN_TRACKED, CONCERN_GROUP, CONCERN_FINALIZER, CONCERNS };

struct warning_counts {
    const struct migration_spec *spec;
    struct {
        size_t count;
        /* `detail` describes the resource named in `first`. */
        char first[2 * NAME_SIZE], detail[512];
    } found[CONCERNS];
};

/* Returns the name of the tool that syncs the object from a chart or from Git, or NULL. */
static const char *tracker_of(const struct meta *meta)
{
    static const char *const marks[][2] = {
        { "argocd.argoproj.io/tracking-id", "Argo CD tracks" },
        { "argocd.argoproj.io/instance", "Argo CD tracks" },
        { "kustomize.toolkit.fluxcd.io/name", "Flux tracks" },
        { "helm.toolkit.fluxcd.io/name", "Flux tracks" },
        { "meta.helm.sh/release-name", "Helm tracks" },
    };
    for (size_t i = 0; i < COUNT(marks); i++)
        if (scan_get(meta->labels, marks[i][0]).data ||
            scan_get(meta->annotations, marks[i][0]).data)
            return marks[i][1];
    if (scan_equals(scan_get(meta->labels, "app.kubernetes.io/managed-by"), "Helm"))
        return "Helm tracks";
    return scan_get(meta->labels, "app.kubernetes.io/instance").data
               ? "Argo CD may track, by the label app.kubernetes.io/instance,"
               : NULL;
}

/* Returns a finalizer that would keep the old group's name in the copy, or NULL. The caller frees
 * it. */
static char *old_finalizer(const struct migration_spec *spec, const struct meta *meta)
{
    for (struct scan it = scan_array(scan_get(meta->whole, "finalizers")); scan_next(&it);) {
        AUTO_FREE char *name = scan_dup(it.value), *renamed = renamed_key(spec, or_empty(name));
        if (strstr(renamed, spec->from.group) && !strstr(renamed, spec->to.group))
            return take(&renamed);
    }
    return NULL;
}

static void note(struct warning_counts *owner_counts, enum concern concern, const struct meta *meta,
                 const char *detail)
{
    if (!detail || owner_counts->found[concern].count++)
        return;
    AUTO_FREE char *key = object_key(meta->namespace, meta->name);
    text_copy(owner_counts->found[concern].first, sizeof owner_counts->found[concern].first, key);
    text_copy(owner_counts->found[concern].detail, sizeof owner_counts->found[concern].detail,
              detail);
}

static void start_over(void *arg)
{
    struct warning_counts *owner_counts = arg;
    *owner_counts = (struct warning_counts){ .spec = owner_counts->spec };
}

static void examine(struct span object, bool gone UNUSED, void *arg)
{
    struct warning_counts *owner_counts = arg;
    const struct migration_spec *spec = owner_counts->spec;
    struct meta meta;
    meta_read(object, &meta);
    note(owner_counts, CONCERN_TRACKED, &meta, tracker_of(&meta));
    if (same(spec->from.group, spec->to.group))
        return;
    AUTO_FREE char *converted = fields_convert(spec, object, NULL);
    AUTO_FREE char *field = field_naming_group(span_of(converted), spec->from.group);
    AUTO_FREE char *finalizer = old_finalizer(spec, &meta);
    note(owner_counts, CONCERN_GROUP, &meta, field);
    note(owner_counts, CONCERN_FINALIZER, &meta, finalizer);
}

static void take_census(struct kube *kube, const struct watch_options *list,
                        struct warning_counts *owner_counts, json_t *warnings)
{
    static const struct watch_handler handler = { .list_begin = start_over, .object = examine };
    struct error err;
    if (watch_list(kube, list, &handler, owner_counts, &err) == 0)
        return;
    start_over(owner_counts);
    AUTO_FREE char *text = format("the %s were not checked for the marks of Helm, Argo CD and "
                                  "Flux, or for the old group's name: %s",
                                  list->kind->plural, err.message);
    json_array_append_new(warnings, json_printable(text));
}

static void warn(json_t *warnings, const struct warning_counts *owner_counts, enum concern concern,
                 const char *link, const char *risk)
{
    size_t count = owner_counts->found[concern].count;
    if (!count)
        return;
    AUTO_FREE char *more = count > 1 ? format(" (and %zu more)", count - 1) : NULL;
    AUTO_FREE char *text = format("%s %s %s%s: %s", owner_counts->found[concern].detail, link,
                                  owner_counts->found[concern].first, or_empty(more), risk);
    json_array_append_new(warnings, json_printable(text));
}

void warnings_gather(struct kube *kube, const struct migration_spec *spec,
                     const struct kind *old_kind, json_t *warnings)
{
    struct warning_counts resources = { .spec = spec }, crds = { .spec = spec };
    AUTO_FREE char *crd = kind_name(old_kind), *by_name = format("metadata.name=%s", crd);
    take_census(kube, &(struct watch_options){ .kind = old_kind }, &resources, warnings);
    take_census(
        kube,
        &(struct watch_options){ &kind_crd, .field_selector = by_name, .metadata_only = true },
        &crds, warnings);
    warn(warnings, &resources, CONCERN_TRACKED, "the old resource",
         "its source may recreate it, or prune the copy, which inherits the marks; suspend "
         "syncing, and change the source to the new kind");
    warn(warnings, &crds, CONCERN_TRACKED, "the old CRD",
         "uninstalling or pruning it would delete every old resource, and the children that have "
         "not moved; keep it until the migration is complete");
    warn(warnings, &resources, CONCERN_GROUP, "names the old group in",
         "the copy gets the same value; if the new operator expects the new group, add the path to "
         "spec.fields.rewriteGroup");
    warn(warnings, &resources, CONCERN_FINALIZER, "is a finalizer of",
         "deleting the copy hangs unless the new operator knows that name; see renameKeys");
    if (spec->retire != RETIRE_KEEP && json_object_size(spec->hold))
        json_array_append_new(warnings,
                              json_string("a hold does not hide deletions from the old operator, "
                                          "which may tear down what it finds by name or label; "
                                          "stop it before retiring"));
}
