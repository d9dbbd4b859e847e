#include "cli/follow.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "cli/object.h"
#include "kube/rights.h"

#define TICK (SECOND / 4)

const struct cache *follower_add(struct follower *follower, struct kube *kube,
                                 const struct kind *kind, const char *namespace, const char *name,
                                 void (*changed)(const struct cached *, bool gone, void *arg),
                                 struct error *err)
{
    /* Asked now, as a server that is starting up refuses for a while what it will then allow. */
    if (rights_check(kube, "list,watch", kind, namespace, name, err) < 0)
        return NULL;
    AUTO_FREE char *field = name ? format("metadata.name=%s", name) : NULL;
    struct watch_options watch = { kind, namespace, .field_selector = field };
    struct cache *cache =
        cache_new(kube, &watch, &(struct cache_handler){ .changed = changed }, follower->arg);
    vec_push(&follower->caches, cache);
    return cache;
}

static void look_now(void *arg)
{
    struct follower *follower = arg;
    const char *outage = NULL;
    if (follower->done)
        return;
    VEC_FOREACH (const struct cache *, cache, &follower->caches)
        outage = outage ? outage : cache_problem(cache);
    follower->result = follower->look(outage, follower->arg, follower->err);
    follower->done =
        follower->result != FOLLOW_ON || (follower->deadline && clock_now() >= follower->deadline);
    timer_at(follower->tick, earlier(clock_now() + TICK, follower->deadline));
}

int follower_run(struct follower *follower, struct kube *kube, struct error *err)
{
    follower->err = err;
    follower->deadline = follower->timeout ? clock_now() + follower->timeout : 0;
    follower->tick = timer_new(kube_loop(kube), look_now, follower);
    look_now(follower);
    loop_run_until(kube_loop(kube), &follower->done);
    return follower->result;
}

void follower_free(struct follower *follower)
{
    VEC_FOREACH (struct cache *, cache, &follower->caches)
        cache_free(cache);
    vec_free(&follower->caches);
    timer_free(follower->tick);
}

struct one_object {
    struct follower follower;
    const struct following *following;
    const struct cache *cache;
    json_t *object; /* as last seen */
    bool gone;
};

static int look_at_object(const char *outage, void *arg, struct error *err)
{
    const struct one_object *one = arg;
    const struct following *following = one->following;
    if (one->gone)
        return fail(err, "%s \"%s\" was deleted", following->kind->kind, following->name);
    return following->look(one->object, outage, following->arg, err);
}

static void on_object_changed(const struct cached *entry, bool gone, void *arg)
{
    struct one_object *one = arg;
    if (entry)
        one->gone = gone || !same(entry->uid, json_string_at(one->object, "metadata.uid"));
    else
        one->gone = cache_listed(one->cache) && !cache_entries(one->cache)->count;
    json_t *object = entry ? json_parse(span_of(entry->data)) : NULL;
    if (object) {
        json_decref(one->object);
        one->object = object;
    }
    look_now(&one->follower);
}

int object_follow(struct kube *kube, const struct following *following, struct error *err)
{
    const char *namespace = following->namespace, *name = following->name;
    struct one_object one = { { look_at_object, &one, .timeout = following->timeout },
                              following,
                              .object = object_get(kube, following->kind, namespace, name, err) };
    if (one.object)
        one.cache = follower_add(&one.follower, kube, following->kind, namespace, name,
                                 on_object_changed, err);
    int result = one.cache ? follower_run(&one.follower, kube, err) : -1;
    follower_free(&one.follower);
    json_decref(one.object);
    return result;
}
