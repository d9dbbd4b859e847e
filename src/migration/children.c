#include "migration/children.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/object/health.h"
#include "migration/definition.h"
#include "migration/references.h"

/* How often discovery is repeated while a kind is unknown or failing. */
#define REDISCOVERY (5 * SECOND)
#define NAME_PLACEHOLDER "$(NAME)"

struct child_watch {
    struct children *children;
    const struct kind *kind;
    struct cache *cache;
    struct vec rules; /* the rules in spec.adopt for this kind */
    bool movable;
};

/* An object that has stopped being a child, and the resourceVersion at which it did. */
struct former_child {
    int64_t version;
    char uid[];
};

struct children {
    struct kube *kube;
    struct discovery *discovery;
    const struct cache *crds;
    const struct migration_spec *spec;
    const struct cache_observer *observer;
    struct vec watches, line;
    struct map departures;

    struct discovery_wait *discovering;
    struct timer *rediscovery;
    /* `discovered_at` is when the discovery in use was asked for. */
    int64_t asked_at, discovered_at;
    bool relist;
    struct error undiscovered, unknown_kind;
};

static void notify(const struct children *children)
{
    children->observer->changed(children->observer->arg);
}

/* Returns the name of the resource that an adopt rule gives the object to: "" for the only resource
 * in its namespace, or NULL if the rule does not match. */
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
    const char *placeholder = strstr(or_empty(pattern), NAME_PLACEHOLDER);
    if (!placeholder)
        return same(pattern, meta->name) ? xstrdup(parent) : NULL;
    size_t before = (size_t)(placeholder - pattern),
           after = strlen(placeholder) - strlen(NAME_PLACEHOLDER), size = strlen(meta->name);
    bool fits = size > before + after && strncmp(meta->name, pattern, before) == 0 &&
                has_suffix(meta->name, placeholder + strlen(NAME_PLACEHOLDER));
    return fits ? xstrndup(meta->name + before, size - before - after) : NULL;
}

static void note_departure(struct children *children, const struct meta *meta)
{
    struct former_child *former_child = xcalloc(1, sizeof *former_child + strlen(meta->uid) + 1);
    former_child->version = meta->version;
    stpcpy(former_child->uid, meta->uid);
    free(map_put(&children->departures, former_child->uid, former_child));
}

static struct child *as_child(const struct child_watch *watch, const struct meta *meta,
                              const struct child *old)
{
    const struct migration_spec *spec = watch->children->spec;
    const struct former_child *former_child = map_get(&watch->children->departures, meta->uid);
    /* Ignore a watch event that is older than the reply to the write that moved this child. */
    if (former_child && meta->version <= former_child->version)
        return NULL;
    bool points_at_old = false, has_other_owner = false;
    for (struct scan it = scan_array(meta->owners); scan_next(&it);) {
        points_at_old |= kind_is_referred_to(&spec->from, it.value);
        has_other_owner |= kind_is_referred_to(&spec->to, it.value) ||
                           span_is(scan_get(it.value, "controller"), "true");
    }
    char *adopter = NULL;
    VEC_FOREACH (const json_t *, rule, &watch->rules)
        if (!adopter && !points_at_old && !has_other_owner && !meta->terminating)
            adopter = apply_rule(rule, meta);
    if (!points_at_old && !adopter) {
        if (old && !old->template_only)
            note_departure(watch->children, meta);
        return NULL;
    }
    struct child *child = NEW(struct child);
    *child = (struct child){
        .kind = watch->kind,
        .owners = xstrndup(meta->owners.data, meta->owners.size),
        .adopted_by = adopter,
        .movable = watch->movable || adopter,
        .came_back = former_child != NULL,
        .is_new_copy = scan_get(meta->annotations, COPY_UNFINISHED).data != NULL,
    };
    return child;
}

static void *extract(struct span object, const struct meta *meta, const void *old, void *arg)
{
    const struct child_watch *watch = arg;
    struct child *child = as_child(watch, meta, old);
    char *template_owners = owners_in_templates(object, &watch->children->spec->from);
    if (template_owners && !child) {
        child = NEW(struct child);
        *child = (struct child){ .kind = watch->kind, .template_only = true };
    }
    if (template_owners)
        child->template_owners = template_owners;
    return child;
}

static void child_free(void *data)
{
    struct child *child = data;
    free(child->owners);
    free(child->adopted_by);
    free(child->template_owners);
    free(child);
}

static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    notify(((struct child_watch *)arg)->children);
}

static void watch_free(struct child_watch *watch)
{
    vec_remove(&watch->children->watches, watch);
    cache_observed_free(watch->cache, watch->children->observer);
    vec_free(&watch->rules);
    free(watch);
}

static bool names_kind(struct children *children, const char *spelling, const struct kind *kind)
{
    struct error err;
    const struct kind *named = discovery_resolve(children->discovery, or_empty(spelling), &err);
    if (!named)
        children->unknown_kind = err;
    return named && kind_same(named, kind);
}

/* A write through another version would prune the fields that only the stored one has. */
static const struct kind *at_storage_version(const struct children *children,
                                             const struct kind *kind)
{
    AUTO_FREE char *name = kind_name(kind);
    const struct cached *crd = cache_get(children->crds, name);
    const struct definition *definition = crd ? crd->data : NULL;
    const struct kind *stored =
        definition ? discovery_at_version(children->discovery, kind, definition->storage) : NULL;
    return stored ? stored : kind;
}

/* Kubernetes' other controllers ignore the ownerReferences of their templates. */
static bool may_template_owners(const struct kind *kind)
{
    return kind_same(kind, &kind_stateful_set) || !group_is_built_in(kind->group);
}

static void add_watch(struct children *children, const struct kind *kind)
{
    static const struct cache_handler handler = { extract, child_free, on_changed };
    const struct migration_spec *spec = children->spec;
    struct child_watch *watch = NEW(struct child_watch);
    *watch = (struct child_watch){ children, kind, .movable = !json_array_size(spec->children) };
    json_t *item;
    size_t index;
    json_array_foreach (spec->children, index, item)
        watch->movable |= names_kind(children, json_string_value(item), kind);
    json_array_foreach (spec->adopt, index, item)
        if (names_kind(children, json_string_at(item, "resource"), kind))
            vec_push(&watch->rules, item);
    struct watch_options options = { .kind = kind,
                                     .metadata_only = !may_template_owners(kind),
                                     .list_queue = &children->line };
    watch->cache =
        cache_observed_new(children->kube, &options, &handler, watch, children->observer);
    vec_push(&children->watches, watch);
}

static void match_watches(struct children *children)
{
    AUTO(vec_free) struct vec kinds = { 0 };
    discovery_collectable(children->discovery, &kinds);
    for (size_t i = 0; i < kinds.count; i++)
        kinds.items[i] = (void *)at_storage_version(children, kinds.items[i]);
    /* A kind that was unknown may be known now, so the watches are started again with their
     * rules. */
    bool start_over = children->unknown_kind.message[0];
    children->unknown_kind.message[0] = '\0';
    for (size_t i = children->watches.count; i-- > 0;) {
        struct child_watch *watch = children->watches.items[i];
        if (start_over || !vec_has(&kinds, watch->kind)) {
            watch_free(watch);
            continue;
        }
        vec_remove(&kinds, watch->kind);
        if (children->relist)
            cache_relist(watch->cache);
    }
    VEC_FOREACH (const struct kind *, kind, &kinds)
        add_watch(children, kind);
    children->relist = false;
}

static void on_discovered(const struct error *failure, void *arg)
{
    struct children *children = arg;
    children->discovering = NULL;
    children->undiscovered = failure ? *failure : (struct error){ 0 };
    if (!failure) {
        children->discovered_at = children->asked_at;
        match_watches(children);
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
                              const struct cache *crds, const struct migration_spec *spec,
                              const struct cache_observer *observer)
{
    struct children *children = NEW(struct children);
    *children = (struct children){
        .kube = kube, .discovery = discovery, .crds = crds, .spec = spec, .observer = observer
    };
    children->rediscovery = timer_new(kube_loop(kube), rediscover, children);
    rediscover(children);
    return children;
}

void children_free(struct children *children)
{
    if (!children)
        return;
    while (children->watches.count)
        watch_free(children->watches.items[0]);
    vec_free(&children->watches);
    vec_free(&children->line);
    MAP_FOREACH (struct former_child *, former_child, &children->departures)
        free(former_child);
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
                       format("the kinds of %s cannot be discovered; fix or delete its APIService",
                              api_version),
                       any_kind);
    VEC_FOREACH (const struct child_watch *, watch, &children->watches) {
        const char *problem = cache_problem(watch->cache);
        if (problem)
            note_unchecked(view, xstrdup(problem), watch->movable || watch->rules.count);
        else
            view->read_at = MIN(view->read_at, cache_read_at(watch->cache));
        /* A kind whose list fails may just have been removed. The discovery that is running will
         * show that. */
        listed &= problem ? !children->discovering : cache_listed(watch->cache);
        MAP_FOREACH (struct cached *, entry, cache_entries(watch->cache)) {
            const struct child *child = entry->data;
            if (!child->template_only)
                vec_push(&view->children, entry);
            if (child->template_owners)
                vec_push(&view->templates, entry);
        }
    }
    if (view->unchecked.count || children->unknown_kind.message[0])
        timer_by(children->rediscovery, clock_now() + REDISCOVERY);
    if (children->unknown_kind.message[0]) {
        view->problem_reason = "UnknownKind";
        view->problem = children->unknown_kind.message;
    }
    return !view->problem && (listed || children->undiscovered.message[0]);
}
