#include "sidecar/election.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/edit.h"
#include "kube/selector.h"
#include "sidecar/mover.h"

struct elections {
    struct sidecar *sidecar;
    struct vec all;
    struct timer *rival_gone;
};

static void on_rival_gone(void *arg)
{
    const struct elections *elections = arg;
    const struct election *rival = elections_rival(elections);
    if (rival)
        timer_at(elections->rival_gone, lease_alive_until(&rival->bare));
    else if (elections->sidecar->mover)
        mover_review_all(elections->sidecar->mover);
}

struct elections *elections_new(struct sidecar *sidecar)
{
    const char *namespace = kube_namespace(sidecar->kube);
    AUTO_FREE char *suffix = name_part(sidecar->me);
    struct elections *elections = NEW(struct elections);
    elections->sidecar = sidecar;
    elections->rival_gone = timer_new(kube_loop(sidecar->kube), on_rival_gone, elections);
    VEC_FOREACH (const char *, name, &sidecar->options->election_leases) {
        struct election *election = NEW(struct election);
        *election = (struct election){ .name = name, .suffixed = format("%s-%s", name, suffix) };
        vec_push(&elections->all, election);
        AUTO_FREE char *path = kind_path(&kind_lease, namespace, name);
        elections_see(elections, election, namespace,
                      kube_wait(sidecar->kube, &(struct kube_request){ .path = path }));
    }
    return elections;
}

void elections_free(struct elections *elections)
{
    if (!elections)
        return;
    VEC_FOREACH (struct election *, election, &elections->all) {
        free(election->suffixed);
        free(election->bare_namespace);
    }
    vec_free_all(&elections->all);
    timer_free(elections->rival_gone);
    free(elections);
}

struct election *elections_find(const struct elections *elections, const char *name)
{
    VEC_FOREACH (struct election *, election, &elections->all)
        if (same(election->name, name))
            return election;
    return NULL;
}

struct election *elections_claim_route(const struct elections *elections, struct route *route)
{
    if (!route_is(route, kind_lease.group, kind_lease.plural))
        return NULL;
    const char *selector = route_get(route, "fieldSelector");
    struct span wanted = route->name ? span_of(route->name) : fields_name(selector);
    AUTO_FREE char *name = xstrndup(wanted.data, wanted.size);
    struct election *election = elections_find(elections, name);
    if (election && route->name) {
        route_rename(route, election->suffixed);
    } else if (election) {
        AUTO_FREE char *renamed = format("%.*s%s%s", (int)(wanted.data - selector), selector,
                                         election->suffixed, span_end(wanted));
        route_set(route, "fieldSelector", renamed);
    }
    return election;
}

void election_add_renamed(struct buf *out, const struct election *election, struct span lease,
                          const struct meta *meta)
{
    struct meta_edit edit = { .name =
                                  same(meta->name, election->suffixed) ? election->name : NULL };
    buf_add_edited_json(out, lease, &edit);
}

void elections_see(struct elections *elections, struct election *election, const char *namespace,
                   const struct kube_reply *reply)
{
    bool had_rival = elections_rival(elections) != NULL;
    if (reply->status == 404 || !same(namespace, election->bare_namespace))
        election->bare = (struct lease_sight){ 0 };
    set_string(&election->bare_namespace, namespace);
    if (kube_ok(reply))
        lease_see(&election->bare, reply->body, clock_now(), clock_wall());
    if (had_rival || elections_rival(elections))
        timer_after(elections->rival_gone, 0);
}

const struct election *elections_rival(const struct elections *elections)
{
    VEC_FOREACH (const struct election *, election, &elections->all)
        if (clock_now() < lease_alive_until(&election->bare))
            return election;
    return NULL;
}
