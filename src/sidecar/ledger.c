#include "sidecar/ledger.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/probe.h"

/* How long, and for how many deleted resources, the last owner is remembered. */
#define TOMBSTONE_AGE HOUR
#define MAX_TOMBSTONES 20000
#define SWEEP_PERIOD MINUTE
#define MAX_OTHER_IDS 256

/* One watch: a source in one namespace, or in all. */
struct feed {
    struct ledger *ledger;
    struct source *source;
    char *namespace;
    struct watch *watch;
    int64_t list_began;
    bool listing;
};

static bool is_default(const struct ledger *ledger, const struct source *source)
{
    return ledger->default_owner && ledger->default_owner->source == source;
}

static bool feed_covers(const struct feed *feed, const char *namespace)
{
    return !feed->namespace || same(feed->namespace, namespace);
}

static struct feed *find_feed(const struct source *source, const char *namespace)
{
    VEC_FOREACH (struct feed *, feed, &source->feeds)
        if (feed_covers(feed, namespace))
            return feed;
    return NULL;
}

struct source *ledger_source(const struct ledger *ledger, const char *group, const char *plural)
{
    VEC_FOREACH (struct source *, source, &ledger->sources)
        if (same(source->kind->group, group) && same(source->kind->plural, plural) &&
            !is_default(ledger, source))
            return source;
    return NULL;
}

struct source *ledger_source_of(const struct ledger *ledger, struct span reference)
{
    VEC_FOREACH (struct source *, source, &ledger->sources)
        if (kind_is_referred_to(source->kind, reference) && !is_default(ledger, source))
            return source;
    return NULL;
}

struct resource *ledger_find(const struct ledger *ledger, const struct source *source,
                             const char *namespace, const char *name)
{
    AUTO_FREE char *key =
        report_name(source->kind, source->kind->namespaced ? namespace : "", name);
    return map_get(&ledger->resources, key);
}

struct resource *ledger_entry(struct ledger *ledger, struct source *source, const char *namespace,
                              const char *name)
{
    namespace = source->kind->namespaced ? or_empty(namespace) : "";
    AUTO_FREE char *key = report_name(source->kind, namespace, name);
    struct resource *resource = map_get(&ledger->resources, key);
    if (resource || is_empty(name) || (source->kind->namespaced && !*namespace) ||
        !find_feed(source, namespace))
        return resource;

    resource = xcalloc(1, sizeof *resource + strlen(key) + strlen(namespace) + 2);
    char *end = stpcpy(resource->key, key);
    stpcpy(end + 1, namespace);
    resource->source = source;
    resource->name = end - strlen(name);
    resource->namespace = end + 1;
    map_put(&ledger->resources, resource->key, resource);
    return resource;
}

bool ledger_is_mine(const struct ledger *ledger, const struct resource *resource)
{
    const char *owner =
        resource->presence == PRESENCE_LIVING ? resource->marks.owner : resource->last_owner;
    if (is_empty(owner) && ledger->share_unowned)
        return resource != ledger->default_owner;
    return same(owner, ledger->me);
}

bool resource_stale(const struct resource *resource)
{
    return resource->version < resource->stale_below;
}

void ledger_suspect(struct ledger *ledger, struct resource *resource)
{
    if (resource != ledger->default_owner)
        map_put(&ledger->suspects, resource->key, resource);
}

bool ledger_note_id(struct ledger *ledger, const char *id)
{
    if (!is_label_value(id) || same(id, ledger->me) || !strings_add(&ledger->other_ids, id))
        return false;
    if (ledger->other_ids.count > MAX_OTHER_IDS) {
        AUTO_FREE char *oldest = ledger->other_ids.items[0];
        vec_remove(&ledger->other_ids, oldest);
    }
    return true;
}

static void set_parent(struct resource *resource, struct resource *parent)
{
    if (parent == resource->parent || parent == resource)
        return;
    if (resource->parent) {
        vec_remove(&resource->parent->dependents, resource);
        resource->parent->pins--;
    }
    resource->parent = parent;
    if (parent) {
        vec_push(&parent->dependents, resource);
        parent->pins++;
    }
}

static struct resource *find_parent(struct ledger *ledger, const struct resource *resource,
                                    struct span object, const struct meta *meta)
{
    char name[NAME_SIZE];
    if (resource->source->follows) {
        scan_copy(scan_path(object, resource->source->follows), name, sizeof name);
        return ledger_entry(ledger, ledger->sources.items[0], meta->namespace, name);
    }
    /* A resource that an operator made for another one starts out with the same owner. */
    for (struct scan it = scan_array(meta->owners); !resource->marks.owner && scan_next(&it);) {
        scan_copy(scan_get(it.value, "name"), name, sizeof name);
        struct source *source = ledger_source_of(ledger, it.value);
        if (source)
            return ledger_entry(ledger, source, meta->namespace, name);
    }
    return NULL;
}

/* Most resources are this owner's, so its id is not copied for each. */
static void set_last_owner(const struct ledger *ledger, struct resource *resource, const char *id)
{
    if (resource->last_owner != ledger->me)
        free((char *)resource->last_owner);
    resource->last_owner = id && same(id, ledger->me) ? ledger->me : xstrdup(id);
}

static void end_move(struct resource *resource)
{
    resource->move = (struct move_state){ 0 };
    resource->missed = false;
    resource->changed_hands_at = clock_now();
    set_string(&resource->blocked, NULL);
}

static void bury(struct resource *resource)
{
    resource->presence = PRESENCE_GONE;
    resource->stale_below = resource->omitted_until = resource->shown_version = 0;
    resource->shown_deleted = resource->terminating = false;
    resource->busy = NULL;
    marks_free(&resource->marks);
    set_string(&resource->labels, NULL);
    set_parent(resource, NULL);
    end_move(resource);
}

static void record(struct ledger *ledger, struct resource *resource, struct span object,
                   const struct meta *meta)
{
    bool fresh = resource->presence != PRESENCE_LIVING || !same(resource->uid, meta->uid);
    bool was_mine = !fresh && ledger_is_mine(ledger, resource);
    AUTO_FREE char *old_owner = take(&resource->marks.owner);
    if (fresh) {
        set_string(&resource->uid, meta->uid);
        set_last_owner(ledger, resource, NULL);
        resource->shown_deleted = false;
        resource->snatched_at = 0;
    }
    resource->presence = PRESENCE_LIVING;
    resource->version = meta->version;
    resource->terminating = meta->terminating;
    free(resource->labels);
    resource->labels = meta->labels.data ? xstrndup(meta->labels.data, meta->labels.size) : NULL;
    marks_read(&resource->marks, ledger->keys, meta);
    if (resource->source->whole)
        resource->busy = resource->source->follows ? NULL : probe_first(ledger->busy_when, object);
    if (!is_empty(resource->marks.owner))
        set_last_owner(ledger, resource, resource->marks.owner);
    ledger_note_id(ledger, resource->marks.owner);
    ledger_note_id(ledger, resource->marks.desired);

    bool mine = ledger_is_mine(ledger, resource);
    if (was_mine && !mine && !resource->move.closed && !resource->source->follows)
        resource->snatched_at = clock_now();
    if (fresh || !same(old_owner, resource->marks.owner))
        end_move(resource);
    if (mine && !was_mine)
        resource->gained_version = meta->version;
    /* The operator will be shown this, or will relist and miss it. */
    resource->shown_deleted |= was_mine && !mine;
    if (!mine)
        ledger_suspect(ledger, resource);

    struct resource *parent = find_parent(ledger, resource, object, meta);
    set_parent(resource, parent);
    if (parent && parent->presence == PRESENCE_UNKNOWN) {
        parent->stale_below = INT64_MAX;
        ledger->handler.changed(parent, ledger->arg);
    }
}

static bool is_news(const struct resource *resource, const struct meta *meta)
{
    /* A 404 carries no version, so older word of the same object must not bring it back. */
    bool buried = resource->presence == PRESENCE_GONE && same(resource->uid, meta->uid);
    return meta->version > resource->version && !buried;
}

static void on_object(struct span object, bool gone, void *arg)
{
    struct feed *feed = arg;
    struct ledger *ledger = feed->ledger;
    struct meta meta;
    meta_read(object, &meta);
    struct resource *resource = ledger_entry(ledger, feed->source, meta.namespace, meta.name);
    if (!resource)
        return;
    /* A list overrules all that was heard before it, even if etcd was restored from a backup. */
    bool overrules = feed->listing && resource->heard_at < feed->list_began;
    resource->heard_at = clock_now();
    if (gone && (meta.version >= resource->version || same(resource->uid, meta.uid))) {
        record(ledger, resource, object, &meta);
        bury(resource);
    } else if (!gone && (overrules || is_news(resource, &meta))) {
        record(ledger, resource, object, &meta);
    } else {
        return;
    }
    ledger->handler.changed(resource, ledger->arg);
}

void ledger_learn(struct ledger *ledger, struct source *source, struct span object)
{
    AUTO_FREE char *api_version = kind_api_version(source->kind);
    struct span kind = scan_get(object, "kind");
    bool whole = scan_equals(kind, source->kind->kind) &&
                 scan_equals(scan_get(object, "apiVersion"), api_version);
    struct meta meta;
    if ((!whole && (source->whole || !scan_equals(kind, "PartialObjectMetadata"))) ||
        !meta_read(object, &meta))
        return;
    struct resource *resource = ledger_entry(ledger, source, meta.namespace, meta.name);
    if (!resource || !is_news(resource, &meta))
        return;
    /* The watch is past this version and does not have the object, so it has gone since. */
    const struct feed *feed = find_feed(source, meta.namespace);
    if (!feed->listing && meta.version <= version_number(watch_position(feed->watch)))
        return;
    resource->heard_at = clock_now();
    record(ledger, resource, object, &meta);
    ledger->handler.changed(resource, ledger->arg);
}

const char *source_accept(const struct source *source)
{
    return source->whole ? TYPE_JSON : ACCEPT_METADATA;
}

struct kube_call *ledger_read(struct ledger *ledger, const struct resource *resource,
                              void (*done)(const struct kube_reply *, void *), void *arg)
{
    AUTO_FREE char *path = kind_path(resource->source->kind, resource->namespace, resource->name);
    struct kube_request request = { .path = path, .accept = source_accept(resource->source) };
    return kube_fetch(ledger->kube, &request, done, arg);
}

bool ledger_learn_reply(struct ledger *ledger, struct resource *resource, int64_t version_before,
                        const struct kube_reply *reply)
{
    if (kube_ok(reply)) {
        ledger_learn(ledger, resource->source, reply->body);
        return true;
    }
    /* A server that is starting may say 404 of a whole kind. */
    if (reply->status != 404 ||
        !scan_equals(scan_path(reply->body, "details.name"), resource->name))
        return false;
    if (resource->version == version_before && resource->presence != PRESENCE_GONE) {
        resource->heard_at = clock_now();
        bury(resource);
        ledger->handler.changed(resource, ledger->arg);
    }
    return true;
}

static void on_list_begin(void *arg)
{
    struct feed *feed = arg;
    feed->listing = true;
    feed->list_began = watch_list_asked_at(feed->watch);
}

static void on_list_end(void *arg)
{
    struct feed *feed = arg;
    struct ledger *ledger = feed->ledger;
    feed->listing = false;
    MAP_FOREACH (struct resource *, resource, &ledger->resources) {
        if (resource->source == feed->source && feed_covers(feed, resource->namespace) &&
            resource->heard_at < feed->list_began && resource->presence != PRESENCE_GONE) {
            bury(resource);
            ledger->handler.changed(resource, ledger->arg);
        }
    }
    ledger->handler.listed(ledger->arg);
}

static void on_failed(const struct error *err, void *arg)
{
    struct feed *feed = arg;
    if (!same(err->message, feed->ledger->failure.message))
        log_warning("%s", err->message);
    feed->ledger->failure = *err;
}

static void resource_free(struct ledger *ledger, struct resource *resource)
{
    map_remove(&ledger->suspects, resource->key);
    map_remove(&ledger->resources, resource->key);
    marks_free(&resource->marks);
    vec_free(&resource->dependents);
    free(resource->uid);
    free(resource->labels);
    set_last_owner(ledger, resource, NULL);
    free(resource->blocked);
    free(resource);
}

void ledger_sweep(struct ledger *ledger, int64_t now)
{
    size_t kept = SIZE_MAX;
    for (int64_t age = TOMBSTONE_AGE; age && kept > MAX_TOMBSTONES; age /= 2) {
        kept = 0;
        MAP_FOREACH (struct resource *, resource, &ledger->resources) {
            if (resource->presence == PRESENCE_LIVING || resource->pins || resource->loan)
                continue;
            if (now - resource->changed_hands_at > (resource->uid ? age : SWEEP_PERIOD))
                resource_free(ledger, resource);
            else
                kept++;
        }
    }
}

static void sweep(void *arg)
{
    struct ledger *ledger = arg;
    ledger_sweep(ledger, clock_now());
    timer_after(ledger->sweeper, SWEEP_PERIOD);
}

static struct source *new_source(struct ledger *ledger, const struct kind *kind)
{
    if (!ledger->sweeper) {
        ledger->sweeper = timer_new(kube_loop(ledger->kube), sweep, ledger);
        timer_after(ledger->sweeper, SWEEP_PERIOD);
    }
    struct source *source = NEW(struct source);
    *source = (struct source){ .kind = kind, .name = kind_name(kind) };
    vec_push(&ledger->sources, source);
    return source;
}

static void add_feed(struct ledger *ledger, struct source *source, const char *namespace,
                     const char *field_selector)
{
    static const struct watch_handler handler = { on_list_begin, on_object, on_list_end, on_failed,
                                                  NULL };
    struct feed *feed = NEW(struct feed);
    *feed = (struct feed){ ledger, source, xstrdup(namespace), .listing = true };
    struct watch_options options = { .kind = source->kind,
                                     .namespace = namespace,
                                     .field_selector = field_selector,
                                     .metadata_only = !source->whole };
    feed->watch = watch_start(ledger->kube, &options, &handler, feed);
    vec_push(&source->feeds, feed);
}

void ledger_add_source(struct ledger *ledger, const struct kind *kind, const char *follows,
                       const struct vec *namespaces)
{
    struct source *source = new_source(ledger, kind);
    source->follows = follows;
    source->whole = follows || ledger->busy_when->count;
    if (!kind->namespaced || !namespaces->count) {
        add_feed(ledger, source, NULL, NULL);
        return;
    }
    VEC_FOREACH (const char *, namespace, namespaces)
        if (!find_feed(source, namespace))
            add_feed(ledger, source, namespace, NULL);
}

void ledger_add_default_owner(struct ledger *ledger, const char *namespace, const char *name)
{
    AUTO_FREE char *selector = format("metadata.name=%s", name);
    struct source *source = new_source(ledger, &kind_lease);
    add_feed(ledger, source, namespace, selector);
    ledger->default_owner = ledger_entry(ledger, source, namespace, name);
    ledger->default_owner->pins++;
}

void ledger_relist(struct ledger *ledger)
{
    VEC_FOREACH (struct source *, source, &ledger->sources) {
        VEC_FOREACH (struct feed *, feed, &source->feeds) {
            feed->listing = true;
            watch_relist(feed->watch);
        }
    }
}

bool ledger_listed(const struct ledger *ledger)
{
    VEC_FOREACH (const struct source *, source, &ledger->sources)
        VEC_FOREACH (const struct feed *, feed, &source->feeds)
            if (feed->listing)
                return false;
    return true;
}

bool ledger_current(const struct ledger *ledger)
{
    VEC_FOREACH (const struct source *, source, &ledger->sources)
        VEC_FOREACH (const struct feed *, feed, &source->feeds)
            if (!watch_current(feed->watch))
                return false;
    return ledger_listed(ledger);
}

int ledger_await(struct ledger *ledger, int64_t timeout_ms, struct error *err)
{
    bool late = false;
    struct timer *deadline = timer_new(kube_loop(ledger->kube), set_flag, &late);
    timer_after(deadline, timeout_ms);
    while (!late && !ledger_listed(ledger))
        loop_run_once(kube_loop(ledger->kube));
    timer_free(deadline);
    if (!ledger_listed(ledger))
        return fail(err, "the resources were not listed within %s. %s",
                    format_duration(timeout_ms).text, ledger->failure.message);
    return 0;
}

void ledger_positions(const struct ledger *ledger, bool sure, json_t *positions)
{
    VEC_FOREACH (const struct source *, source, &ledger->sources) {
        VEC_FOREACH (const struct feed *, feed, &source->feeds) {
            AUTO_FREE char *key = format("%s%s%s", source->name, feed->namespace ? " " : "",
                                         or_empty(feed->namespace));
            if (!is_default(ledger, source))
                json_object_set_new(
                    positions, key,
                    json_integer(sure ? version_number(watch_position(feed->watch)) : 0));
        }
    }
}

void ledger_free(struct ledger *ledger)
{
    MAP_FOREACH (struct resource *, resource, &ledger->resources)
        resource_free(ledger, resource);
    VEC_FOREACH (struct source *, source, &ledger->sources) {
        VEC_FOREACH (struct feed *, feed, &source->feeds) {
            watch_stop(feed->watch);
            free(feed->namespace);
        }
        vec_free_all(&source->feeds);
        free(source->name);
    }
    vec_free_all(&ledger->sources);
    vec_free_all(&ledger->other_ids);
    map_free(&ledger->resources);
    map_free(&ledger->suspects);
    timer_free(ledger->sweeper);
}
