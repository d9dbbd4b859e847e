#include "base/duration.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/follow.h"
#include "cli/installation.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/session.h"
#include "node/node.h"
#include "runtime/plan.h"

static struct {
    struct kube_options kube;
    int64_t timeout;
} options = { .timeout = 5 * MINUTE };

static const struct flag flags[] = {
    { "timeout", 0, FLAG_DURATION, 0, "DURATION", "When to give up; 0 is never" },
    { 0 },
};

struct waiting {
    bool ours;
    char *title;
    struct buf lack, version;
    struct progress progress;
};

static void waiting_free(struct waiting *waiting)
{
    free(waiting->title);
    buf_free(&waiting->lack);
    buf_free(&waiting->version);
    progress_free(&waiting->progress);
}

static bool is_true(const json_t *object, const char *condition)
{
    return same(condition_text(object, condition, "status"), "True");
}

/* Other operators record the generation in the status, in the condition, or nowhere. */
static bool is_stale(const struct waiting *waiting, const json_t *object)
{
    const json_t *available = status_find_condition(json_at(object, "status"), "Available");
    if (json_at(available, "observedGeneration") &&
        json_integer_at(available, "observedGeneration") <
            json_integer_at(object, "metadata.generation"))
        return true;
    return (waiting->ours || json_at(object, "status.observedGeneration")) &&
           !object_is_observed(object);
}

static bool has_failed(const json_t *object)
{
    const char *phase = json_string_at(object, "status.phase");
    /* It is also Degraded while a drain is only put off, or while it goes on without a node. */
    if (same(json_string_at(object, "kind"), kind_node_rollout.kind))
        return object_is_observed(object) && same(phase, "Halted") &&
               !json_array_size(json_at(object, "status.retry"));
    return object_is_observed(object) && is_true(object, "Degraded") &&
           same(condition_text(object, "Progressing", "status"), "False") &&
           !same(phase, "Paused") && !same(phase, "Pending") && !json_at(object, "status.request");
}

static void add_message(struct buf *out, const json_t *object, const char *condition)
{
    if (!is_empty(condition_text(object, condition, "message")))
        buf_printf(out, ": %s", condition_text(object, condition, "message"));
}

/* Adds nothing if the upgrade is complete. */
static void add_lack(struct buf *out, const struct waiting *waiting, const json_t *object)
{
    const char *target = json_string_at(object, "status.targetVersion");
    const char *observed = json_string_at(object, "status.observedVersion");
    const char *available = condition_text(object, "Available", "status");
    if (is_stale(waiting, object)) {
        buf_add_text(out, NOT_OBSERVED);
        return;
    }
    if (waiting->ours && same(target, "UpToDate") && is_empty(observed))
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
    bool progress_tells = waiting->ours || is_true(object, "Progressing");
    add_message(out, object, progress_tells ? "Progressing" : "Available");
}

static int look(const json_t *object, const char *outage, void *arg, struct error *err)
{
    struct waiting *waiting = arg;
    buf_free(&waiting->lack);
    add_lack(&waiting->lack, waiting, object);
    if (!waiting->lack.size) {
        buf_add_text(&waiting->version, json_string_at(object, "status.observedVersion"));
        return FOLLOW_DONE;
    }
    if (waiting->ours && has_failed(object))
        return fail(err, "%s has failed (%s): %s", waiting->title,
                    or_empty(condition_text(object, "Degraded", "reason")),
                    or_empty(condition_text(object, "Degraded", "message")));
    if (outage)
        buf_printf(&waiting->lack, " (this may be out of date: %s)", outage);
    AUTO_BUF struct buf line = { 0 };
    AUTO_FREE char *text = format("waiting for %s: %s", waiting->title, waiting->lack.data);
    buf_add_printable(&line, text);
    buf_add_char(&line, '\n');
    progress_show_text(&waiting->progress, line.data, false);
    return FOLLOW_ON;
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
    AUTO(waiting_free)
    struct waiting waiting = { .ours = same(kind->group, BATON_GROUP),
                               .title = format("%s/%s", kind->plural, name) };
    struct following following = { kind, session_namespace(&session, kind, NULL),
                                   name, options.timeout,
                                   look, &waiting };
    progress_init(&waiting.progress);
    int result = object_follow(session.kube, &following, err);
    progress_erase(&waiting.progress);
    if (result == FOLLOW_ON)
        return fail(err, "timed out after %s waiting for %s: %s",
                    format_duration(options.timeout).text, waiting.title, buf_text(&waiting.lack));
    if (result < 0)
        return -1;
    if (waiting.ours && same(kind->kind, kind_node_rollout.kind))
        print_line("%s is up to date", waiting.title);
    else
        print_line("%s is complete at %s", waiting.title, buf_text(&waiting.version));
    return 0;
}

const struct command command_wait = {
    .name = "wait",
    .summary = "Wait until an upgrade is complete",
    .usage = "RESOURCE/NAME",
    .details = "That is when Available is True and status.targetVersion equals a non-empty\n"
               "status.observedVersion, at the current generation. The kind need not be Baton's.",
    .example = "baton wait operatorrollout/pg --timeout 2h",
    .groups = (const struct flag_group[]){ { flags, &options.timeout },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run,
};
