#include "handoff/lookup.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "kube/informer/watch.h"

void operators_free(struct vec *views)
{
    VEC_FOREACH (struct operator_view *, view, views)
        operator_view_free(view);
    vec_free_all(views);
}

static void forget_operators(void *views)
{
    operators_free(views);
}

static void on_lease(struct span lease, bool gone, void *arg)
{
    struct vec *views = arg;
    struct operator_view *view = NULL;
    struct meta meta;
    meta_read(lease, &meta);
    AUTO_FREE char *name = scan_dup(scan_get(meta.labels, OPERATOR_LABEL));
    if (is_empty(name))
        return;
    VEC_FOREACH (struct operator_view *, known, views)
        if (same(known->name, name) && same(known->namespace, meta.namespace))
            view = known;
    if (!view) {
        view = NEW(struct operator_view);
        view->name = xstrdup(name);
        view->namespace = xstrdup(meta.namespace);
        vec_push(views, view);
    }
    operator_observe(view, lease, gone, clock_now(), clock_wall());
}

int operators_list(struct kube *kube, const char *fallback, struct vec *views, char **ret_hidden,
                   struct error *err)
{
    static const struct watch_handler handler = { .list_begin = forget_operators,
                                                  .object = on_lease };
    struct watch_options list = { .kind = &kind_lease, .label_selector = OPERATOR_LABEL };
    if (watch_list(kube, &list, &handler, views, err) == 0)
        return 0;
    if (err->status != 403)
        return -1;
    list.namespace = fallback;
    if (watch_list(kube, &list, &handler, views, err) == 0)
        *ret_hidden = format("you may not list Leases outside the namespace %s", fallback);
    else if (err->status == 403)
        *ret_hidden = xstrdup("you may not list Leases");
    else
        return -1;
    return 0;
}

static bool is_candidate(const struct operator_view *view, const struct kind *kind,
                         const char *namespace, const char *wanted)
{
    AUTO_STRINGS struct vec watched = { 0 };
    AUTO_FREE char *key = object_key(view->namespace, view->name);
    if (!operator_covers(view, kind) && !operator_follows(view, kind))
        return false;
    if (wanted && !same(wanted, view->name))
        return same(wanted, key);
    /* An installation that watches only other namespaces does not count. */
    return !namespace || same(namespace, view->namespace) ||
           !operator_namespaces(view, kind, &watched) || strings_have(&watched, namespace);
}

/* If one operator is installed in several namespaces, picks the installation in the namespace
 * `here`. */
static struct operator_view *the_one(const struct vec *candidates, const char *here)
{
    struct operator_view *first = candidates->items[0], *local = NULL;
    VEC_FOREACH (struct operator_view *, view, candidates) {
        if (!same(view->name, first->name))
            return NULL;
        if (same(view->namespace, here))
            local = view;
    }
    return candidates->count == 1 ? first : local;
}

static int choose(const struct vec *views, const struct kind *kind, const char *namespace,
                  const char *here, const char *wanted, struct operator_view *ret,
                  struct error *err)
{
    AUTO(vec_free) struct vec candidates = { 0 };
    AUTO_BUF struct buf names = { 0 };
    AUTO_FREE char *kind_text = kind_name(kind);
    VEC_FOREACH (struct operator_view *, view, views)
        if (is_candidate(view, kind, namespace, wanted)) {
            vec_push(&candidates, view);
            buf_separate(&names, ", ");
            buf_printf(&names, "%s/%s", view->namespace, view->name);
        }
    if (!candidates.count)
        return 0;
    struct operator_view *chosen = the_one(&candidates, here);
    if (!chosen)
        return fail(err, "several operators hand off %s; choose one with --operator: %s", kind_text,
                    buf_text(&names));
    *ret = *chosen;
    *chosen = (struct operator_view){ 0 };
    return 0;
}

int operator_find(struct kube *kube, const struct kind *kind, const char *namespace,
                  const struct operator_choice *choice, struct operator_view *view,
                  struct error *err)
{
    AUTO(operators_free) struct vec views = { 0 };
    AUTO_FREE char *hidden = NULL, *kind_text = kind_name(kind);
    const char *wanted = is_empty(choice->name) ? NULL : choice->name;
    const char *slash = wanted ? strchr(wanted, '/') : NULL;
    AUTO_FREE char *here =
        slash ? xstrndup(wanted, (size_t)(slash - wanted)) : xstrdup(kube_namespace(kube));
    if (operators_list(kube, here, &views, &hidden, err) < 0 ||
        choose(&views, kind, namespace, here, wanted, view, err) < 0)
        return -1;
    if (!view->name && wanted && !hidden)
        return fail(err,
                    "no sidecar of an operator \"%s\" reports %s; check --operator, or leave "
                    "it out",
                    wanted, kind_text);
    if (!view->name)
        view->hidden = take(&hidden);
    return operator_use_prefix(view, choice->key_prefix, err);
}

static int delete_lease(struct kube *kube, const char *name, int64_t version, struct error *err)
{
    AUTO_FREE char *path = lease_path(name);
    AUTO_FREE char *body =
        version ? format("{\"preconditions\":{\"resourceVersion\":\"%" PRId64 "\"}}", version)
                : NULL;
    const struct kube_reply *reply = kube_wait(
        kube, &(struct kube_request){ .method = "DELETE", .path = path, .body = span_of(body) });
    if (kube_ok(reply) || reply->status == 404)
        return 0;
    if (reply->status == 409)
        return fail(err,
                    "the Lease %s is in use again; stop the operator, and run `baton handoff "
                    "--clear` again",
                    name);
    kube_explain(reply, err);
    return fail_in(err, "cannot delete the Lease %s", name);
}

static void add_lease_key(struct span lease, bool gone UNUSED, void *keys)
{
    struct meta meta;
    meta_read(lease, &meta);
    vec_push(keys, object_key(meta.namespace, meta.name));
}

int operator_delete_leases(struct kube *kube, const struct operator_view *view, struct error *err)
{
    /* The election Leases are deleted first. Only the owners' reports name them, so they could not
     * be found afterwards. */
    AUTO_STRINGS struct vec others = { 0 };
    AUTO_FREE char *selector = format(OPERATOR_LABEL "=%s,!" OWNER_ID_LABEL, view->name);
    struct watch_options list = { &kind_lease, view->namespace, selector, .metadata_only = true };
    if (watch_list(kube, &list, &(struct watch_handler){ .object = add_lease_key }, &others, err) <
        0)
        return -1;
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners)
        owner_election_leases(owner, &others);
    VEC_FOREACH (const char *, key, &others)
        if (delete_lease(kube, key, 0, err) < 0)
            return -1;
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners) {
        AUTO_FREE char *name = owner_lease_name(view->name, owner->id);
        AUTO_FREE char *key = object_key(view->namespace, name);
        if (delete_lease(kube, key, owner->lease.version, err) < 0)
            return -1;
    }
    return 0;
}

int resource_read(struct kube *kube, const struct kind *kind, const char *namespace,
                  const char *name, struct buf *ret, struct error *err)
{
    AUTO_FREE char *path = kind_path(kind, namespace, name), *kind_text = kind_name(kind);
    const struct kube_reply *reply =
        kube_wait(kube, &(struct kube_request){ .path = path, .accept = ACCEPT_METADATA });
    if (reply->status == 404 && namespace)
        return fail(err, "%s \"%s\" not found in the namespace %s", kind_text, name, namespace);
    if (!kube_ok(reply))
        return kube_explain(reply, err);
    buf_free(ret);
    buf_add_span(ret, reply->body);
    return 0;
}

struct counter {
    const struct kind *kind;
    const struct operator_view *view;
    struct owner_counts *owner_counts;
    struct map by_owner;
    bool with_namespaces;
};

static struct owner_count *holding_of(struct counter *counter, const char *id)
{
    struct owner_count *holding = map_get(&counter->by_owner, id);
    if (!holding) {
        holding = NEW(struct owner_count);
        text_copy(holding->id, sizeof holding->id, id);
        map_put(&counter->by_owner, holding->id, holding);
        vec_push(&counter->owner_counts->by_owner, holding);
    }
    return holding;
}

static void begin_count(void *arg)
{
    struct counter *counter = arg;
    map_free(&counter->by_owner);
    owner_counts_free(counter->owner_counts);
}

static void count(struct span object, bool gone UNUSED, void *arg)
{
    struct counter *counter = arg;
    struct owner_counts *owner_counts = counter->owner_counts;
    AUTO(ownership_keys_free) struct ownership_keys marks = { 0 };
    struct meta meta;
    meta_read(object, &meta);
    ownership_keys_read(&marks, &counter->view->keys, &meta);
    owner_counts->total++;
    if (is_empty(marks.owner))
        owner_counts->unlabelled++;
    else
        holding_of(counter, marks.owner)->owned++;
    if (!ownership_keys_moving(&marks))
        return;
    holding_of(counter, marks.desired)->incoming++;
    if (!is_empty(marks.owner))
        holding_of(counter, marks.owner)->outgoing++;
    if (owner_counts->moving < MAX_COUNTED_BLOCKERS) {
        struct blocker *wait = &owner_counts->waits[owner_counts->moving];
        AUTO_FREE char *key = object_key(counter->with_namespaces ? meta.namespace : "", meta.name);
        text_copy(wait->name, sizeof wait->name, key);
        wait->count = 1;
        diagnose(
            &(struct subject){ counter->kind, meta.namespace, meta.name, &marks, meta.terminating },
            counter->view, clock_now(), &wait->why);
    }
    owner_counts->moving++;
}

static int by_id(const void *a, const void *b)
{
    return strcmp((*(struct owner_count *const *)a)->id, (*(struct owner_count *const *)b)->id);
}

int owner_counts_read(struct kube *kube, const struct kind *kind, const char *namespace,
                      const char *selector, const struct operator_view *view,
                      struct owner_counts *owner_counts, struct error *err)
{
    static const struct watch_handler handler = { .list_begin = begin_count, .object = count };
    struct watch_options list = {
        .kind = kind, .namespace = namespace, .label_selector = selector, .metadata_only = true
    };
    struct counter counter = { kind, view, owner_counts, .with_namespaces = !namespace };
    int result = watch_list(kube, &list, &handler, &counter, err);
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners)
        holding_of(&counter, owner->id);
    if (!is_empty(view->default_ownership.owner))
        holding_of(&counter, view->default_ownership.owner);
    vec_sort(&owner_counts->by_owner, by_id);
    map_free(&counter.by_owner);
    return result;
}

void owner_counts_free(struct owner_counts *owner_counts)
{
    vec_free_all(&owner_counts->by_owner);
    owner_counts->total = owner_counts->unlabelled = owner_counts->moving = 0;
}
