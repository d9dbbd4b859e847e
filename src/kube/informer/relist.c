#include "kube/informer/relist.h"

void relist_request(struct relist *relist, struct watch *watch)
{
    relist->pending = true;
    watch_relist(watch);
}

void relist_begin(struct relist *relist, const struct watch *watch)
{
    *relist = (struct relist){ .pending = true, .requested_at = watch_list_asked_at(watch) };
}

void relist_end(struct relist *relist)
{
    relist->pending = false;
}

bool relist_omitted(const struct relist *relist, int64_t received_at)
{
    return received_at < relist->requested_at;
}

bool relist_overrules(const struct relist *relist, int64_t received_at)
{
    return relist->pending && relist_omitted(relist, received_at);
}
