#include "gate/busy.h"

#include "base/text.h"
#include "kube/cache.h"
#include "kube/discovery.h"
#include "kube/probe.h"
#include "kube/rights.h"

struct busy_set {
    const struct busy_query *query;
    void (*changed)(const char *name, bool busy, void *arg);
    void *arg;
    struct discovery *discovery;
    struct vec feeds;
};

struct feed {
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
        if (probe_check(probe, err) < 0)
            return fail_in(err, "--busy-when");
    return 0;
}

static void *extract(struct span object, const struct meta *meta UNUSED, const void *old UNUSED,
                     void *arg)
{
    return xstrdup(probe_first(&((struct feed *)arg)->set->query->busy_when, object));
}

static char *name_of(const struct feed *feed, const struct cached *entry)
{
    AUTO_FREE char *kind = kind_name(feed->kind);
    return format("%s %s", kind, entry->key);
}

static void on_changed(const struct cached *entry, bool gone, void *arg)
{
    const struct feed *feed = arg;
    AUTO_FREE char *name = entry ? name_of(feed, entry) : NULL;
    feed->set->changed(name, entry && !gone, feed->set->arg);
}

static int add_feed(struct busy_set *set, struct kube *kube, const struct kind *kind,
                    const char *namespace, struct error *err)
{
    if (rights_check(kube, "list,watch", kind, namespace, NULL, err) < 0)
        return kind->namespaced && !namespace
                   ? fail(err, "%s, or name namespaces with --watch-namespace", err->message)
                   : -1;
    struct feed *feed = NEW(struct feed);
    *feed = (struct feed){ set, kind, namespace, NULL };
    vec_push(&set->feeds, feed);
    return 0;
}

static int add_feeds(struct busy_set *set, struct kube *kube, struct error *err)
{
    const struct vec *namespaces = &set->query->namespaces;
    if (discovery_load(set->discovery, err) < 0)
        return -1;
    VEC_FOREACH (const char *, resource, &set->query->resources) {
        const struct kind *kind = discovery_resolve(set->discovery, resource, err);
        if (!kind)
            return fail_in(err, "--resource");
        bool everywhere = !kind->namespaced || !namespaces->count;
        for (size_t i = 0; i < (everywhere ? 1 : namespaces->count); i++)
            if (add_feed(set, kube, kind, everywhere ? NULL : namespaces->items[i], err) < 0)
                return -1;
    }
    return 0;
}

struct busy_set *busy_watch(struct kube *kube, const struct busy_query *query,
                            void (*changed)(const char *name, bool busy, void *arg), void *arg,
                            struct error *err)
{
    static const struct cache_handler handler = { .extract = extract, .changed = on_changed };
    struct busy_set *set = NEW(struct busy_set);
    *set = (struct busy_set){ query, changed, arg, .discovery = discovery_new(kube) };
    if (add_feeds(set, kube, err) < 0) {
        busy_free(set);
        return NULL;
    }
    VEC_FOREACH (struct feed *, feed, &set->feeds) {
        struct watch_options options = { feed->kind, feed->namespace,
                                         .label_selector = query->selector };
        feed->cache = cache_new(kube, &options, &handler, feed);
    }
    return set;
}

void busy_free(struct busy_set *set)
{
    if (!set)
        return;
    VEC_FOREACH (struct feed *, feed, &set->feeds)
        cache_free(feed->cache);
    vec_free_all(&set->feeds);
    discovery_free(set->discovery);
    free(set);
}

bool busy_known(const struct busy_set *set)
{
    VEC_FOREACH (const struct feed *, feed, &set->feeds)
        if (!cache_listed(feed->cache) || cache_problem(feed->cache))
            return false;
    return true;
}

char *busy_describe(const struct busy_set *set)
{
    const struct feed *home = NULL;
    const struct cached *first = NULL;
    size_t count = 0;
    VEC_FOREACH (const struct feed *, feed, &set->feeds) {
        if (cache_problem(feed->cache))
            return format("cannot watch %s: %s", feed->kind->plural, cache_problem(feed->cache));
        if (!cache_listed(feed->cache))
            return format("listing %s", feed->kind->plural);
        count += cache_entries(feed->cache)->count;
        MAP_FOREACH (const struct cached *, entry, cache_entries(feed->cache))
            if (!first || strcmp(entry->key, first->key) < 0)
                first = entry, home = feed;
    }
    if (!first)
        return NULL;
    AUTO_FREE char *name = name_of(home, first);
    return count == 1
               ? format("%s is busy: %s", name, (char *)first->data)
               : format("%s and %zu more are busy: %s", name, count - 1, (char *)first->data);
}
