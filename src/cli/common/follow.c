#include "cli/common/follow.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "cli/common/object.h"
#include "kube/client/access_review.h"

#define TICK (SECOND / 4)

const struct cache *follow_loop_watch(struct follow_loop *follow, struct kube *kube,
                                      const struct kind *kind, const char *namespace,
                                      const char *name,
                                      void (*changed)(const struct cached *, bool gone, void *arg),
                                      struct error *err)
{
    /* RBAC permissions are checked up front. A 403 on the watch cannot be treated as final, because
     * an API server that is starting up refuses requests for a while that it later allows. */
    if (access_check(kube, "list,watch", kind, namespace, name, err) < 0)
        return NULL;
    AUTO_FREE char *field = name ? format("metadata.name=%s", name) : NULL;
    struct watch_options watch = { kind, namespace, .field_selector = field };
    struct cache *cache =
        cache_new(kube, &watch, &(struct cache_handler){ .changed = changed }, follow->arg);
    vec_push(&follow->caches, cache);
    return cache;
}

static void check_now(void *arg)
{
    struct follow_loop *follow = arg;
    const char *outage = NULL;
    if (follow->done)
        return;
    VEC_FOREACH (const struct cache *, cache, &follow->caches)
        outage = outage ? outage : cache_problem(cache);
    follow->result = follow->check(outage, follow->arg, follow->err);
    follow->done =
        follow->result != FOLLOW_CONTINUE || (follow->deadline && clock_now() >= follow->deadline);
    timer_at(follow->tick, earlier(clock_now() + TICK, follow->deadline));
}

int follow_loop_run(struct follow_loop *follow, struct kube *kube, struct error *err)
{
    follow->err = err;
    follow->deadline = follow->timeout ? clock_now() + follow->timeout : 0;
    follow->tick = timer_new(kube_loop(kube), check_now, follow);
    check_now(follow);
    loop_run_until(kube_loop(kube), &follow->done);
    return follow->result;
}

void follow_loop_free(struct follow_loop *follow)
{
    VEC_FOREACH (struct cache *, cache, &follow->caches)
        cache_free(cache);
    vec_free(&follow->caches);
    timer_free(follow->tick);
}

struct followed_object {
    struct follow_loop follow;
    const struct follow_request *request;
    const struct cache *cache;
    json_t *object; /* the latest version of the object */
    bool gone;
};

static int check_object(const char *outage, void *arg, struct error *err)
{
    const struct followed_object *followed = arg;
    const struct follow_request *request = followed->request;
    if (followed->gone)
        return fail(err, "%s \"%s\" was deleted", request->kind->kind, request->name);
    return request->check(followed->object, outage, request->arg, err);
}

static void on_object_changed(const struct cached *entry, bool gone, void *arg)
{
    struct followed_object *followed = arg;
    if (entry)
        followed->gone =
            gone || !same(entry->uid, json_string_at(followed->object, "metadata.uid"));
    else
        followed->gone = cache_listed(followed->cache) && !cache_entries(followed->cache)->count;
    json_t *object = entry ? json_parse(span_of(entry->data)) : NULL;
    if (object) {
        json_decref(followed->object);
        followed->object = object;
    }
    check_now(&followed->follow);
}

int object_follow(struct kube *kube, const struct follow_request *request, struct error *err)
{
    const char *namespace = request->namespace, *name = request->name;
    struct followed_object followed = { { check_object, &followed, .timeout = request->timeout },
                                        request,
                                        .object =
                                            object_get(kube, request->kind, namespace, name, err) };
    if (followed.object)
        followed.cache = follow_loop_watch(&followed.follow, kube, request->kind, namespace, name,
                                           on_object_changed, err);
    int result = followed.cache ? follow_loop_run(&followed.follow, kube, err) : -1;
    follow_loop_free(&followed.follow);
    json_decref(followed.object);
    return result;
}
