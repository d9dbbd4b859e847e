#include "cli/object.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/cache.h"
#include "kube/rights.h"
#include "runtime/plan.h"

#define TICK 250

int object_find(struct kube *kube, const struct kind *kind, const char *namespace, const char *name,
                json_t **ret, struct error *err)
{
    AUTO_FREE char *path = kind_path(kind, namespace, name);
    const struct kube_reply *reply = kube_wait(kube, &(struct kube_request){ .path = path });
    if (!kube_ok(reply) && reply->status != 404)
        return kube_explain(reply, err);
    json_t *object = kube_ok(reply) ? json_parse(reply->body) : NULL;
    if (kube_ok(reply) && !object)
        return fail(err, "%s did not answer with JSON", kube_server(kube));
    *ret = object;
    return 0;
}

static int not_found(const struct kind *kind, const char *namespace, const char *name,
                     struct error *err)
{
    AUTO_FREE char *kind_text = kind_name(kind);
    return fail(err, "%s \"%s\" not found%s%s", kind_text, name,
                namespace ? " in the namespace " : "", or_empty(namespace));
}

json_t *object_get(struct kube *kube, const struct kind *kind, const char *namespace,
                   const char *name, struct error *err)
{
    json_t *object = NULL;
    if (object_find(kube, kind, namespace, name, &object, err) == 0 && !object)
        not_found(kind, namespace, name, err);
    return object;
}

static void clear_items(void *items)
{
    json_array_clear(items);
}

static void add_item(struct span object, bool gone UNUSED, void *items)
{
    json_array_append_new(items, json_parse(object));
}

json_t *object_list(struct kube *kube, const struct watch_options *options, int *ret_status,
                    struct error *err)
{
    static const struct watch_handler handler = { .list_begin = clear_items, .object = add_item };
    json_auto_t *items = json_array();
    return watch_list(kube, options, &handler, items, ret_status, err) < 0 ? NULL : take(&items);
}

const struct kube_reply *object_send(struct kube *kube, const char *method, const char *path,
                                     const json_t *body, bool dry_run)
{
    AUTO_FREE char *text = json_text(body);
    AUTO_FREE char *query = format("%s?fieldManager=baton&fieldValidation=Strict%s", path,
                                   dry_run ? "&dryRun=All" : "");
    struct kube_request request = { .method = method,
                                    .path = query,
                                    .content_type = same(method, "PATCH") ? TYPE_MERGE_PATCH : NULL,
                                    .body = span_of(text) };
    return kube_wait(kube, &request);
}

bool object_is_observed(const json_t *object)
{
    return json_integer_at(object, "status.observedGeneration") >=
           json_integer_at(object, "metadata.generation");
}

const char *condition_text(const json_t *object, const char *type, const char *member)
{
    return json_string_at(status_find_condition(json_at(object, "status"), type), member);
}

char *relative_time(int64_t then, int64_t wall)
{
    return then > wall ? format("in %s", format_age(then - wall + SECOND - 1).text)
                       : format("%s ago", format_age(wall - then).text);
}

struct follower {
    const struct following *following;
    struct cache *cache;
    struct timer *tick;
    json_t *object; /* as last seen */
    int64_t deadline;
    int result;
    bool done;
    struct error *err;
};

static int look(struct follower *follower)
{
    const struct following *following = follower->following;
    return following->look(follower->object, cache_problem(follower->cache), following->arg,
                           follower->err);
}

static void on_tick(void *arg)
{
    struct follower *follower = arg;
    if (follower->done)
        return;
    follower->result = look(follower);
    follower->done =
        follower->result != FOLLOW_ON || (follower->deadline && clock_now() >= follower->deadline);
    timer_at(follower->tick, earlier(clock_now() + TICK, follower->deadline));
}

static void on_changed(const struct cached *entry, bool gone, void *arg)
{
    struct follower *follower = arg;
    const struct following *following = follower->following;
    if (follower->done)
        return;
    if (entry)
        gone |= !same(entry->uid, json_string_at(follower->object, "metadata.uid"));
    else
        gone = cache_listed(follower->cache) && !cache_entries(follower->cache)->count;
    if (gone) {
        follower->result =
            fail(follower->err, "%s \"%s\" was deleted", following->kind->kind, following->name);
        follower->done = true;
        return;
    }
    json_t *object = entry ? json_parse(span_of(entry->data)) : NULL;
    if (object) {
        json_decref(follower->object);
        follower->object = object;
    }
    on_tick(follower);
}

int object_follow(struct kube *kube, const struct following *following, struct error *err)
{
    const struct kind *kind = following->kind;
    struct follower follower = {
        following,
        .deadline = following->timeout ? clock_now() + following->timeout : 0,
        .object = object_get(kube, kind, following->namespace, following->name, err),
        .err = err,
    };
    if (!follower.object)
        return -1;
    /* Asked now, as a server that is starting up refuses for a while what it will then allow. */
    follower.result =
        rights_check(kube, "list,watch", kind, following->namespace, following->name, err);
    if (follower.result == 0) {
        AUTO_FREE char *field = format("metadata.name=%s", following->name);
        struct watch_options watch = { kind, following->namespace, .field_selector = field };
        follower.cache =
            cache_new(kube, &watch, &(struct cache_handler){ .changed = on_changed }, &follower);
        follower.tick = timer_new(kube_loop(kube), on_tick, &follower);
        on_tick(&follower);
        loop_run_until(kube_loop(kube), &follower.done);
    }
    cache_free(follower.cache);
    timer_free(follower.tick);
    json_decref(follower.object);
    return follower.result;
}
