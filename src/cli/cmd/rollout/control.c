/* `baton rollout pause`, `resume`, `promote`, `abort` and `retry`. The controller drops a request
 * that does not fit the rollout's phase. So each command checks the phase first, and writes with
 * the resourceVersion that it checked as a precondition. */
#include "base/text.h"
#include "cli/cmd/rollout/rollouts.h"
#include "cli/common/installation.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"

static struct kube_options kube_options;
static const struct flag_group groups[] = { { kube_flags, &kube_options }, { 0 } };

enum { NEEDED, NEEDLESS };

struct verb {
    /* Returns NEEDED, ALREADY_DONE, or fail() if the verb does not fit the rollout's phase. */
    int (*check)(const json_t *object, struct error *err);
    /* The value for status.request. If it is NULL, the verb sets spec.paused to `paused`
     * instead. */
    const char *request;
    bool paused;
    const char *done, *needless;
};

static bool is_paused(const json_t *object)
{
    return json_is_true(json_at(object, "spec.paused"));
}

static bool phase_is(const json_t *object, const char *phase)
{
    return same(rollout_phase(object), phase);
}

static bool is_asked(const json_t *object, const char *request)
{
    return same(json_string_at(object, "status.request"), request);
}

static bool awaits_promotion(const json_t *object)
{
    return phase_is(object, "Paused") &&
           (!same(condition_text(object, "Progressing", "reason"), "Paused") ||
            same(json_string_at(object, "status.stage"), "AwaitingPromotion"));
}

static int check_pause(const json_t *object, struct error *err)
{
    if (rollout_has_ended(object))
        return fail(err, "it has ended as %s, so there is nothing to pause", rollout_phase(object));
    if (phase_is(object, "RollingBack"))
        return fail(err, "it is rolling back, and a rollback cannot be paused");
    return is_paused(object) ? NEEDLESS : NEEDED;
}

static int check_resume(const json_t *object, struct error *err)
{
    if (is_paused(object))
        return NEEDED;
    if (awaits_promotion(object))
        return fail(err, "it waits for a promotion, which resume does not give; go on with "
                         "`baton rollout promote`");
    if (phase_is(object, "Halted") || phase_is(object, "RolledBack"))
        return fail(err, "it has ended as %s; start it again with `baton rollout retry`",
                    rollout_phase(object));
    return NEEDLESS;
}

static int check_promote(const json_t *object, struct error *err)
{
    bool running = phase_is(object, "Progressing") || phase_is(object, "Paused");
    bool soaking = same(json_string_at(object, "status.stage"), "Soaking") &&
                   !same(condition_text(object, "Progressing", "reason"), "AwaitingNewOwner");
    if (!running)
        return fail(err, "it is %s, so there is nothing to promote", rollout_phase(object));
    if (is_paused(object))
        return fail(err, "spec.paused is set, so a promotion would be lost; run "
                         "`baton rollout resume` first");
    if (is_asked(object, "Abort"))
        return fail(err, "it is about to be aborted");
    if (!soaking && !awaits_promotion(object))
        return fail(err, "a promotion ends a soak or a pause, and it is in neither: %s",
                    or_empty(condition_text(object, "Progressing", "message")));
    return is_asked(object, "Promote") ? NEEDLESS : NEEDED;
}

static int check_abort(const json_t *object, struct error *err)
{
    if (phase_is(object, "Completed"))
        return fail(err, "it is Completed; go back with `baton rollout start %s --to %s`",
                    json_string_at(object, "metadata.name"), json_string_at(object, "spec.from"));
    bool going_back = phase_is(object, "RollingBack") || phase_is(object, "RolledBack");
    return is_asked(object, "Abort") || (going_back && !is_asked(object, "Retry")) ? NEEDLESS
                                                                                   : NEEDED;
}

static int check_retry(const json_t *object, struct error *err)
{
    if (!phase_is(object, "RolledBack") && !phase_is(object, "Halted"))
        return fail(err, "it is %s, and only one that is RolledBack or Halted can be retried",
                    rollout_phase(object));
    if (is_asked(object, "Abort"))
        return fail(err, "it is about to be aborted; retry once it is RolledBack");
    return is_asked(object, "Retry") ? NEEDLESS : NEEDED;
}

static const struct kube_reply *write_verb(struct kube *kube, const struct verb *verb,
                                           const char *name, const json_t *object)
{
    AUTO_FREE char *base = kind_path(&kind_rollout, NULL, name);
    AUTO_FREE char *path = format("%s%s", base, verb->request ? "/status" : "");
    json_auto_t *patch = json_build("{s:{s:O?}}", "metadata", "resourceVersion",
                                    json_at(object, "metadata.resourceVersion"));
    if (verb->request)
        json_object_set_new(patch, "status", json_build("{s:s}", "request", verb->request));
    else
        json_object_set_new(
            patch, "spec", json_build("{s:o}", "paused", verb->paused ? json_true() : json_null()));
    return object_send(kube, "PATCH", path, patch, false);
}

static void add_hints(struct kube *kube, const struct verb *verb, const json_t *object)
{
    if (verb->check == check_resume && awaits_promotion(object))
        tell("note", "it still waits for a promotion; go on with `baton rollout promote`");
    if (verb->check == check_retry && is_paused(object))
        tell("note", "spec.paused is set; go on with `baton rollout resume`");
    if (controller_is_absent(kube))
        tell("warning", NO_CONTROLLER);
}

static int run_control(const struct verb *verb, const struct arguments *arguments,
                       struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    const char *name;
    if (baton_kind_parse_name(&baton_kind_rollout, arguments, false, &name, err) < 0)
        return MISUSE;
    if (baton_kind_open(&baton_kind_rollout, &session, &kube_options, err) < 0)
        return -1;
    for (int conflicts = 0;; conflicts++) {
        json_auto_t *object = object_get(session.kube, &kind_rollout, NULL, name, err);
        if (!object)
            return -1;
        int need = verb->check(object, err);
        if (need < 0)
            return fail_in(err, "rollout %s", name);
        if (need == NEEDED) {
            const struct kube_reply *reply = write_verb(session.kube, verb, name, object);
            if (reply->status == 409 && conflicts < MAX_CONFLICTS)
                continue;
            if (!kube_ok(reply))
                return kube_explain(reply, err);
            add_hints(session.kube, verb, object);
        }
        print_line("rollout %s %s", name, need == NEEDED ? verb->done : verb->needless);
        return 0;
    }
}

#define CONTROL_COMMAND(word, text, ...)                                                     \
    static int run_##word(const struct arguments *arguments, struct error *err)              \
    {                                                                                        \
        return run_control(&(struct verb){ check_##word, __VA_ARGS__ }, arguments, err);     \
    }                                                                                        \
    const struct command command_rollout_##word = { .name = "rollout " #word,                \
                                                    .summary = (text),                       \
                                                    .usage = "NAME",                         \
                                                    .example = "baton rollout " #word " pg", \
                                                    .groups = groups,                        \
                                                    .run = run_##word }

CONTROL_COMMAND(pause, "Pause a rollout, so that it starts no new step", .paused = true,
                .done = "paused", .needless = "is paused already");
CONTROL_COMMAND(resume, "Resume a paused rollout", .done = "resumed", .needless = "is not paused");
CONTROL_COMMAND(promote, "End a wave's soak, or its wait for a promotion", .request = "Promote",
                .done = "promoted", .needless = "is being promoted already");
CONTROL_COMMAND(abort, "Return a rollout's resources to the old version", .request = "Abort",
                .done = "aborted", .needless = "has been aborted or rolled back already");
CONTROL_COMMAND(retry, "Restart a rollout that was rolled back or halted", .request = "Retry",
                .done = "restarted", .needless = "is being restarted already");
