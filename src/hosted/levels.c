#include <limits.h>

#include "base/duration.h"
#include "base/text.h"
#include "hosted/survey.h"
#include "kube/client.h"

#define FREE_REPAIRS 10 /* in a row, each within a minute of the last */
#define REPAIR_PAUSE (30 * SECOND)

void target_request(const struct survey *survey, const struct target_state *target,
                    const char *name, int64_t version, char **ret_path, char **ret_body)
{
    AUTO_FREE char *path =
        kind_path(component_kinds[target->component->kind], survey->namespace, name);
    json_auto_t *object = must(json_parse(span_of(target->body)));
    json_t *metadata = json_at(object, "metadata");
    json_object_set_new(metadata, "name", json_string(name));
    if (version)
        json_object_set_new(metadata, "resourceVersion", json_sprintf("%lld", (long long)version));
    *ret_path = format("%s?force=true", path);
    *ret_body = json_text(object);
}

static void apply(struct survey *survey, const struct target_state *target,
                  const struct plane_member *member, const char *title)
{
    AUTO_FREE char *name = format("apply %s", title), *path = NULL;
    char *body;
    target_request(survey, target, target->component->name, member ? member->version : 0, &path,
                   &body);
    survey_step(survey, plan_step(survey->plan, name, "PATCH", path, TYPE_APPLY_PATCH, body));
}

static void delete_member(struct survey *survey, const struct plane_member *member)
{
    survey_step(survey, plan_delete(survey->plan, component_kinds[member->kind], survey->namespace,
                                    member->name, member->uid, 0));
}

enum likeness { SAME, DRIFTED, UNKNOWN };

/* Only the server knows how it defaults, rounds and merges a manifest. The verdict is kept while
 * the object stays as it is. */
static enum likeness compare(struct survey *survey, const struct target_state *target,
                             const struct plane_member *member)
{
    AUTO_FREE char *key = format("compare %s %s", target->stamp.text, member->content.text);
    AUTO_FREE char *path = NULL, *body = NULL;
    target_request(survey, target, member->name, member->version, &path, &body);
    const struct verdict *verdict = view_trial(
        survey->view, &(struct trial){ key, path, body, "PATCH", TYPE_APPLY_PATCH }, survey->jobs);
    if (verdict && verdict->outcome == TRIAL_UNANSWERED)
        survey_note(&survey->trouble, "CheckFailed", "cannot check %s for drift: %s", member->name,
                    verdict->message);
    if (!verdict || verdict->outcome == TRIAL_UNANSWERED)
        return UNKNOWN;
    return same(verdict->content.text, member->content.text) ? SAME : DRIFTED;
}

/* Whoever else keeps a field, as an autoscaler does, is not fought at full speed. */
static void repair(struct survey *survey, const struct target_state *target,
                   const struct plane_member *member, const char *title)
{
    const json_t *old = json_at(survey->pass->object, "status.repairs");
    int64_t wall = survey->pass->wall, last = status_time(old, "time");
    int64_t count = wall - last < MINUTE ? json_integer_at(old, "count") : 0;
    if (count >= FREE_REPAIRS)
        survey_note(&survey->trouble, "DriftRecurs",
                    "something keeps changing %s; its managedFields say what. Stop that, or leave "
                    "the field out of the release",
                    title);
    if (survey->paused || (count >= FREE_REPAIRS && wall < last + REPAIR_PAUSE)) {
        plan_wake_at(survey->plan, survey->pass, last + REPAIR_PAUSE);
        return;
    }
    apply(survey, target, member, title);
    /* One that fails has the executor's back-off. */
    const struct vec *steps = &survey->plan->steps;
    if (pass_failure(survey->pass, ((const struct step *)steps->items[steps->count - 1])->name))
        return;
    json_t *repairs = json_build("{s:s,s:I}", "last", title, "count", (json_int_t)count + 1);
    status_set_time(repairs, "time", wall);
    json_object_set_new(survey->status, "repairs", repairs);
}

struct standing {
    const char *state, *why;
    bool done;
};

static struct standing follow_applied(struct survey *survey, const struct target_state *target,
                                      const struct plane_member *member, const char *title)
{
    enum likeness likeness = compare(survey, target, member);
    if (likeness == DRIFTED) {
        repair(survey, target, member, title);
        return (struct standing){ "Updating", "it was changed, and is being put back", false };
    }
    if (member->failed)
        survey_note(&survey->trouble, "JobFailed", "%s: %s; delete it in %s to run it again", title,
                    member->health.why, survey->namespace);
    if (member->health.health != HEALTH_WELL)
        return (struct standing){ "NotReady", member->health.why, false };
    return (struct standing){ "Ready", NULL, likeness == SAME };
}

/* What is new waits for its turn. What had been applied is repaired at once. */
static struct standing follow(struct survey *survey, const struct target_state *target,
                              const char *title, bool its_turn, bool rolled_out_before)
{
    const struct plane_member *member =
        view_member(survey->view, target->component->kind, target->component->name);
    if (member && member->terminating)
        return (struct standing){ "Updating", "it is being deleted, and is then made anew", false };
    /* It may have been enlarged since, and cannot shrink. */
    if (member && member->kind == COMPONENT_CLAIM)
        return (struct standing){ "Ready", NULL, true };
    if (member && same(member->applied.text, target->stamp.text))
        return follow_applied(survey, target, member, title);
    if (!its_turn && (member || !rolled_out_before))
        return (struct standing){ "Waiting", NULL, false };
    if (member && member->kind == COMPONENT_JOB)
        delete_member(survey, member);
    else
        apply(survey, target, member, title);
    return (struct standing){ "Updating", "it is being applied", false };
}

static bool is_released(const struct vec *targets, const struct plane_member *member)
{
    VEC_FOREACH (const struct target_state *, target, targets)
        if (target->component->kind == member->kind && same(target->component->name, member->name))
            return true;
    return false;
}

/* A label alone is no proof that Baton made an object: controllers copy labels. */
static bool prune(struct survey *survey)
{
    bool clean = true;
    VEC_FOREACH (const struct plane_member *, member, &survey->view->members) {
        if (member->kind == COMPONENT_CLAIM || !member->applied.text[0] ||
            is_released(survey->view->running.targets, member))
            continue;
        AUTO_FREE char *title = component_title(member->kind, member->name);
        if (!member->terminating)
            delete_member(survey, member);
        survey_note(&survey->wait, "Pruning", "waiting for %s to go, which the release dropped",
                    title);
        clean = false;
    }
    return clean;
}

bool levels_follow(struct survey *survey, bool rolled_out_before)
{
    json_t *workloads = json_array();
    int open_level = INT_MAX;
    VEC_FOREACH (const struct target_state *, target, survey->view->running.targets) {
        const struct component *component = target->component;
        AUTO_FREE char *title = component_title(component->kind, component->name);
        struct standing standing =
            follow(survey, target, title, component->level <= open_level, rolled_out_before);
        if (!standing.done)
            open_level = MIN(open_level, component->level);
        if (standing.why)
            survey_note(&survey->wait, "AwaitingComponent", "waiting for %s at level %02d: %s",
                        title, component->level, standing.why);
        if (component->kind < COMPONENT_STATEFUL_SET)
            continue;
        json_t *entry = json_build("{s:s,s:i,s:s}", "name", title, "level", component->level,
                                   "state", standing.state);
        status_set_text(entry, "message", standing.why);
        json_array_append_new(workloads, entry);
    }
    json_object_set_new(survey->status, "components", workloads);
    return open_level == INT_MAX && prune(survey);
}
