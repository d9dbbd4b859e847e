#include "runtime/notifications.h"

#include "base/backoff.h"
#include "base/duration.h"
#include "base/encode.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "runtime/fetch.h"
#include "runtime/plan.h"

#define SECRET_NAME "baton-notifications"
#define MAX_QUEUED 100
#define MAX_REMEMBERED 10000
#define MAX_TRIES 8
#define MAX_REPLY MIB

struct notifications {
    struct kube *kube;
    json_t *queue;     /* the first is being sent */
    json_t *completed; /* each object's last completed_upgrade(), by UID */
    int tries;
    struct timer *next;
    struct kube_call *call;
    struct fetcher *fetcher;
};

/* Ends a try at the first notification. `problem` is NULL if nothing is left to do for it. */
static void end_try(struct notifications *notifications, const char *problem)
{
    bool again = problem && ++notifications->tries < MAX_TRIES;
    if (problem)
        log_warning("cannot send a notification%s: %s", again ? " yet" : ", and giving up on it",
                    problem);
    if (!again) {
        json_array_remove(notifications->queue, 0);
        notifications->tries = 0;
    }
    if (json_array_size(notifications->queue))
        timer_after(notifications->next, backoff_after(notifications->tries, SECOND, MINUTE));
}

static void on_sent(const struct fetch_reply *reply, void *arg)
{
    AUTO_FREE char *refusal = format("the webhook answered with the status %ld", reply->status);
    end_try(arg, reply->outcome != FETCH_ANSWERED ? reply->cause
                 : reply->status / 100 != 2       ? refusal
                                                  : NULL);
}

static void on_secret(const struct kube_reply *reply, void *arg)
{
    struct notifications *notifications = arg;
    AUTO_BUF struct buf stored = { 0 }, ca = { 0 };
    struct error err;
    notifications->call = NULL;
    if (!kube_ok(reply)) {
        kube_explain(reply, &err);
        end_try(notifications, reply->status == 404 ? NULL : err.message);
        return;
    }
    buf_add_secret_value(&stored, reply->body, "url");
    buf_add_secret_value(&ca, reply->body, "ca.crt");
    struct span trimmed = span_trim(buf_span(&stored));
    AUTO_FREE char *url = xstrndup(or_empty(trimmed.data), trimmed.size);
    AUTO_FREE char *body = json_text(json_array_get(notifications->queue, 0));
    struct fetch_request request = { "POST",
                                     url,
                                     .content_type = TYPE_JSON,
                                     .body = span_of(body),
                                     .ca = ca.size ? buf_span(&ca) : span_of(NULL),
                                     .max_body = MAX_REPLY };
    if (after_prefix(url, "https://") || after_prefix(url, "http://"))
        fetcher_start(notifications->fetcher, &request, NULL);
    else
        end_try(notifications,
                "the Secret " SECRET_NAME " needs the key url, with an http or https URL");
}

static void send_first(void *arg)
{
    struct notifications *notifications = arg;
    AUTO_FREE char *path =
        kind_path(&kind_secret, kube_namespace(notifications->kube), SECRET_NAME);
    notifications->call = kube_fetch(notifications->kube, &(struct kube_request){ .path = path },
                                     on_secret, notifications);
}

/* Slack shows `text`, and would read "<...>" in it as a link or a mention. */
static json_t *without_markup(const char *text)
{
    AUTO_BUF struct buf escaped = { 0 };
    for (; *text; text++)
        if (strchr("&<>", *text))
            buf_add_text(&escaped, *text == '&' ? "&amp;" : *text == '<' ? "&lt;" : "&gt;");
        else
            buf_add_char(&escaped, *text);
    return json_printable(buf_text(&escaped));
}

static void enqueue(struct notifications *notifications, const json_t *object, const char *event,
                    const json_t *condition)
{
    const char *name = json_text_at(object, "metadata.name"),
               *namespace = json_string_at(object, "metadata.namespace");
    const char *kind = json_text_at(object, "kind"), *message = json_text_at(condition, "message");
    if (json_array_size(notifications->queue) == MAX_QUEUED) {
        log_warning("dropping a notification about the %s %s, because %d wait to be sent", kind,
                    name, MAX_QUEUED);
        return;
    }
    AUTO_FREE char *text = format("%s %s%s%s: %s: %s", kind, or_empty(namespace),
                                  namespace ? "/" : "", name, event, message);
    json_array_append_new(notifications->queue,
                          json_build("{s:s,s:s,s:s*,s:s,s:s,s:s,s:o}", "event", event, "kind", kind,
                                     "namespace", namespace, "name", name, "reason",
                                     json_text_at(condition, "reason"), "message", message, "text",
                                     without_markup(text)));
    if (json_array_size(notifications->queue) == 1)
        timer_after(notifications->next, 0);
}

/* Returns the reason why the status is Degraded, or NULL. */
static const char *degraded_for(const json_t *status)
{
    const json_t *condition = status_find_condition(status, "Degraded");
    return same(json_string_at(condition, "status"), "True") ? json_string_at(condition, "reason")
                                                             : NULL;
}

/* Returns what identifies the upgrade that is complete, or NULL. A NodeRollout's version is always
 * the same, so the time of its last node counts too. Two releases of a HostedCluster may have one
 * version, so the newest one's start counts. */
static json_t *completed_upgrade(const json_t *status)
{
    const char *version = json_string_at(status, "observedVersion");
    const json_t *release = json_array_get(json_at(status, "version.history"), 0);
    return version && same(version, json_string_at(status, "targetVersion"))
               ? json_sprintf("%s %s %s", version, json_text_at(status, "lastNodeEndedAt"),
                              json_text_at(release, "startedTime"))
               : NULL;
}

void notifications_observe(struct notifications *notifications, const json_t *object,
                           const json_t *status)
{
    const json_t *before = json_at(object, "status");
    if (degraded_for(status) && !same(degraded_for(status), degraded_for(before)))
        enqueue(notifications, object, "Degraded", status_find_condition(status, "Degraded"));
    /* An object is not complete while its pod restarts, for example. That is no new upgrade. */
    const char *uid = json_text_at(object, "metadata.uid");
    json_auto_t *earlier = completed_upgrade(before), *upgrade = completed_upgrade(status);
    if (json_object_size(notifications->completed) == MAX_REMEMBERED)
        json_object_clear(notifications->completed);
    if (earlier)
        json_object_set(notifications->completed, uid, earlier);
    if (upgrade && !json_equal(upgrade, json_object_get(notifications->completed, uid)))
        enqueue(notifications, object, "Completed", status_find_condition(status, "Progressing"));
}

struct notifications *notifications_new(struct kube *kube)
{
    struct notifications *notifications = NEW(struct notifications);
    *notifications =
        (struct notifications){ kube, json_array(), json_object(),
                                .next = timer_new(kube_loop(kube), send_first, notifications),
                                .fetcher = fetcher_new(kube_loop(kube), on_sent, notifications) };
    return notifications;
}

void notifications_free(struct notifications *notifications)
{
    if (!notifications)
        return;
    kube_cancel(notifications->call);
    fetcher_free(notifications->fetcher);
    timer_free(notifications->next);
    json_decref(notifications->queue);
    json_decref(notifications->completed);
    free(notifications);
}
