/* Puts the sidecar's parts together, and takes them apart again. */
#include "sidecar/sidecar.h"

#include "base/loop.h"
#include "base/text.h"
#include "kube/discovery.h"
#include "sidecar/election.h"
#include "sidecar/journal.h"
#include "sidecar/mover.h"
#include "sidecar/observer.h"
#include "sidecar/preflight.h"
#include "sidecar/server.h"
#include "sidecar/sight.h"
#include "sidecar/tenure.h"
#include "sidecar/writes.h"

#define FIRST_LIST_TIMEOUT (2 * MINUTE)

static void on_resource_changed(struct resource *resource, void *arg)
{
    struct sidecar *sidecar = arg;
    if (sidecar->mover)
        mover_review(sidecar->mover, resource);
    writes_review(sidecar->writes);
}

static void on_listed(void *arg)
{
    struct sidecar *sidecar = arg;
    if (sidecar->tenure)
        tenure_review(sidecar->tenure);
}

static void on_tenure_changed(struct sidecar *sidecar)
{
    mover_review_all(sidecar->mover);
    writes_review(sidecar->writes);
    tenure_report(sidecar->tenure);
}

static void on_watch_lost(void *sidecar)
{
    on_tenure_changed(sidecar);
}

static void on_reconnected(struct sidecar *sidecar)
{
    server_cut_watches(sidecar->server);
}

static char *make_report(struct sidecar *sidecar)
{
    return journal_report(sidecar->journal);
}

static void add_metrics(struct buf *out, void *arg)
{
    const struct sidecar *sidecar = arg;
    server_metrics(sidecar->server, out);
    if (sidecar->journal)
        journal_metrics(sidecar->journal, out);
}

static void on_stop(void *arg)
{
    struct sidecar *sidecar = arg;
    if (sidecar->observer) {
        observer_print(sidecar->observer);
        daemon_exit(sidecar->daemon);
    } else {
        tenure_stop(sidecar->tenure);
    }
}

static int start(struct sidecar *sidecar, struct error *err)
{
    static const struct tenure_handler tenure = { on_tenure_changed, on_reconnected, make_report };
    const struct sidecar_options *options = sidecar->options;
    if (keys_init(&sidecar->keys, options->key_prefix, err) < 0 ||
        !(sidecar->daemon = daemon_new(&options->daemon, err)))
        return -1;
    sidecar->kube = daemon_kube(sidecar->daemon);
    sidecar->discovery = discovery_new(sidecar->kube);
    sidecar->events = events_new(sidecar->kube, "baton-sidecar");
    sidecar->sight = sight_new(sidecar, on_watch_lost);
    sidecar->writes = writes_new(sidecar);
    sidecar->ledger = (struct ledger){
        .kube = sidecar->kube,
        .me = sidecar->me,
        .keys = &sidecar->keys,
        .busy_when = &options->busy_when,
        .share_unowned = options->unowned ? same(options->unowned, "shared")
                                          : keys_share_unowned(&sidecar->keys),
        .handler = { on_resource_changed, on_listed },
        .arg = sidecar,
    };
    /* Nothing is served before it is known what is hidden. */
    if (preflight(sidecar, err) < 0 || ledger_await(&sidecar->ledger, FIRST_LIST_TIMEOUT, err) < 0)
        return -1;

    if (options->observe) {
        sidecar->observer = observer_new(sidecar);
    } else {
        sidecar->elections = elections_new(sidecar);
        sidecar->journal = journal_new(sidecar);
        sidecar->tenure = tenure_new(sidecar, &tenure);
        sidecar->mover = mover_new(sidecar);
    }
    sidecar->server = server_start(sidecar, err);
    return sidecar->server ? 0 : -1;
}

static void finish(struct sidecar *sidecar)
{
    server_stop(sidecar->server);
    observer_free(sidecar->observer);
    mover_free(sidecar->mover);
    tenure_free(sidecar->tenure);
    journal_free(sidecar->journal);
    elections_free(sidecar->elections);
    writes_free(sidecar->writes);
    sight_free(sidecar->sight);
    ledger_free(&sidecar->ledger);
    events_free(sidecar->events);
    discovery_free(sidecar->discovery);
    daemon_free(sidecar->daemon);
}

int sidecar_run(const struct sidecar_options *options, struct error *err)
{
    static const struct daemon_handler handler = { add_metrics, on_stop };
    AUTO(finish) struct sidecar sidecar = { .options = options, .me = options->owner_id };
    if (start(&sidecar, err) < 0)
        return -1;
    /* A write in flight, then one of unknown outcome, then the release. */
    daemon_run(sidecar.daemon, &handler, &sidecar, 2 * options->write_timeout + 5 * SECOND);
    return 0;
}
