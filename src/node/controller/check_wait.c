/* Makes the next node wait for spec.checks. The checks decide only whether another node starts. A
 * node that is already being updated continues, because it may be the reason why a check fails. */
#include "base/text.h"
#include "node/controller/pass.h"

void note_ended_nodes(struct node_pass *pass)
{
    AUTO(map_free) struct map under_way = { 0 };
    VEC_FOREACH (struct host *, host, &pass->hosts)
        if (host->stage)
            map_put(&under_way, host->entry->uid, host);
    json_t *slot;
    size_t index;
    json_array_foreach (json_at(pass->input->object, "status.active"), index, slot)
        if (!map_get(&under_way, json_text_at(slot, "uid")))
            status_set_time(pass->status, "lastNodeEndedAt", pass->input->wall);
}

const struct check_result *awaited_check(const struct node_pass *pass)
{
    const struct check_results *checks = &pass->view->checks;
    const struct check_result *unknown = checks_find(checks, CHECK_UNKNOWN);
    const struct check_result *failing = checks_find(checks, CHECK_FAILED);
    return unknown   ? unknown
           : failing ? failing
                     : checks_awaited(checks, status_time(pass->status, "lastNodeEndedAt"));
}

char *describe_awaited_check(const struct node_pass *pass, const char **reason)
{
    const struct check_result *check = awaited_check(pass);
    if (!check)
        return NULL;
    if (check->state == CHECK_UNKNOWN) {
        *reason = "CheckUnavailable";
        return format("the check %s cannot be evaluated: %s", check->name, check->why);
    }
    if (check->state == CHECK_FAILED) {
        *reason = "CheckFailing";
        return format("no node starts until the check %s passes: %s", check->name, check->why);
    }
    *reason = "AwaitingCheck";
    return format("waiting for the next result of the check %s", check->name);
}
