/* Joins the tracker, the plan and the webhook to the controller. */
#include "managed/controller/tracker.h"
#include "managed/managed.h"
#include "managed/plan/plan.h"
#include "managed/webhook/webhook.h"

static void plan(struct task *task, const struct pass *pass, struct plan *ret)
{
    struct managed_tracker **tracker = (struct managed_tracker **)task_state(task);
    if (*tracker && !managed_tracker_fits(*tracker, pass->object))
        managed_tracker_free(take(tracker));
    if (!*tracker)
        *tracker = managed_tracker_new(task, pass->object);

    AUTO(managed_spec_free) struct managed_spec spec = { 0 };
    AUTO(managed_view_free) struct managed_view view = { 0 };
    struct managed_jobs jobs = { 0 };
    struct error err;
    bool valid = managed_spec_read(&spec, pass->object, &err) == 0;
    managed_tracker_view(*tracker, &view);
    plan_managed(pass, &spec, valid ? NULL : err.message, &view, ret, &jobs);
    managed_tracker_run(*tracker, &jobs);
}

static void forget(void *tracker)
{
    managed_tracker_free(tracker);
}

const struct part part_operator = { "operator", &kind_managed_operator, plan,
                                    forget,     webhook_start,          webhook_stop };
