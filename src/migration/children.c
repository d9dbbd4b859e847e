#include "migration/children.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"

#define REDISCOVERY (5 * SECOND) /* while some kind is in doubt */
#define NAME_PLACEHOLDER "$(NAME)"

struct feed {
    struct children *children;
    const struct kind *kind;
    struct cache *cache;
    struct vec rules; /* those of spec.adopt for this kind */
    bool movable;
};

/* An object that has stopped being a child, and the version at which it did. */
struct departure {
    int64_t version;
    char uid[];
};

struct children {
    struct kube *kube;
    struct discovery *discovery;
    const struct migration_spec *spec;
    const struct cache_observer *observer;
    struct vec feeds, line;
    struct map departures;

    struct discovery_wait *discovering;
    struct timer *rediscovery;
    int64_t asked_at, discovered_at; /* when the discovery in use was asked for */
    bool relist;
    struct error undiscovered, unknown_kind;
};

static void notify(const struct children *children)
{
    children->observer->changed(children->observer->arg);
}

/* The name of the resource that a rule gives the object to, "" for the only one; or NULL. */
static char *apply_rule(const json_t *rule, const struct meta *meta)
{
    const char *pattern = json_string_at(rule, "name"), *label = json_string_at(rule, "label");
    const char *parent = json_text_at(rule, "parent");
    if (label) {
        const char *equals = strchr(label, '=');
        AUTO_FREE char *key = xstrndup(label, strcspn(label, "="));
        AUTO_FREE char *value = scan_dup(scan_get(meta->labels, key));
        if (equals)
            return value && same(value, equals + 1) ? xstrdup(parent) : NULL;
        return is_empty(value) ? NULL : take(&value);
    }
    const char *hole = strstr(or_empty(pattern), NAME_PLACEHOLDER);
    if (!hole)
        return same(pattern, meta->name) ? xstrdup(parent) : NULL;
    size_t before = (size_t)(hole - pattern), after = strlen(hole) - strlen(NAME_PLACEHOLDER),
           size = strlen(meta->name);
    bool fits = size > before + after && strncmp(meta->name, pattern, before) == 0 &&
                has_suffix(meta->name, hole + strlen(NAME_PLACEHOLDER));
    return fits ? xstrndup(meta->name + before, size - before - after) : NULL;
}

static void note_departure(struct children *children, const struct meta *meta)
{
    struct departure *departure = xcalloc(1, sizeof *departure + strlen(meta->uid) + 1);
    departure->version = meta->version;
    stpcpy(departure->uid, meta->uid);
    free(map_put(&children->departures, departure->uid, departure));
}

static void *extract(struct span object UNUSED, const struct meta *meta, const void *old, void *arg)
{
    const struct feed *feed = arg;
    const struct migration_spec *spec = feed->children->spec;
    const struct departure *departure = map_get(&feed->children->departures, meta->uid);
    /* The reply to a write has been ahead of the watch. */
    if (departure && meta->version <= departure->version)
        return NULL;
    bool points_at_old = false, spoken_for = false;
    for (struct scan it = scan_array(meta->owners); scan_next(&it);) {
        points_at_old |= kind_is_referred_to(&spec->from, it.value);
        spoken_for |= kind_is_referred_to(&spec->to, it.value) ||
                      span_is(scan_get(it.value, "controller"), "true");
    }
    char *adopter = NULL;
    VEC_FOREACH (const json_t *, rule, &feed->rules)
        if (!adopter && !points_at_old && !spoken_for && !meta->terminating)
            adopter = apply_rule(rule, meta);
    if (!points_at_old && !adopter) {
        if (old)
            note_departure(feed->children, meta);
        return NULL;
    }
    struct child *child = NEW(struct child);
    *child = (struct child){
        feed->kind,        xstrndup(meta->owners.data, meta->owners.size),
        adopter,           feed->movable || adopter,
        departure != NULL, scan_get(meta->annotations, COPY_UNFINISHED).data != NULL
    };
    return child;
}

static void child_free(void *data)
{
    struct child *child = data;
    free(child->owners);
    free(child->adopted_by);
    free(child);
}

static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    notify(((struct feed *)arg)->children);
}

static void feed_free(struct feed *feed)
{
    vec_remove(&feed->children->feeds, feed);
    cache_observed_free(feed->cache, feed->children->observer);
    vec_free(&feed->rules);
    free(feed);
}

static bool spells(struct children *children, const char *spelling, const struct kind *kind)
{
    struct error err;
    const struct kind *named = discovery_resolve(children->discovery, or_empty(spelling), &err);
    if (!named)
        children->unknown_kind = err;
    return named && kind_same(named, kind);
}

static void add_feed(struct children *children, const struct kind *kind)
{
    static const struct cache_handler handler = { extract, child_free, on_changed };
    const struct migration_spec *spec = children->spec;
    struct feed *feed = NEW(struct feed);
    *feed = (struct feed){ children, kind, .movable = !json_array_size(spec->children) };
    json_t *item;
    size_t index;
    json_array_foreach (spec->children, index, item)
        feed->movable |= spells(children, json_string_value(item), kind);
    json_array_foreach (spec->adopt, index, item)
        if (spells(children, json_string_at(item, "resource"), kind))
            vec_push(&feed->rules, item);
    struct watch_options options = { .kind = kind, .metadata_only = true, .line = &children->line };
    feed->cache = cache_observed_new(children->kube, &options, &handler, feed, children->observer);
    vec_push(&children->feeds, feed);
}

static void match_feeds(struct children *children)
{
    AUTO(vec_free) struct vec kinds = { 0 };
    discovery_collectable(children->discovery, &kinds);
    /* A kind that was unknown may be known now, and the feeds have to hear of that. */
    bool start_over = children->unknown_kind.message[0];
    children->unknown_kind.message[0] = '\0';
    for (size_t i = children->feeds.count; i-- > 0;) {
        struct feed *feed = children->feeds.items[i];
        if (start_over || !vec_has(&kinds, feed->kind)) {
            feed_free(feed);
            continue;
        }
        vec_remove(&kinds, feed->kind);
        if (children->relist)
            cache_relist(feed->cache);
    }
    VEC_FOREACH (const struct kind *, kind, &kinds)
        add_feed(children, kind);
    children->relist = false;
}

static void on_discovered(const struct error *failure, void *arg)
{
    struct children *children = arg;
    children->discovering = NULL;
    children->undiscovered = failure ? *failure : (struct error){ 0 };
    if (!failure) {
        children->discovered_at = children->asked_at;
        match_feeds(children);
    }
    notify(children);
}

static void rediscover(void *arg)
{
    struct children *children = arg;
    discovery_cancel(children->discovering);
    children->asked_at = clock_now();
    children->discovering = discovery_refresh(children->discovery, on_discovered, children);
}

void children_refresh(struct children *children, bool relist)
{
    children->relist |= relist;
    rediscover(children);
}

struct children *children_new(struct kube *kube, struct discovery *discovery,
                              const struct migration_spec *spec,
                              const struct cache_observer *observer)
{
    struct children *children = NEW(struct children);
    *children = (struct children){
        .kube = kube, .discovery = discovery, .spec = spec, .observer = observer
    };
    children->rediscovery = timer_new(kube_loop(kube), rediscover, children);
    rediscover(children);
    return children;
}

void children_free(struct children *children)
{
    if (!children)
        return;
    while (children->feeds.count)
        feed_free(children->feeds.items[0]);
    vec_free(&children->feeds);
    vec_free(&children->line);
    MAP_FOREACH (struct departure *, departure, &children->departures)
        free(departure);
    map_free(&children->departures);
    discovery_cancel(children->discovering);
    timer_free(children->rediscovery);
    free(children);
}

static void note_unchecked(struct migration_view *view, char *sentence, bool may_be_children)
{
    vec_push(&view->unchecked, sentence);
    view->children_unknown |= may_be_children;
}

bool children_view(struct children *children, struct migration_view *view)
{
    bool any_kind = !json_array_size(children->spec->children),
         listed = children->discovered_at != 0;
    view->read_at = children->discovering ? 0 : MIN(view->read_at, children->discovered_at);
    if (children->undiscovered.message[0])
        note_unchecked(view, xstrdup(children->undiscovered.message), true);
    VEC_FOREACH (const char *, api_version, discovery_unreadable(children->discovery))
        note_unchecked(view,
                       format("the kinds of %s cannot be discovered; mend or delete its APIService",
                              api_version),
                       any_kind);
    VEC_FOREACH (const struct feed *, feed, &children->feeds) {
        const char *problem = cache_problem(feed->cache);
        if (problem)
            note_unchecked(view, xstrdup(problem), feed->movable || feed->rules.count);
        else
            view->read_at = MIN(view->read_at, cache_read_at(feed->cache));
        /* A kind that fails may just have been removed, which the discovery under way will show. */
        listed &= problem ? !children->discovering : cache_listed(feed->cache);
        MAP_FOREACH (struct cached *, child, cache_entries(feed->cache))
            vec_push(&view->children, child);
    }
    if (view->unchecked.count || children->unknown_kind.message[0])
        timer_by(children->rediscovery, clock_now() + REDISCOVERY);
    if (children->unknown_kind.message[0]) {
        view->problem_reason = "UnknownKind";
        view->problem = children->unknown_kind.message;
    }
    return !view->problem && (listed || children->undiscovered.message[0]);
}
