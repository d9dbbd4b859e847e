#include "base/text.h"
#include "managed/model/permissions.h"
#include "managed/plan/pass.h"
#include "preview/preview.h"
#include "rollout/rollout.h"

bool has_open_rollout(const struct managed_pass *pass)
{
    return pass->view->rollout && rollout_is_open(pass->view->rollout);
}

static const char *rollout_message(const json_t *rollout, const char *type)
{
    return json_text_at(status_find_condition(json_at(rollout, "status"), type), "message");
}

void start_rollout(struct managed_pass *pass)
{
    const struct managed_spec *spec = pass->spec;
    const json_t *old = pass->view->rollout;
    json_auto_t *rollout =
        managed_rollout(spec, pass->view->discovery, pass->current, pass->target);
    /* A whole update drops the last run's preview and settings, and keeps the history. */
    json_object_set(json_at(rollout, "metadata"), "resourceVersion",
                    json_at(old, "metadata.resourceVersion"));
    AUTO_FREE char *base = kind_path(&kind_rollout, NULL, old ? spec->rollout_name : NULL);
    AUTO_FREE char *path = format("%s?fieldValidation=Strict", base);
    const struct failure *failure = pass_failure(pass->input, "start the rollout");
    if (failure)
        managed_degrade(pass, "WriteFailed", "cannot start the rollout: %s", failure->message);
    plan_step(pass->plan, "start the rollout", old ? "PUT" : "POST", path, TYPE_JSON,
              json_text(rollout));
}

/* Returns one line about a preview's result. The caller frees it. */
static char *summarise(const json_t *result)
{
    struct buf text = { 0 };
    if (json_at(result, "failure"))
        return format("it failed: %.500s", json_text_at(result, "failure"));
    json_auto_t *groups = result_groups(json_at(result, "resources"));
    for (size_t next = 0; next < json_array_size(groups);) {
        const json_t *largest = json_array_get(groups, next),
                     *verdict = json_at(largest, "verdict");
        const char *example = json_string_value(json_array_get(json_at(largest, "summary"), 0));
        size_t count = 0;
        while (json_equal(json_at(json_array_get(groups, next), "verdict"), verdict))
            count += json_array_size(json_at(json_array_get(groups, next++), "resources"));
        buf_separate(&text, "; ");
        buf_printf(&text, "%zu %s", count,
                   preview_verdict_words[preview_verdict_named(json_string_value(verdict))]);
        if (example)
            buf_printf(&text, " (such as: %.300s)", example);
    }
    if (!text.size)
        buf_add_text(&text, "there is no resource");
    return buf_take(&text);
}

/* What a preview could not judge may be a disruption too. */
static bool may_disrupt(const json_t *result)
{
    static const char *const lists[] = { "resources", "otherChanges" };
    size_t index;
    json_t *item;
    for (size_t i = 0; i < COUNT(lists); i++)
        json_array_foreach (json_at(result, lists[i]), index, item)
            if (preview_verdict_named(json_string_at(item, "verdict")) > VERDICT_CHANGES)
                return true;
    return !result || json_at(result, "failure");
}

static void plan_preview(struct managed_pass *pass)
{
    const json_t *rollout = pass->view->rollout,
                 *result = same(pass->view->previewed, pass->target) ? pass->view->preview : NULL;
    const char *approval = json_text_at(pass->spec->object, "spec.approval");
    bool wanted = !json_is_false(json_at(pass->spec->object, "spec.preview")) &&
                  json_is_true(json_at(rollout, "spec.paused"));
    if (wanted) {
        pass->jobs->preview_record =
            record_from_secret(find_labelled(pass->view->records, VERSION_LABEL, pass->target));
        managed_report(pass, "Upgrading", "Previewing", "previewing %s", pass->target);
        if (!result && pass->jobs->preview_record)
            return;
    }
    result = wanted ? result : NULL;
    AUTO_FREE char *summary = result ? summarise(result) : xstrdup("it was skipped");
    json_t *unchanged = result_unchanged(result);
    if (json_array_size(unchanged) > ROLLOUT_MAX_UNCHANGED)
        json_array_clear(unchanged);
    json_t *patch =
        json_build("{s:{s:{s:o}},s:{s:o}}", "metadata", "annotations", PREVIEW_ANNOTATION,
                   json_printable(summary), "spec", "unchanged", unchanged);
    bool can_go_back = find_labelled(pass->view->records, VERSION_LABEL, pass->current);
    if (can_go_back &&
        (same(approval, "Automatic") || (same(approval, "OnDisruption") && !may_disrupt(result))))
        json_object_set_new(json_at(patch, "spec"), "paused", json_null());
    plan_merge(pass, "record the preview in", &kind_rollout, rollout, patch);
}

static void abort_rollout(struct managed_pass *pass)
{
    const json_t *rollout = pass->view->rollout;
    if (!json_at(rollout, "status.request") &&
        !same(json_string_at(rollout, "status.phase"), "RollingBack"))
        plan_merge(pass, "abort", &kind_rollout, rollout,
                   json_build("{s:{s:s}}", "status", "request", "Abort"));
    managed_report(pass, "Upgrading", "ReturningResources",
                   "the workload no longer runs %s, so its resources return to %s first",
                   json_text_at(rollout, "spec.to"), json_text_at(rollout, "spec.from"));
}

static void follow_rollout(struct managed_pass *pass)
{
    const json_t *rollout = pass->view->rollout;
    const char *name = pass->spec->rollout_name;
    managed_report(pass, "Upgrading", "RollingOut", "%s; see `baton rollout status %s`",
                   rollout_message(rollout, "Progressing"), name);
    if (!annotation_of(rollout, PREVIEW_ANNOTATION)) {
        plan_preview(pass);
    } else if (json_is_true(json_at(rollout, "spec.paused"))) {
        pass->progressing = false;
        managed_report(
            pass, "Upgrading", "AwaitingApproval",
            "the rollout to %s is paused; read `baton rollout status %s`, and approve it with "
            "`baton rollout resume %s`",
            pass->target, name, name);
    }
}

static void check_permissions(struct managed_pass *pass, const char *id)
{
    json_auto_t *record = record_from_secret(find_labelled(pass->view->records, VERSION_LABEL, id));
    pass->jobs->rules_template = json_incref(json_at(record, "template"));
    json_auto_t *lost =
        pass->view->rules ? permissions_lost(json_at(record, "rules"), pass->view->rules) : NULL;
    if (!json_array_size(lost))
        return;
    json_object_set(pass->status, "lostPermissions", lost);
    managed_degrade(
        pass, "PermissionsLost",
        "%s still serves resources, but may no longer %s%s; grant that until the upgrade has ended",
        id, json_string_value(json_array_get(lost, 0)),
        json_array_size(lost) > 1 ? " and more (see status.lostPermissions)" : "");
}

static void report_failure(struct managed_pass *pass)
{
    pass->progressing = false;
    managed_report(
        pass, "Failed", "RolloutFailed",
        "the rollout to %s failed, and %s goes on serving; revert the change in your tool, as with "
        "`helm rollback`, or try again with `baton rollout retry %s`",
        pass->target, pass->current, pass->spec->rollout_name);
}

void report_upgrade_problems(struct managed_pass *pass)
{
    const json_t *rollout = pass->view->rollout;
    const char *old = has_open_rollout(pass) ? json_string_at(rollout, "spec.from") : pass->current;
    if (same(pass->reason, "RolloutFailed"))
        managed_degrade(pass, "RolloutFailed", "%s", rollout_message(rollout, "Degraded"));
    if (!same(old, pass->target))
        check_permissions(pass, old);
}

bool plan_upgrade(struct managed_pass *pass)
{
    const json_t *rollout = pass->view->rollout;
    const char *from = json_string_at(rollout, "spec.from"),
               *to = json_string_at(rollout, "spec.to");
    const char *phase = json_string_at(rollout, "status.phase");
    bool open = has_open_rollout(pass), failed = rollout && !open && !same(phase, "Completed");
    bool needs_rollout = false;
    strings_add(&pass->needed, pass->current);
    if (open) {
        strings_add(&pass->needed, from);
        strings_add(&pass->needed, to);
    }
    pass->progressing = true;
    pass->jobs->forget_preview = true;
    if (open && same(to, pass->target)) {
        follow_rollout(pass);
    } else if (open || (same(phase, "Halted") && !same(to, pass->target))) {
        abort_rollout(pass);
    } else if (same(pass->current, pass->target)) {
        /* A failed rollout is deleted after a revert, so that the same version can be tried again.
         */
        if (failed)
            plan_removal(pass, &kind_rollout, rollout, false);
        pass->progressing = false;
        managed_report(pass, "Ready", "UpToDate", "%s serves the operator's resources",
                       pass->current);
    } else if (failed && same(to, pass->target) && same(from, pass->current)) {
        report_failure(pass);
    } else if (rollout && same(to, pass->target) && same(from, pass->current)) {
        /* Either the Lease's watch is behind, or someone has moved the default owner back by hand.
         */
        managed_report(
            pass, "Upgrading", "AwaitingDefaultOwner",
            "the rollout has completed, but %s is the default owner; if this lasts, delete the "
            "OperatorRollout %s",
            pass->current, pass->spec->rollout_name);
    } else {
        managed_report(pass, "Upgrading", "RollingOut", "starting a rollout to %s", pass->target);
        needs_rollout = true;
    }
    return needs_rollout;
}
