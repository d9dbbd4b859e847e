#include "kube/lease/lease.h"

#include "base/duration.h"
#include "kube/object/meta.h"

void lease_observe(struct lease_observation *observed, struct span lease, int64_t now, int64_t wall)
{
    struct meta meta;
    meta_read(lease, &meta);
    if (meta.version == observed->version)
        return;
    struct span spec = scan_get(lease, "spec");
    char renewed[48];
    int64_t renewed_wall = 0;
    scan_copy(scan_get(spec, "renewTime"), renewed, sizeof renewed);
    parse_time(renewed, &renewed_wall);

    observed->renewed_at = observed->version ? now : now - MAX(wall - renewed_wall, 0);
    observed->unchanged_since = now;
    observed->version = meta.version;
    observed->duration_ms = scan_integer(scan_get(spec, "leaseDurationSeconds"), 0) * SECOND;
    struct span holder = scan_get(spec, "holderIdentity");
    if (!scan_copy(holder, observed->holder, sizeof observed->holder) && scan_is_string(holder))
        strcpy(observed->holder, "(too long to show)");
}

int64_t lease_alive_until(const struct lease_observation *observed)
{
    return observed->holder[0] ? observed->renewed_at + observed->duration_ms : 0;
}

int64_t lease_free_at(const struct lease_observation *observed)
{
    return observed->unchanged_since + (observed->holder[0] ? observed->duration_ms : 0);
}
