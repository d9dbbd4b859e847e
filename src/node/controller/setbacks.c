/* Maintains status.setbacks, which has one entry for each node whose attempt went wrong. An entry
 * with retryAt is a postponement, and the node is tried again at that time. An entry without
 * retryAt is a failure, and counts towards maxFailures. */
#include "base/text.h"
#include "node/controller/pass.h"

#define MAX_SETBACKS 200

static size_t setback_index(const struct node_pass *pass, const struct host *host)
{
    const json_t *setbacks = json_object_get(pass->status, "setbacks");
    size_t at = 0;
    while (at < json_array_size(setbacks) &&
           !same(json_string_at(json_array_get(setbacks, at), "uid"), host->entry->uid))
        at++;
    return at;
}

json_t *setback_of(const struct node_pass *pass, const struct host *host)
{
    return json_array_get(json_object_get(pass->status, "setbacks"), setback_index(pass, host));
}

void setback_remove(struct node_pass *pass, const struct host *host)
{
    json_array_remove(json_object_get(pass->status, "setbacks"), setback_index(pass, host));
}

bool setback_is_failure(const json_t *setback)
{
    return setback && !json_object_get(setback, "retryAt");
}

bool host_has_failed(const struct node_pass *pass, const struct host *host)
{
    return setback_is_failure(setback_of(pass, host));
}

static void record_setback(struct node_pass *pass, const struct host *host, const char *reason,
                           int64_t retry_after)
{
    const json_t *old = setback_of(pass, host);
    if (!retry_after && same(json_string_at(old, "reason"), reason))
        return;
    setback_remove(pass, host);
    json_t *setbacks = json_ensure_array(pass->status, "setbacks");
    json_t *setback =
        json_build("{s:s,s:s,s:s,s:o}", "node", host->entry->name, "uid", host->entry->uid,
                   "reason", reason, "message", json_printable(host->message));
    status_set_time(setback, "time", pass->input->wall);
    status_set_time(setback, "retryAt", retry_after ? pass->input->wall + retry_after : 0);
    json_array_append_new(setbacks, setback);
    /* To limit the size of the status, drop postponements. Those nodes are then merely retried
     * sooner. */
    for (size_t at = 0; json_array_size(setbacks) > MAX_SETBACKS && at < json_array_size(setbacks);
         at++)
        if (json_object_get(json_array_get(setbacks, at), "retryAt"))
            json_array_remove(setbacks, at);
}

void host_fail(struct node_pass *pass, const struct host *host, const char *reason)
{
    record_setback(pass, host, reason, 0);
}

void host_set_back(struct node_pass *pass, struct host *host, const char *reason,
                   int64_t retry_after)
{
    record_setback(pass, host, reason, retry_after);
    host_stop(pass, host);
}
