/* The stage Held, for a node whose attempt ended after the agent began to install the update. Such
 * a host may be half updated, or about to reboot. The node keeps its cordon and its slot until
 * another attempt succeeds, or until it is back and its agent finds it up to date. */
#include "base/text.h"
#include "node/controller/pass.h"

#define REBOOT_REQUIRED "RebootRequired"

/* True if the failure only means that something has not happened yet, so that it can clear without
 * a retry. */
static bool ends_by_itself(const json_t *setback)
{
    const char *reason = json_string_at(setback, "reason");
    return same(reason, REBOOT_REQUIRED) || same(reason, PODS_NOT_READY) ||
           same(reason, "UpdateTimedOut");
}

static void verify(struct node_pass *pass, struct host *host)
{
    if (!host_is_back(pass, host) && host_skips_reboot(host)) {
        host_await_kubelet(pass, host);
        if (host_waited(pass, host, pass->spec.update_timeout))
            host_fail(pass, host, "UpdateTimedOut");
    } else if (!host_is_back(pass, host)) {
        host_set_message(host, "an update was begun and none is due now, but the node has not "
                               "rebooted; it stays cordoned until you reboot it");
        host_fail(pass, host, REBOOT_REQUIRED);
    } else if (daemon_pods_are_ready(pass, host)) {
        setback_remove(pass, host);
        host_enter(pass, host, NODE_RESTORING);
    } else if (host_waited(pass, host, pass->spec.update_timeout)) {
        host_fail(pass, host, PODS_NOT_READY);
    }
}

static void try_again(struct node_pass *pass, struct host *host)
{
    AUTO_FREE char *obstacle = control_plane_obstacle(pass, host);
    int64_t retry_at = status_time(setback_of(pass, host), "retryAt");
    plan_wake_at(pass->plan, pass->input, retry_at);
    if (obstacle) {
        host_set_message(host, "waiting, because the control-plane node %s", obstacle);
    } else if (!pass->may_start || pass->input->wall < retry_at) {
        host_set_message(host, "the node stays cordoned until its update may be tried again");
    } else {
        setback_remove(pass, host);
        host_begin_attempt(pass, host);
    }
}

static void release(struct node_pass *pass, struct host *host)
{
    host_set_message(host, "leaving the node cordoned, because its update is unfinished");
    if (write_allowed(pass, host, ALLOW_WAIT) && write_left_cordoned(pass, host))
        host_enter(pass, host, NODE_IDLE);
}

void advance_held(struct node_pass *pass, struct host *host)
{
    const char *cordoned_by = host->node->cordoned_by;
    /* If the node's rollout was deleted, the first rollout that marks the cordon as its own takes
     * the node. */
    if (cordoned_by && !is_responsible_for(pass, cordoned_by)) {
        host_enter(pass, host, NODE_IDLE);
        return;
    }
    if (!host->selected) {
        release(pass, host);
        return;
    }
    bool settled = write_allowed(pass, host, ALLOW_WAIT);
    /* Cordon without the taint, so that DaemonSet pods can return. */
    settled &= write_cordon(pass, host, CORDON_UNTAINTED);
    if (!host->update)
        write_bookkeeping(pass, host);
    enum update_due due = host->due;
    const json_t *setback = setback_of(pass, host);
    bool failed = host_has_failed(pass, host);
    if (failed && (due == DUE_YES || !ends_by_itself(setback)))
        host_set_message(host, "the node stays cordoned: %s", json_text_at(setback, "message"));
    else if (!settled)
        host_set_message(host, "keeping the node cordoned");
    else if (!host->node->ready || due == DUE_UNKNOWN)
        host_set_message(host,
                         "the node stays cordoned until it is Ready and its agent has reported");
    else if (due == DUE_YES)
        try_again(pass, host);
    else
        verify(pass, host);
    /* A retry that is blocked by a pause, the window or another node's failure counts as stalled,
     * so that the rollout's phase names that cause. */
    host->stalled = host->stage == NODE_HELD &&
                    (host_has_failed(pass, host) || (due == DUE_YES && !pass->may_start));
}
