/* Watches the operator's kinds and checks its RBAC permissions, which its requests alone do not
 * show, and prints the summary. */
#include "sidecar/observe/observer.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/client/access_review.h"
#include "kube/informer/watch.h"
#include "sidecar/observe/infer.h"
#include "sidecar/observe/summary.h"
#include "yaml/yaml.h"

#define PRINT_DELAY (2 * SECOND)
#define MAX_COLLECTIONS 256

/* The resources of one kind in one namespace, or in all. */
struct collection {
    struct observer *observer;
    struct seen_kind *kind;
    char *namespace;
    struct watch *watch;
    char *failure; /* why no list has succeeded yet, or NULL */
    bool listed;
};

/* An access review that asks if the operator may use an election Lease under a suffixed name. */
struct review {
    struct observer *observer;
    const char *lease, *verb;
    struct kube_call *call;
    bool denied;
};

struct observer {
    struct kube *kube;
    struct discovery *discovery;
    struct discovery_wait *rediscovery;
    const char *write_profile;
    struct evidence evidence;
    struct vec collections, list_queue, reviews;
    struct vec rediscovered_for; /* the kinds for which discovery was already repeated */
    size_t leases_reviewed;
    struct timer *printer;
    char *printed;
};

static void on_print(void *observer)
{
    observer_print(observer);
}

static void print_soon(struct observer *observer)
{
    timer_by(observer->printer, clock_now() + PRINT_DELAY);
}

struct observer *observer_new(struct kube *kube, struct discovery *discovery,
                              const struct profile *given, const char *write_profile)
{
    struct observer *observer = NEW(struct observer);
    *observer = (struct observer){ kube, discovery, .write_profile = write_profile,
                                   .printer = timer_new(kube_loop(kube), on_print, observer) };
    evidence_init(&observer->evidence, given, kube_namespace(kube));
    return observer;
}

void observer_free(struct observer *observer)
{
    if (!observer)
        return;
    VEC_FOREACH (struct collection *, collection, &observer->collections) {
        watch_stop(collection->watch);
        free(collection->namespace);
        free(collection->failure);
    }
    VEC_FOREACH (struct review *, review, &observer->reviews)
        kube_cancel(review->call);
    discovery_cancel(observer->rediscovery);
    vec_free_all(&observer->collections);
    vec_free_all(&observer->reviews);
    vec_free(&observer->list_queue);
    vec_free(&observer->rediscovered_for);
    evidence_free(&observer->evidence);
    timer_free(observer->printer);
    free(observer->printed);
    free(observer);
}

static void on_resource(struct span object, bool gone UNUSED, void *arg)
{
    struct collection *collection = arg;
    evidence_add_resource(collection->kind, object);
    print_soon(collection->observer);
}

static void on_listed(void *arg)
{
    struct collection *collection = arg;
    collection->listed = true;
    set_string(&collection->failure, NULL);
    print_soon(collection->observer);
}

static void on_failed(const struct error *err, void *arg)
{
    struct collection *collection = arg;
    if (!collection->listed)
        set_string(&collection->failure, err->message);
    print_soon(collection->observer);
}

static void follow(struct observer *observer, struct seen_kind *seen, const struct kind *kind,
                   const char *namespace)
{
    static const struct watch_handler handler = { NULL, on_resource, on_listed, on_failed, NULL };
    VEC_FOREACH (const struct collection *, known, &observer->collections)
        if (known->kind == seen && same(known->namespace, namespace))
            return;
    if (observer->collections.count == MAX_COLLECTIONS) {
        evidence_add_problem(&observer->evidence,
                             "the operator reads more than %d kinds and namespaces, and the rest "
                             "were not examined; observe it with fewer namespaces",
                             MAX_COLLECTIONS);
        return;
    }
    struct collection *collection = NEW(struct collection);
    struct watch_options options = { kind, namespace, .list_queue = &observer->list_queue };
    *collection =
        (struct collection){ observer, seen, xstrdup(namespace),
                             .watch = watch_start(observer->kube, &options, &handler, collection) };
    vec_push(&observer->collections, collection);
}

static void on_rediscovered(const struct error *failure, void *arg);

/* Starts watching one of the operator's kinds. The observer has the operator's RBAC permissions, so
 * it watches only the namespaces that the operator reads. */
static void examine_kind(struct observer *observer, struct seen_kind *seen)
{
    struct error unknown;
    if (!seen || !evidence_is_operators(&observer->evidence, seen))
        return;
    const struct kind *kind = discovery_resolve(observer->discovery, seen->resource, &unknown);
    if (!kind) {
        if (observer->rediscovery || vec_has(&observer->rediscovered_for, seen))
            return;
        vec_push(&observer->rediscovered_for, seen);
        observer->rediscovery = discovery_refresh(observer->discovery, on_rediscovered, observer);
        return;
    }
    evidence_name_kind(seen, kind);
    if (seen->read_everywhere)
        follow(observer, seen, kind, NULL);
    else
        VEC_FOREACH (const char *, namespace, &seen->namespaces)
            follow(observer, seen, kind, namespace);
}

static void on_rediscovered(const struct error *failure UNUSED, void *arg)
{
    struct observer *observer = arg;
    observer->rediscovery = NULL;
    VEC_FOREACH (struct seen_kind *, kind, &observer->evidence.kinds)
        examine_kind(observer, kind);
}

static void on_reviewed(const struct kube_reply *reply, void *arg)
{
    struct review *review = arg;
    review->call = NULL;
    review->denied = access_review_denies(reply);
    print_soon(review->observer);
}

static void review_lease(struct observer *observer, const char *lease)
{
    static const char *const verbs[] = { "get", "create", "update" };
    AUTO_FREE char *namespace = xstrndup(lease, strcspn(lease, "/"));
    AUTO_FREE char *renamed = format("%s-owner-id", strchr(lease, '/') + 1);
    for (size_t i = 0; i < COUNT(verbs); i++) {
        AUTO_FREE char *body = access_review(verbs[i], &kind_lease, namespace,
                                             same(verbs[i], "create") ? NULL : renamed);
        struct kube_request request = { "POST", ACCESS_REVIEW_PATH, .body = span_of(body) };
        struct review *review = NEW(struct review);
        *review =
            (struct review){ observer, lease, verbs[i],
                             .call = kube_fetch(observer->kube, &request, on_reviewed, review) };
        vec_push(&observer->reviews, review);
    }
}

static void after_request(struct observer *observer, struct seen_kind *kind)
{
    const struct vec *leases = &observer->evidence.leases;
    examine_kind(observer, kind);
    while (observer->leases_reviewed < leases->count)
        review_lease(observer, leases->items[observer->leases_reviewed++]);
    print_soon(observer);
}

void observer_note_read(struct observer *observer, const struct route *route)
{
    after_request(observer, evidence_add_read(&observer->evidence, route));
}

void observer_note_write(struct observer *observer, const struct observed_write *write)
{
    after_request(observer, evidence_add_write(&observer->evidence, write));
}

static void add_own_problems(const struct observer *observer, struct vec *problems)
{
    VEC_FOREACH (const struct collection *, collection, &observer->collections)
        if (collection->failure)
            strings_add(problems, collection->failure);
    VEC_FOREACH (const char *, lease, &observer->evidence.leases) {
        AUTO(vec_free) struct vec denied = { 0 };
        VEC_FOREACH (const struct review *, review, &observer->reviews)
            if (review->lease == lease && review->denied)
                vec_push(&denied, (void *)review->verb);
        AUTO_FREE char *verbs = strings_join(&denied, ", ");
        if (denied.count)
            vec_push(
                problems,
                format("the election Lease %s becomes %s-OWNER_ID, which the operator may not "
                       "%s. `baton inject` adds these RBAC permissions; without it, grant them",
                       lease, lease, verbs));
    }
}

void observer_print(struct observer *observer)
{
    AUTO(findings_free) struct findings findings = { 0 };
    AUTO_BUF struct buf summary = { 0 }, profile = { 0 };
    struct error err;
    infer(&observer->evidence, &findings);
    add_own_problems(observer, &findings.problems);
    buf_add_summary(&summary, &observer->evidence, &findings);
    if (same(buf_text(&summary), observer->printed))
        return;
    set_string(&observer->printed, buf_text(&summary));
    buf_add_yaml(&profile, findings.profile);
    if (observer->write_profile &&
        file_replace(observer->write_profile, buf_span(&profile), 0644, &err) < 0)
        log_warning("cannot write the profile: %s", err.message);
    printf("%s\n", buf_text(&summary));
    fflush(stdout);
}
