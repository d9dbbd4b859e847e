#include "sidecar/report/shared_changes.h"

#include "base/backoff.h"
#include "base/loop.h"
#include "base/text.h"
#include "handoff/handoff.h"
#include "sidecar/policy/effect.h"
#include "sidecar/report/reporter.h"

#define FIRST_DELAY 250
#define MAX_DELAY (15 * SECOND)

struct dry_run {
    struct shared_changes *all;
    struct route route;
    char *path;
    /* The object as the dry runs left it. This is NULL if they differ from each other, or are not
     * known: no stored object can then show that all of them were made. */
    json_t *result;
    struct timer *timer;
    struct kube_call *call;
    int64_t delay;
};

struct shared_changes {
    struct sidecar *sidecar;
    struct map by_path;
    bool overflowed; /* a dry run was not recorded, so no further object can be followed */
};

static void dry_run_free(struct dry_run *dry_run)
{
    map_remove(&dry_run->all->by_path, dry_run->path);
    kube_cancel(dry_run->call);
    timer_free(dry_run->timer);
    json_decref(dry_run->result);
    route_free(&dry_run->route);
    free(dry_run->path);
    free(dry_run);
}

static void on_read(const struct kube_reply *reply, void *arg)
{
    struct dry_run *dry_run = arg;
    json_auto_t *stored = kube_ok(reply) ? effect_content(reply->body) : NULL;
    dry_run->call = NULL;
    if (json_equal(stored, dry_run->result)) {
        reporter_dry_run_settled(dry_run->all->sidecar->reporter, &dry_run->route);
        dry_run_free(dry_run);
    } else if (dry_run->result) {
        dry_run->delay = backoff_next(dry_run->delay, FIRST_DELAY, MAX_DELAY);
        timer_after(dry_run->timer, dry_run->delay);
    }
}

static void read_object(void *arg)
{
    struct dry_run *dry_run = arg;
    dry_run->call = kube_fetch(dry_run->all->sidecar->kube,
                               &(struct kube_request){ .path = dry_run->path }, on_read, dry_run);
}

void shared_changes_note(struct shared_changes *changes, const struct route *route,
                         const struct kube_reply *reply)
{
    AUTO_FREE char *path = route_object_path(route);
    json_auto_t *result =
        kube_ok(reply) && !same(route->subresource, "scale") ? effect_content(reply->body) : NULL;
    struct dry_run *dry_run = map_get(&changes->by_path, path);
    /* After a conflict or a passing failure, the operator writes again if it still wants to. */
    if (!reply->status || reply->status == 409 || reply->status == 429 || reply->status >= 500) {
        if (!dry_run && !changes->overflowed)
            reporter_dry_run_settled(changes->sidecar->reporter, route);
        return;
    }
    reporter_dry_run_pending(changes->sidecar->reporter, route);
    if (dry_run) {
        if (!json_equal(result, dry_run->result))
            json_decref(take(&dry_run->result));
        return;
    }
    changes->overflowed |= changes->by_path.count == REPORT_ENTRIES;
    if (changes->overflowed)
        return;
    dry_run = NEW(struct dry_run);
    dry_run->all = changes;
    dry_run->path = take(&path);
    dry_run->timer = timer_new(kube_loop(changes->sidecar->kube), read_object, dry_run);
    map_put(&changes->by_path, dry_run->path, dry_run);
    if (route_parse(dry_run->path, &dry_run->route, &(struct error){ 0 }) == 0 && result) {
        dry_run->result = take(&result);
        timer_after(dry_run->timer, FIRST_DELAY);
    }
}

void shared_changes_forget(struct shared_changes *changes, const struct route *route, bool partial)
{
    AUTO_FREE char *path = route_object_path(route);
    struct dry_run *dry_run = map_get(&changes->by_path, path);
    if (dry_run && dry_run->result && partial)
        return;
    if (dry_run)
        dry_run_free(dry_run);
    reporter_shared_stored(changes->sidecar->reporter, route);
}

struct shared_changes *shared_changes_new(struct sidecar *sidecar)
{
    struct shared_changes *changes = NEW(struct shared_changes);
    changes->sidecar = sidecar;
    return changes;
}

void shared_changes_free(struct shared_changes *changes)
{
    if (!changes)
        return;
    MAP_FOREACH (struct dry_run *, dry_run, &changes->by_path)
        dry_run_free(dry_run);
    map_free(&changes->by_path);
    free(changes);
}
