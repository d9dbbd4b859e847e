/* The basic operations on struct host, which the other files of a pass use. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "node/controller/pass.h"

const char *const node_stage_names[] = { "",         "Preparing", "Relocating", "Draining",
                                         "Updating", "Restoring", "Soaking",    "Held" };

bool is_responsible_for(const struct node_pass *pass, const char *rollout)
{
    return same(rollout, pass->spec.name) ||
           !strings_have(&pass->view->rollouts, or_empty(rollout));
}

bool host_is_due(const struct host *host)
{
    return host->selected && host->due == DUE_YES;
}

void host_enter(struct node_pass *pass, struct host *host, enum node_stage stage)
{
    host->stage = stage;
    host->since = pass->input->wall;
    host->message[0] = '\0';
    host->stalled = false;
    if (stage == NODE_IDLE || stage == NODE_RESTORING)
        host->changed = false;
}

void host_begin_attempt(struct node_pass *pass, struct host *host)
{
    snprintf(host->attempt, sizeof host->attempt, "%" PRId64, pass->input->wall);
    host->emptied_at = 0;
    host->pods_accepted = false;
    host_enter(pass, host, NODE_PREPARING);
}

void host_stop(struct node_pass *pass, struct host *host)
{
    host_enter(pass, host, host->changed ? NODE_HELD : NODE_IDLE);
}

void host_set_message(struct host *host, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    text_vformat(host->message, sizeof host->message, template, arguments);
    va_end(arguments);
}

bool host_waited(struct node_pass *pass, const struct host *host, int64_t duration)
{
    plan_wake_at(pass->plan, pass->input, host->since + duration);
    return pass->input->wall >= host->since + duration;
}

bool host_has_rebooted(const struct host *host)
{
    const char *now = host->node->boot_id,
               *applied_in = host->update ? host->update->status.reboot_from : NULL;
    if (is_empty(applied_in) && is_empty(host->boot_id))
        /* With no boot ID to compare, trust the agent's report. A Held node has no such report. */
        return host->stage != NODE_HELD;
    return (is_empty(applied_in) || !same(now, applied_in)) &&
           (is_empty(host->boot_id) || !same(now, host->boot_id));
}

struct update_target host_target(const struct node_pass *pass, const struct host *host)
{
    struct update_target target = pass->spec.target;
    bool changed = host->changed || host->node->changed_in;
    target.no_reboot &= !changed || !host->update || host_skips_reboot(host);
    return target;
}

bool host_skips_reboot(const struct host *host)
{
    return host->update && host->update->target.no_reboot;
}

bool host_is_back(const struct node_pass *pass, const struct host *host)
{
    const struct active_node *watched = map_get(&pass->view->pods, host->entry->name);
    return host_skips_reboot(host) ? watched && watched->heartbeat : host_has_rebooted(host);
}

void host_await_kubelet(const struct node_pass *pass, struct host *host)
{
    const struct active_node *watched = map_get(&pass->view->pods, host->entry->name);
    const char *problem = watched ? watched->heartbeat_problem : NULL;
    host_set_message(host, "waiting for the kubelet to renew its Lease%s%s", problem ? ": " : "",
                     or_empty(problem));
}

int host_compare_names(const void *a, const void *b)
{
    return strcmp((*(struct host *const *)a)->entry->name, (*(struct host *const *)b)->entry->name);
}
