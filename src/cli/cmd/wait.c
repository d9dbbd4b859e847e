/* `baton wait`, which works for any kind whose status has the Available condition, targetVersion
 * and observedVersion. */
#include "base/duration.h"
#include "base/text.h"
#include "cli/common/follow.h"
#include "cli/common/installation.h"
#include "cli/common/object.h"
#include "cli/common/session.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"
#include "cli/ui/progress.h"
#include "node/node.h"
#include "runtime/plan.h"

static struct {
    struct kube_options kube;
    int64_t timeout;
} options = { .timeout = 5 * MINUTE };

static const struct flag flags[] = {
    { "timeout", 0, FLAG_DURATION, 0, "DURATION", "Give up after this long; 0 means never" },
    { 0 },
};

struct upgrade_wait {
    bool is_baton_kind;
    char *title;
    struct buf reason, version;
    struct progress progress;
};

static void upgrade_wait_free(struct upgrade_wait *wait)
{
    free(wait->title);
    buf_free(&wait->reason);
    buf_free(&wait->version);
    progress_free(&wait->progress);
}

/* True if the status is of an older generation. Other operators record observedGeneration in the
 * status, in the condition, or nowhere. */
static bool is_stale(const struct upgrade_wait *wait, const json_t *object)
{
    const json_t *available = status_find_condition(json_at(object, "status"), "Available");
    if (json_at(available, "observedGeneration") &&
        json_integer_at(available, "observedGeneration") <
            json_integer_at(object, "metadata.generation"))
        return true;
    return (wait->is_baton_kind || json_at(object, "status.observedGeneration")) &&
           !object_is_observed(object);
}

static bool has_failed(const json_t *object)
{
    const char *phase = json_string_at(object, "status.phase");
    /* Only the phase shows that a NodeRollout has failed. It is also Degraded while a drain is
     * postponed, or while it continues without a failed node. */
    if (same(json_string_at(object, "kind"), kind_node_rollout.kind))
        return object_is_observed(object) && same(phase, "Halted") &&
               !json_array_size(json_at(object, "status.retry"));
    return object_is_observed(object) && condition_is_true(object, "Degraded") &&
           same(condition_text(object, "Progressing", "status"), "False") &&
           !same(phase, "Paused") && !same(phase, "Pending") && !json_at(object, "status.request");
}

static void add_message(struct buf *out, const json_t *object, const char *condition)
{
    if (!is_empty(condition_text(object, condition, "message")))
        buf_printf(out, ": %s", condition_text(object, condition, "message"));
}

/* Appends why the upgrade is not complete. Appends nothing if it is complete. */
static void add_wait_reason(struct buf *out, const struct upgrade_wait *wait, const json_t *object)
{
    const char *target = json_string_at(object, "status.targetVersion");
    const char *observed = json_string_at(object, "status.observedVersion");
    const char *available = condition_text(object, "Available", "status");
    if (is_stale(wait, object)) {
        buf_add_text(out, NOT_OBSERVED);
        return;
    }
    if (wait->is_baton_kind && same(target, "UpToDate") && is_empty(observed))
        buf_add_text(out, "not every node is up to date");
    else if (is_empty(target))
        buf_add_text(out, "status.targetVersion is not set");
    else if (is_empty(observed))
        buf_printf(out, "%s is not yet in place", target);
    else if (!same(target, observed))
        buf_printf(out, "%s is in place, and %s is wanted", observed, target);
    else if (!same(available, "True"))
        buf_printf(out, "Available is %s", available ? available : "not set");
    else
        return;
    bool use_progressing = wait->is_baton_kind || condition_is_true(object, "Progressing");
    add_message(out, object, use_progressing ? "Progressing" : "Available");
}

static int check(const json_t *object, const char *outage, void *arg, struct error *err)
{
    struct upgrade_wait *wait = arg;
    buf_free(&wait->reason);
    add_wait_reason(&wait->reason, wait, object);
    if (!wait->reason.size) {
        buf_add_text(&wait->version, json_string_at(object, "status.observedVersion"));
        return FOLLOW_DONE;
    }
    if (wait->is_baton_kind && has_failed(object))
        return fail(err, "%s has failed (%s): %s", wait->title,
                    or_empty(condition_text(object, "Degraded", "reason")),
                    or_empty(condition_text(object, "Degraded", "message")));
    if (outage)
        buf_printf(&wait->reason, " (this may be out of date: %s)", outage);
    AUTO_BUF struct buf line = { 0 };
    AUTO_FREE char *text = format("waiting for %s: %s", wait->title, wait->reason.data);
    buf_add_printable(&line, text);
    buf_add_char(&line, '\n');
    progress_show_text(&wait->progress, line.data, false);
    return FOLLOW_CONTINUE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_TARGET struct target target = { 0 };
    AUTO_SESSION struct session session = { 0 };
    if (target_parse(&arguments->words, &target, err) < 0)
        return MISUSE;
    if (target.names.count != 1)
        return misuse(err, "name one object with its kind, as KIND/NAME");
    const struct kind *kind = session_open_for(&session, &options.kube, target.resource, err);
    if (!kind)
        return -1;

    const char *name = target.names.items[0];
    AUTO(upgrade_wait_free)
    struct upgrade_wait wait = { .is_baton_kind = same(kind->group, BATON_GROUP),
                                 .title = format("%s/%s", kind->plural, name) };
    struct follow_request request = { kind,  session_namespace(&session, kind, NULL),
                                      name,  options.timeout,
                                      check, &wait };
    progress_init(&wait.progress);
    int result = object_follow(session.kube, &request, err);
    progress_erase(&wait.progress);
    if (result == FOLLOW_CONTINUE)
        return fail(err, "timed out after %s waiting for %s: %s",
                    format_duration(options.timeout).text, wait.title, buf_text(&wait.reason));
    if (result < 0)
        return -1;
    if (wait.is_baton_kind && same(kind->kind, kind_node_rollout.kind))
        print_line("%s is up to date", wait.title);
    else
        print_line("%s is complete at %s", wait.title, buf_text(&wait.version));
    return 0;
}

const struct command command_wait = {
    .name = "wait",
    .summary = "Wait until an upgrade is complete",
    .usage = "RESOURCE/NAME",
    .details =
        "An upgrade is complete when Available is True and status.targetVersion equals a "
        "non-empty\n"
        "status.observedVersion, at the current generation. The kind need not be one of Baton's.",
    .example = "baton wait operatorrollout/pg --timeout 2h",
    .groups = (const struct flag_group[]){ { flags, &options.timeout },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run,
};
