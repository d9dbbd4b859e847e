#include "rollout/owner_chains.h"

#include "base/text.h"

#define MAX_OWNER_KINDS 64
#define MAX_LOOKUPS 16 /* the limit for one object, because ownerReferences may form a cycle */

struct owner_kind {
    struct owner_chains *chains;
    char *reference; /* "APIVERSION KIND" */
    char *name;
    const struct kind *kind; /* NULL if the API server does not serve the kind */
    struct cache *cache;
    struct discovery_wait *discovering;
};

struct owner_chains {
    struct kube *kube;
    struct discovery *discovery;
    const struct rules *rules;
    struct working_set *set;
    const struct cache_observer *observer;
    struct map kinds;
};

/* Annotations can be large, so only those that a tie names are kept. */
static char *tying_annotations(const struct profile *profile, struct span annotations)
{
    json_auto_t *kept = json_object();
    for (size_t i = 0; i < profile->kind_count; i++) {
        for (size_t n = 0; n < json_array_size(profile->kinds[i].ties); n++) {
            const char *key =
                json_string_at(json_array_get(profile->kinds[i].ties, n), "annotation");
            AUTO_FREE char *value = key ? scan_dup(scan_get(annotations, key)) : NULL;
            if (value)
                json_object_set_new(kept, key, json_printable(value));
        }
    }
    return json_object_size(kept) ? json_text(kept) : NULL;
}

void tied_object_read(struct tied_object *object, const struct rules *rules,
                      const struct meta *meta)
{
    *object = (struct tied_object){ xstrndup(meta->owners.data, meta->owners.size),
                                    xstrndup(meta->labels.data, meta->labels.size),
                                    tying_annotations(&rules->profile, meta->annotations) };
}

bool tied_object_same(const struct tied_object *a, const struct tied_object *b)
{
    return same(a->owners, b->owners) && same(a->labels, b->labels) &&
           same(a->annotations, b->annotations);
}

void tied_object_free(struct tied_object *object)
{
    free(object->owners);
    free(object->labels);
    free(object->annotations);
}

static void *extract(struct span object UNUSED, const struct meta *meta, const void *old, void *arg)
{
    const struct owner_chains *chains = ((struct owner_kind *)arg)->chains;
    struct tied_object *kept = NEW(struct tied_object);
    tied_object_read(kept, chains->rules, meta);
    if (!old || !tied_object_same(old, kept))
        working_set_invalidate(chains->set);
    return kept;
}

static void release(void *data)
{
    tied_object_free(data);
    free(data);
}

static void on_changed(const struct cached *entry, bool gone, void *arg)
{
    const struct owner_chains *chains = ((struct owner_kind *)arg)->chains;
    if (!entry || gone)
        working_set_invalidate(chains->set);
    chains->observer->changed(chains->observer->arg);
}

static void on_discovered(const struct error *failure UNUSED, void *arg)
{
    static const struct cache_handler handler = { extract, release, on_changed };
    struct owner_kind *owner = arg;
    const char *space = strchr(owner->reference, ' ');
    AUTO_FREE char *api_version = xstrndup(owner->reference, (size_t)(space - owner->reference));
    owner->discovering = NULL;
    owner->kind = discovery_by_kind(owner->chains->discovery, api_version, space + 1);
    if (owner->kind) {
        struct watch_options options = { .kind = owner->kind, .metadata_only = true };
        owner->name = kind_name(owner->kind);
        owner->cache = cache_new(owner->chains->kube, &options, &handler, owner);
    }
    on_changed(NULL, false, owner);
}

/* Returns the watch on an ownerReference's kind, or NULL for a built-in kind. */
static const struct owner_kind *owner_kind_of(struct owner_chains *chains, struct span reference)
{
    AUTO_FREE char *api_version = scan_dup(scan_get(reference, "apiVersion")),
                   *kind = scan_dup(scan_get(reference, "kind"));
    const char *slash = strchr(or_empty(api_version), '/');
    AUTO_FREE char *group = slash ? xstrndup(api_version, (size_t)(slash - api_version)) : NULL;
    if (!group || !kind || group_is_built_in(group))
        return NULL;
    AUTO_FREE char *key = join_with(api_version, " ", kind);
    struct owner_kind *owner = map_get(&chains->kinds, key);
    if (owner || chains->kinds.count == MAX_OWNER_KINDS)
        return owner;
    owner = NEW(struct owner_kind);
    *owner = (struct owner_kind){ chains, .reference = take(&key) };
    owner->discovering = discovery_refresh(chains->discovery, on_discovered, owner);
    map_put(&chains->kinds, owner->reference, owner);
    return owner;
}

struct walk {
    struct owner_chains *chains;
    struct owner_search *search;
    const struct kind *kind; /* the kind of the object that the walk has reached */
};

static bool on_tie(const struct tie *tie, void *arg)
{
    const struct walk *walk = arg;
    const struct kind *kind = walk->chains->rules->served[tie->kind];
    /* A Deployment that is itself a resource often has its own name as a label. That must not tie
     * it to a resource of its own kind. */
    if (tie->type >= TIE_KEY && kind_same(kind, walk->kind))
        return false;
    AUTO_FREE char *key = report_name(kind, kind->namespaced ? tie->namespace : NULL, tie->name);
    struct member *member = map_get(walk->search->resources, key);
    if (member)
        walk->search->found(member, walk->search->arg);
    return member != NULL;
}

static bool find_by_ties(struct walk *walk, const struct cached *entry,
                         const struct tied_object *object)
{
    const struct rules *rules = walk->chains->rules;
    struct meta meta = { .owners = span_of(object->owners),
                         .labels = span_of(object->labels),
                         .annotations = span_of(object->annotations) };
    text_copy(meta.namespace, sizeof meta.namespace, or_empty(entry->namespace));
    text_copy(meta.name, sizeof meta.name, entry->name);
    AUTO_FREE char *resource = kind_name(walk->kind);
    return ties_find(&(struct tie_search){ &rules->profile, rules->served, on_tie, walk }, resource,
                     &meta);
}

bool owner_chains_find(struct owner_chains *chains, struct owner_search *search,
                       const struct kind *kind, const struct cached *entry,
                       const struct tied_object *object)
{
    struct {
        const struct kind *kind;
        const struct cached *entry;
        const struct tied_object *object;
    } queue[MAX_LOOKUPS] = { { kind, entry, object } };
    for (size_t next = 0, count = 1; next < count; next++) {
        if (find_by_ties(&(struct walk){ chains, search, queue[next].kind }, queue[next].entry,
                         queue[next].object))
            return true;
        struct scan it = scan_array(span_of(queue[next].object->owners));
        while (search->follow_owners && count < MAX_LOOKUPS && scan_next(&it)) {
            const struct owner_kind *owner = owner_kind_of(chains, it.value);
            if (!owner || !owner->cache)
                continue;
            if (!cache_listed(owner->cache))
                search->unreadable = owner->name;
            AUTO_FREE char *name = scan_dup(scan_get(it.value, "name"));
            AUTO_FREE char *key = object_key(
                owner->kind->namespaced ? queue[next].entry->namespace : NULL, or_empty(name));
            const struct cached *found = cache_get(owner->cache, key);
            if (found) {
                queue[count].kind = owner->kind;
                queue[count].entry = found;
                queue[count++].object = found->data;
            }
        }
    }
    return false;
}

bool owner_chains_known(const struct owner_chains *chains)
{
    MAP_FOREACH (const struct owner_kind *, owner, &chains->kinds)
        if (owner->discovering ||
            (owner->cache && !cache_listed(owner->cache) && !cache_problem(owner->cache)))
            return false;
    return true;
}

struct owner_chains *owner_chains_new(struct kube *kube, struct discovery *discovery,
                                      const struct rules *rules, struct working_set *set,
                                      const struct cache_observer *observer)
{
    struct owner_chains *chains = NEW(struct owner_chains);
    *chains = (struct owner_chains){ kube, discovery, rules, set, .observer = observer };
    return chains;
}

void owner_chains_free(struct owner_chains *chains)
{
    if (!chains)
        return;
    MAP_FOREACH (struct owner_kind *, owner, &chains->kinds) {
        discovery_cancel(owner->discovering);
        cache_free(owner->cache);
        free(owner->reference);
        free(owner->name);
        free(owner);
    }
    map_free(&chains->kinds);
    free(chains);
}
