#include "kube/informer/relist.h"

#include "kube/object/meta.h"

void relist_request(struct relist *relist, struct watch *watch)
{
    relist->pending = true;
    watch_relist(watch);
}

void relist_begin(struct relist *relist, const struct watch *watch)
{
    *relist = (struct relist){ .pending = true, .requested_at = watch_list_asked_at(watch) };
}

void relist_end(struct relist *relist, const struct watch *watch)
{
    relist->pending = false;
    relist->version = version_number(watch_position(watch));
}

bool relist_omitted(const struct relist *relist, int64_t received_at, int64_t version, bool listed)
{
    return received_at < relist->requested_at || (!listed && version && version <= relist->version);
}

bool relist_overrules(const struct relist *relist, int64_t received_at)
{
    return relist->pending && received_at < relist->requested_at;
}
