/* Joins the tracker and the plan to the controller. */
#include "rollout/rollout.h"

#include "rollout/plan.h"
#include "rollout/tracker.h"

const struct kind kind_rollout = { "baton.dev", "v1alpha1", "operatorrollouts", "OperatorRollout",
                                   false };

static const char *find_ahead(const struct task *task, const json_t *object)
{
    const char *ahead = NULL;
    json_auto_t *first = json_incref((json_t *)object);
    MAP_FOREACH (const struct cached *, sibling, cache_entries(task_siblings(task))) {
        /* Compare the operator's name without parsing: parsing every rollout in every pass would
         * take longer than the rest of the pass. */
        if (!scan_equals(scan_path(span_of(sibling->data), "spec.operator.name"),
                         json_text_at(object, "spec.operator.name")))
            continue;
        json_auto_t *other = json_parse(span_of(sibling->data));
        if (rollout_goes_after(first, other)) {
            json_decref(first);
            first = take(&other);
            ahead = sibling->name;
        }
    }
    return ahead;
}

static void plan(struct task *task, const struct pass *pass, struct plan *ret)
{
    struct cache_observer observer = task_observer(task);
    struct rollout_tracker **tracker = (struct rollout_tracker **)task_state(task);
    bool open = rollout_is_open(pass->object);
    const char *ahead = open ? find_ahead(task, pass->object) : NULL;
    bool its_turn = open && !ahead;
    if (*tracker && (!its_turn || !rollout_tracker_fits(*tracker, pass->object)))
        rollout_tracker_free(take(tracker));
    if (its_turn && !*tracker)
        *tracker =
            rollout_tracker_new(task_kube(task), task_discovery(task), pass->object, &observer);

    AUTO(rollout_spec_free) struct rollout_spec spec = { 0 };
    rollout_spec_read(&spec, pass->object);
    plan_rollout(pass, &spec,
                 its_turn ? rollout_tracker_view(*tracker, &spec, pass->object, pass->wall) : NULL,
                 ahead, ret);
}

static void forget(void *tracker)
{
    rollout_tracker_free(tracker);
}

const struct part part_rollout = { "rollout", &kind_rollout, plan, .forget = forget };
