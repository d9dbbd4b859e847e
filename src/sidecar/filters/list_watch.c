#include "sidecar/filters/list_watch.h"

#include "sidecar/filters/present.h"
#include "sidecar/handoff/reconciler.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/restarter.h"
#include "sidecar/policy/alias.h"
#include "sidecar/report/faults.h"
#include "sidecar/store/informer.h"
#include "sidecar/store/watches.h"

struct read {
    struct presenter presenter;
    struct open_watch *watch;
};

static bool on_answered(struct exchange *exchange, const struct kube_reply *reply)
{
    struct read *read = exchange->work;
    struct sidecar *sidecar = read->presenter.sidecar;
    if (reply->status != 200 || !read->presenter.kind)
        return true;
    if (exchange->route.watch) {
        read->watch = watches_add(sidecar->watches, read->presenter.kind, &exchange->route);
        restarter_note_watch(sidecar->restarter);
        reconciler_review_all(sidecar->reconciler);
        owner_lease_report(sidecar->lease);
    } else if (exchange->route.name) {
        informer_record(sidecar->informer, read->presenter.kind, reply->body);
    }
    return true;
}

static void on_ended(struct exchange *exchange)
{
    AUTO_FREE struct read *read = exchange->work;
    watches_remove(read->presenter.sidecar->watches, read->watch);
}

static bool on_unfiltered_answered(struct exchange *exchange, const struct kube_reply *reply)
{
    const struct sidecar *sidecar = exchange->work;
    if (exchange->route.plural && !exchange->route.name)
        faults_note_list(sidecar->faults, &exchange->route, reply);
    return true;
}

void reads_filter(struct sidecar *sidecar, struct exchange *exchange, struct managed_kind *kind)
{
    if (!kind && !alias_rename_route(&sidecar->aliases, &exchange->route) &&
        !aliases_have_copy_in(&sidecar->aliases, &exchange->route)) {
        exchange->work = sidecar;
        exchange->hooks.answered = on_unfiltered_answered;
        return;
    }
    struct read *read = exchange->work = NEW(struct read);
    read->presenter = (struct presenter){ sidecar, exchange, kind };
    exchange->hooks = (struct exchange_hooks){ .answered = on_answered, .ended = on_ended };
    presenter_attach(&read->presenter);
}
