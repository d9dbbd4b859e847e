#include "gate/busy.h"

#include <inttypes.h>

#include "base/text.h"
#include "kube/client/access_review.h"
#include "kube/discovery/discovery.h"
#include "kube/informer/cache.h"
#include "kube/object/expression.h"

struct busy_set {
    const struct busy_query *query;
    void (*changed)(const char *name, bool busy, void *arg);
    void *arg;
    struct discovery *discovery;
    struct vec watches;
};

struct busy_watch_entry {
    struct busy_set *set;
    const struct kind *kind;
    const char *namespace;
    struct cache *cache;
};

int busy_query_check(const struct busy_query *query, struct error *err)
{
    if (!query->resources.count || !query->busy_when.count)
        return fail(err, "--resource and --busy-when are required, as in --resource postgresqls "
                         "--busy-when Progressing=True");
    VEC_FOREACH (const char *, probe, &query->busy_when)
        if (expression_check(probe, err) < 0)
            return fail_in(err, "--busy-when");
    return 0;
}

/* Returns the observedGeneration in `holder`, or 0. Some operators write it as a string. */
static int64_t observed_by(struct span holder)
{
    struct span value = scan_get(holder, "observedGeneration");
    if (scan_is_string(value))
        value = (struct span){ value.data + 1, value.size - 2 };
    return scan_integer(value, 0);
}

static int64_t older(int64_t a, int64_t b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}

/* Returns the generation that the fields in --busy-when describe, or 0 if the status does not
 * say. */
static int64_t observed_generation(const struct vec *busy_when, struct span object)
{
    struct span status = scan_get(object, "status");
    int64_t observed = observed_by(status), newest = 0;
    VEC_FOREACH (const char *, text, busy_when) {
        struct expression expression;
        if (expression_parse(text, &expression) && !expression.by_field)
            observed = older(observed, observed_by(object_condition(object, expression.subject)));
    }
    for (struct scan it = scan_array(scan_get(status, "conditions")); scan_next(&it);)
        newest = MAX(newest, observed_by(it.value));
    return observed ? observed : newest;
}

/* True if status is not a subresource. The write that records a generation then increments the
 * generation. */
static bool status_moves_generation(const struct meta *meta)
{
    bool in_main = false;
    for (struct scan it = scan_array(scan_get(meta->whole, "managedFields")); scan_next(&it);) {
        if (scan_equals(scan_get(it.value, "subresource"), "status"))
            return false;
        in_main |= scan_path(it.value, "fieldsV1.f:status").data != NULL;
    }
    return in_main;
}

#define LAG_PREFIX "generation "

static void *extract(struct span object, const struct meta *meta, const void *old UNUSED, void *arg)
{
    const struct vec *busy_when = &((struct busy_watch_entry *)arg)->set->query->busy_when;
    const char *holds = expression_first(busy_when, object);
    int64_t observed = observed_generation(busy_when, object);
    if (holds || !observed || observed >= meta->generation - status_moves_generation(meta))
        return xstrdup(holds);
    return format(LAG_PREFIX "%" PRId64 " is not reconciled yet, as its status is of %" PRId64,
                  meta->generation, observed);
}

static char *name_of(const struct busy_watch_entry *watch, const struct cached *entry)
{
    AUTO_FREE char *kind = kind_name(watch->kind);
    return format("%s %s", kind, entry->key);
}

static void on_changed(const struct cached *entry, bool gone, void *arg)
{
    const struct busy_watch_entry *watch = arg;
    AUTO_FREE char *name = entry ? name_of(watch, entry) : NULL;
    if (!entry) {
        watch->set->changed(NULL, false, watch->set->arg);
        return;
    }
    /* The key says so if the status only lags, because some operators never update it. */
    AUTO_FREE char *lagging = format("%s, not reconciled", name);
    bool lags = after_prefix(entry->data, LAG_PREFIX);
    watch->set->changed(lags ? lagging : name, !gone, watch->set->arg);
    watch->set->changed(lags ? name : lagging, false, watch->set->arg);
}

static int add_watch(struct busy_set *set, struct kube *kube, const struct kind *kind,
                     const char *namespace, struct error *err)
{
    if (access_check(kube, "list,watch", kind, namespace, NULL, err) < 0)
        return kind->namespaced && !namespace
                   ? fail(err, "%s, or name namespaces with --watch-namespace", err->message)
                   : -1;
    struct busy_watch_entry *watch = NEW(struct busy_watch_entry);
    *watch = (struct busy_watch_entry){ set, kind, namespace, NULL };
    vec_push(&set->watches, watch);
    return 0;
}

static int add_watches(struct busy_set *set, struct kube *kube, struct error *err)
{
    const struct vec *namespaces = &set->query->namespaces;
    AUTO(vec_free) struct vec kinds = { 0 };
    if (discovery_load(set->discovery, err) < 0)
        return -1;
    VEC_FOREACH (const char *, resource, &set->query->resources) {
        const struct kind *kind = discovery_resolve(set->discovery, resource, err);
        if (!kind)
            return fail_in(err, "--resource");
        vec_push(&kinds, (void *)kind);
        bool everywhere = !kind->namespaced || !namespaces->count;
        for (size_t i = 0; i < (everywhere ? 1 : namespaces->count); i++)
            if (add_watch(set, kube, kind, everywhere ? NULL : namespaces->items[i], err) < 0)
                return -1;
    }
    return busy_fields_check(kube, &kinds, &set->query->busy_when, err);
}

struct busy_set *busy_watch(struct kube *kube, const struct busy_query *query,
                            void (*changed)(const char *name, bool busy, void *arg), void *arg,
                            struct error *err)
{
    static const struct cache_handler handler = { .extract = extract, .changed = on_changed };
    struct busy_set *set = NEW(struct busy_set);
    *set = (struct busy_set){ query, changed, arg, .discovery = discovery_new(kube) };
    if (add_watches(set, kube, err) < 0) {
        busy_free(set);
        return NULL;
    }
    VEC_FOREACH (struct busy_watch_entry *, watch, &set->watches) {
        struct watch_options options = { watch->kind, watch->namespace,
                                         .label_selector = query->selector };
        watch->cache = cache_new(kube, &options, &handler, watch);
    }
    return set;
}

void busy_free(struct busy_set *set)
{
    if (!set)
        return;
    VEC_FOREACH (struct busy_watch_entry *, watch, &set->watches)
        cache_free(watch->cache);
    vec_free_all(&set->watches);
    discovery_free(set->discovery);
    free(set);
}

bool busy_known(const struct busy_set *set)
{
    VEC_FOREACH (const struct busy_watch_entry *, watch, &set->watches)
        if (!cache_listed(watch->cache) || cache_problem(watch->cache))
            return false;
    return true;
}

char *busy_describe(const struct busy_set *set)
{
    const struct busy_watch_entry *home = NULL;
    const struct cached *first = NULL;
    size_t count = 0;
    VEC_FOREACH (const struct busy_watch_entry *, watch, &set->watches) {
        if (cache_problem(watch->cache))
            return format("cannot watch %s: %s", watch->kind->plural, cache_problem(watch->cache));
        if (!cache_listed(watch->cache))
            return format("listing %s", watch->kind->plural);
        count += cache_entries(watch->cache)->count;
        MAP_FOREACH (const struct cached *, entry, cache_entries(watch->cache))
            if (!first || strcmp(entry->key, first->key) < 0)
                first = entry, home = watch;
    }
    if (!first)
        return NULL;
    AUTO_FREE char *name = name_of(home, first);
    return count == 1
               ? format("%s is busy: %s", name, (char *)first->data)
               : format("%s and %zu more are busy: %s", name, count - 1, (char *)first->data);
}
