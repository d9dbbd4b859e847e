#include "sidecar/policy/restart.h"

#include "base/mem.h"

struct restart_plan plan_restart(const struct restart_view *view,
                                 const struct restart_limits *limits, int64_t now)
{
    int64_t allowed_at = view->last_restart_at ? view->last_restart_at + limits->interval : 0;
    if (now < allowed_at)
        return (struct restart_plan){ .wait = RESTART_RATE_LIMITED, .wake_at = allowed_at };
    int64_t busy_until = view->wanted_since + limits->busy_timeout;
    if (view->busy && now < busy_until)
        return (struct restart_plan){ .wait = RESTART_BUSY, .wake_at = busy_until };

    /* Waiting for quiet also lets one restart serve all the moves of a wave. */
    int64_t began = view->quiet_began ? view->quiet_began : now;
    int64_t quiet_at = (view->writes ? now : MAX(view->last_activity_at, view->wanted_since)) +
                       MAX(limits->quiet_period, (int64_t)(view->writes > 0));
    int64_t due = MIN(quiet_at, began + limits->quiet_timeout);
    if (now < due)
        return (struct restart_plan){ RESTART_NOT_QUIET, due, began, false };
    return (struct restart_plan){ .wait = RESTART_NOW, .overdue = view->busy };
}
