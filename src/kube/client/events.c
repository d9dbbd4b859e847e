#include "kube/client/events.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/map.h"
#include "base/text.h"
#include "kube/object/meta.h"

#define REPEAT_WINDOW (5 * MINUTE)
#define BURST 50   /* This many Events of each type may be sent at once. */
#define REFILL 500 /* After a burst, one more Event is allowed every this many milliseconds. */

struct events {
    struct kube *kube;
    char *component;
    struct vec posts;
    bool idle;
    int64_t full_at[2]; /* For each type of Event, this is when a whole burst is allowed again. */
    struct {
        uint64_t hash;
        int64_t at;
    } recent[1024];
};

struct event_post {
    struct events *events;
    struct kube_call *call;
};

struct events *events_new(struct kube *kube, const char *component)
{
    struct events *events = NEW(struct events);
    events->kube = kube;
    events->component = xstrdup(component);
    events->idle = true;
    return events;
}

void events_free(struct events *events)
{
    if (!events)
        return;
    VEC_FOREACH (struct event_post *, post, &events->posts)
        kube_cancel(post->call);
    vec_free_all(&events->posts);
    free(events->component);
    free(events);
}

static bool is_repeat(struct events *events, const char *text)
{
    uint64_t hash = hash_text(text);
    size_t slot = hash % COUNT(events->recent);
    if (events->recent[slot].hash == hash && clock_now() < events->recent[slot].at + REPEAT_WINDOW)
        return true;
    events->recent[slot].hash = hash;
    events->recent[slot].at = clock_now();
    return false;
}

static bool take_rate_token(int64_t *full_at)
{
    int64_t now = clock_now(), next = MAX(*full_at, now) + REFILL;
    if (next > now + (int64_t)BURST * REFILL)
        return false;
    *full_at = next;
    return true;
}

static void on_posted(const struct kube_reply *reply, void *arg)
{
    AUTO_FREE struct event_post *post = arg;
    struct error err;
    if (!kube_ok(reply) && kube_explain(reply, &err))
        log_debug("cannot record an Event: %s", err.message);
    vec_remove(&post->events->posts, post);
    post->events->idle = !post->events->posts.count;
}

static void post_event(struct events *events, const struct object_ref *object, enum event_type type,
                       const char *reason, const char *message)
{
    struct time_text now = format_time(clock_wall());
    AUTO_FREE char *api_version = kind_api_version(object->kind);
    AUTO_FREE char *prefix = format("%s-", is_dns_subdomain(object->name) ? object->name : "baton");
    json_auto_t *event = json_build(
        "{s:{s:s}, s:{s:s,s:s,s:o,s:o,s:o}, s:s,s:s,s:o, s:{s:s},s:s, s:s,s:s,s:i}", "metadata",
        "generateName", prefix, "involvedObject", "apiVersion", api_version, "kind",
        object->kind->kind, "namespace", json_printable(object->namespace), "name",
        json_printable(object->name), "uid", json_printable(object->uid), "type",
        type == EVENT_WARNING ? "Warning" : "Normal", "reason", reason, "message",
        json_printable(message), "source", "component", events->component, "action", "Reconciling",
        "firstTimestamp", now.text, "lastTimestamp", now.text, "count", 1);

    AUTO_FREE char *body = json_text(event);
    AUTO_FREE char *path =
        kind_path(&kind_event, is_empty(object->namespace) ? "default" : object->namespace, NULL);
    struct kube_request request = {
        .method = "POST", .path = path, .body = span_of(body), .timeout_ms = 5 * SECOND
    };
    struct event_post *post = NEW(struct event_post);
    *post = (struct event_post){ events, kube_fetch(events->kube, &request, on_posted, post) };
    vec_push(&events->posts, post);
    events->idle = false;
}

void events_emit(struct events *events, const struct object_ref *object, enum event_type type,
                 const char *reason, const char *template, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, template);
    text_vformat(message, sizeof message, template, arguments);
    va_end(arguments);

    AUTO_FREE char *key = object_key(object->namespace, object->name);
    AUTO_FREE char *identity = format("%s %s %s %s", or_empty(object->uid), key, reason, message);
    if (is_repeat(events, identity))
        return;
    log_at(type == EVENT_WARNING ? LOG_WARNING : LOG_INFO, "%s %s: %s", object->kind->kind, key,
           message);
    if (take_rate_token(&events->full_at[type]))
        post_event(events, object, type, reason, message);
}

void events_flush(struct events *events)
{
    loop_run_until(kube_loop(events->kube), &events->idle);
}
