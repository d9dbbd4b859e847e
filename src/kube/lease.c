#include "kube/lease.h"

#include "base/duration.h"
#include "kube/meta.h"

void lease_see(struct lease_sight *sight, struct span lease, int64_t now, int64_t wall)
{
    struct meta meta;
    meta_read(lease, &meta);
    if (meta.version == sight->version)
        return;
    struct span spec = scan_get(lease, "spec");
    char renewed[48];
    int64_t renewed_wall = 0;
    scan_copy(scan_get(spec, "renewTime"), renewed, sizeof renewed);
    parse_time(renewed, &renewed_wall);

    sight->renewed_at = sight->version ? now : now - MAX(wall - renewed_wall, 0);
    sight->unchanged_since = now;
    sight->version = meta.version;
    sight->duration_ms = scan_integer(scan_get(spec, "leaseDurationSeconds"), 0) * SECOND;
    struct span holder = scan_get(spec, "holderIdentity");
    if (!scan_copy(holder, sight->holder, sizeof sight->holder) && scan_is_string(holder))
        strcpy(sight->holder, "(too long to show)");
}

int64_t lease_alive_until(const struct lease_sight *sight)
{
    return sight->holder[0] ? sight->renewed_at + sight->duration_ms : 0;
}

int64_t lease_free_at(const struct lease_sight *sight)
{
    return sight->unchanged_since + (sight->holder[0] ? sight->duration_ms : 0);
}
