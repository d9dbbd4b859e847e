#include "sidecar/owner/election.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"

#define RELEASE_TIMEOUT (2 * SECOND)

struct elections {
    struct sidecar *sidecar;
    void (*unfenced_gone)(struct sidecar *sidecar);
    struct vec all;
    struct timer *unfenced_timer;
    size_t releasing;
};

static void on_unfenced_timer(void *arg)
{
    const struct elections *elections = arg;
    const struct election *unfenced = elections_held_without_sidecar(elections);
    if (unfenced)
        timer_at(elections->unfenced_timer, lease_alive_until(&unfenced->bare));
    else
        elections->unfenced_gone(elections->sidecar);
}

/* Adds the election Lease that `spelling` names as [NAMESPACE/]NAME. */
static void add_election(struct elections *elections, const char *spelling)
{
    struct sidecar *sidecar = elections->sidecar;
    const char *slash = strchr(spelling, '/'), *name = slash ? slash + 1 : spelling;
    AUTO_FREE char *namespace = slash ? xstrndup(spelling, (size_t)(slash - spelling))
                                      : xstrdup(kube_namespace(sidecar->kube));
    AUTO_FREE char *suffix = name_part(sidecar->me), *suffixed = format("%s-%s", name, suffix);
    AUTO_FREE char *resource = kind_name(&kind_lease),
                   *path = kind_path(&kind_lease, namespace, name);
    struct alias *alias = alias_add(&sidecar->aliases, resource, NULL, name, suffixed);
    struct election *election = alias->election = NEW(struct election);
    election->alias = alias;
    vec_push(&elections->all, election);
    elections_observe_bare(elections, election, namespace,
                           kube_wait(sidecar->kube, &(struct kube_request){ .path = path }));
}

struct elections *elections_new(struct sidecar *sidecar, void (*unfenced_gone)(struct sidecar *))
{
    struct elections *elections = NEW(struct elections);
    elections->sidecar = sidecar;
    elections->unfenced_gone = unfenced_gone;
    elections->unfenced_timer = timer_new(kube_loop(sidecar->kube), on_unfenced_timer, elections);
    VEC_FOREACH (const char *, spelling, &sidecar->profile.election_leases)
        add_election(elections, spelling);
    return elections;
}

void elections_free(struct elections *elections)
{
    if (!elections)
        return;
    VEC_FOREACH (struct election *, election, &elections->all) {
        free(election->namespace);
        free(election->ending_holder);
        json_decref(election->written);
    }
    vec_free_all(&elections->all);
    timer_free(elections->unfenced_timer);
    free(elections);
}

void elections_observe_bare(struct elections *elections, struct election *election,
                            const char *namespace, const struct kube_reply *reply)
{
    bool had_unfenced = elections_held_without_sidecar(elections) != NULL;
    if (reply->status == 404 || !same(namespace, election->namespace))
        election->bare = (struct lease_observation){ 0 };
    set_string(&election->namespace, namespace);
    if (kube_ok(reply))
        lease_observe(&election->bare, reply->body, clock_now(), clock_wall());
    if (had_unfenced || elections_held_without_sidecar(elections))
        timer_after(elections->unfenced_timer, 0);
}

const struct election *elections_held_without_sidecar(const struct elections *elections)
{
    VEC_FOREACH (const struct election *, election, &elections->all)
        if (clock_now() < lease_alive_until(&election->bare))
            return election;
    return NULL;
}

void election_note_written(struct election *election, struct span lease)
{
    json_decref(election->written);
    election->written = json_parse(lease);
}

void elections_report(const struct elections *elections, json_t *names)
{
    VEC_FOREACH (const struct election *, election, &elections->all) {
        AUTO_FREE char *key = object_key(election->namespace, election->alias->stored_name);
        json_array_append_new(names, json_printable(key));
    }
}

static const char *written_holder(const struct election *election)
{
    return json_string_at(election->written, "spec.holderIdentity");
}

void elections_note_holders(struct elections *elections)
{
    VEC_FOREACH (struct election *, election, &elections->all)
        set_string(&election->ending_holder, written_holder(election));
}

static void on_released(const struct kube_reply *reply, void *arg)
{
    struct elections *elections = arg;
    struct error err;
    elections->releasing--;
    if (!kube_ok(reply) && reply->status != 409 && kube_explain(reply, &err))
        log_info("cannot release the operator's election Lease, so it will expire by itself: %s",
                 err.message);
}

void elections_release(struct elections *elections)
{
    VEC_FOREACH (struct election *, election, &elections->all) {
        if (is_empty(election->ending_holder) ||
            !same(election->ending_holder, written_holder(election)))
            continue;
        /* The PUT has the resourceVersion of the operator's last write, so it fails if another
         * process has taken the Lease since. */
        json_auto_t *lease = take(&election->written);
        json_object_set_new(json_object_get(lease, "spec"), "holderIdentity", json_string(""));
        AUTO_FREE char *body = json_text(lease);
        AUTO_FREE char *path =
            kind_path(&kind_lease, election->namespace, election->alias->stored_name);
        struct kube_request request = {
            .method = "PUT", .path = path, .body = span_of(body), .timeout_ms = RELEASE_TIMEOUT
        };
        elections->releasing++;
        kube_fetch(elections->sidecar->kube, &request, on_released, elections);
    }
}

void elections_flush(struct elections *elections)
{
    while (elections->releasing)
        loop_run_once(kube_loop(elections->sidecar->kube));
}
