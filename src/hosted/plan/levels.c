/* Applies a release's components one level at a time, repairs components that have drifted, and
 * prunes components that the release has dropped. */
#include <limits.h>

#include "base/duration.h"
#include "base/text.h"
#include "hosted/plan/pass.h"
#include "kube/client/client.h"

/* After this many repairs in a row, each within a minute of the last, further repairs are
 * REPAIR_PAUSE apart. */
#define MAX_QUICK_REPAIRS 10
#define REPAIR_PAUSE (30 * SECOND)

/* Keeps the stored sizes in a StatefulSet's volumeClaimTemplates, which are immutable.
 * volumes_grow() expands the claims themselves instead. */
static void keep_template_sizes(json_t *object, const struct plane_member *member)
{
    json_auto_t *stored =
        member && member->claim_templates ? json_parse(span_of(member->claim_templates)) : NULL;
    json_t *template;
    size_t index;
    json_array_foreach (json_at(object, "spec.volumeClaimTemplates"), index, template) {
        json_t *size = json_at(json_array_get(stored, index), "spec.resources.requests.storage");
        if (size)
            json_object_set(json_at(template, "spec.resources.requests"), "storage", size);
    }
}

void target_request(const struct hosted_pass *pass, const struct target_state *target,
                    const char *name, int64_t version, char **ret_path, char **ret_body)
{
    AUTO_FREE char *path =
        kind_path(component_kinds[target->component->kind], pass->namespace, name);
    json_auto_t *object = must(json_parse(span_of(target->body)));
    json_t *metadata = json_at(object, "metadata");
    json_object_set_new(metadata, "name", json_string(name));
    keep_template_sizes(object, view_member(pass->view, target->component->kind, name));
    if (version)
        json_object_set_new(metadata, "resourceVersion", json_sprintf("%lld", (long long)version));
    *ret_path = format("%s?force=true", path);
    *ret_body = json_text(object);
}

static void apply(struct hosted_pass *pass, const struct target_state *target,
                  const struct plane_member *member, const char *title)
{
    AUTO_FREE char *name = format("apply %s", title), *path = NULL;
    char *body;
    target_request(pass, target, target->component->name, member ? member->version : 0, &path,
                   &body);
    note_step_failure(pass, plan_step(pass->plan, name, "PATCH", path, TYPE_APPLY_PATCH, body));
}

static void delete_member(struct hosted_pass *pass, const struct plane_member *member)
{
    note_step_failure(pass, plan_delete(pass->plan, component_kinds[member->kind], pass->namespace,
                                        member->name, member->uid, 0));
}

enum drift { SAME, DRIFTED, UNKNOWN };

/* Detects drift with a dry run of the manifest, because only the API server knows how it defaults,
 * rounds and merges fields. The dry run's result is reused until the object changes. */
static enum drift compare(struct hosted_pass *pass, const struct target_state *target,
                          const struct plane_member *member)
{
    AUTO_FREE char *key = format("compare %s %s", target->stamp.text, member->content.text);
    AUTO_FREE char *path = NULL, *body = NULL;
    target_request(pass, target, member->name, member->version, &path, &body);
    const struct dry_run_result *result = view_dry_run(
        pass->view, &(struct dry_run_request){ key, path, body, "PATCH", TYPE_APPLY_PATCH },
        pass->jobs);
    if (result && result->outcome == DRY_RUN_UNANSWERED)
        note_first(&pass->problem, "CheckFailed", "cannot check %s for drift: %s", member->name,
                   result->message);
    if (!result || result->outcome == DRY_RUN_UNANSWERED)
        return UNKNOWN;
    return same(result->content.text, member->content.text) ? SAME : DRIFTED;
}

/* Applies a drifted component again. Repeated repairs are slowed down, so that Baton does not fight
 * at full speed with another writer of the field, such as an autoscaler. */
static void repair(struct hosted_pass *pass, const struct target_state *target,
                   const struct plane_member *member, const char *title)
{
    const json_t *old = json_at(pass->input->object, "status.repairs");
    int64_t wall = pass->input->wall, last = status_time(old, "time");
    int64_t count = wall - last < MINUTE ? json_integer_at(old, "count") : 0;
    if (count >= MAX_QUICK_REPAIRS)
        note_first(&pass->problem, "DriftRecurs",
                   "something keeps changing %s; its managedFields name the writer. Stop that "
                   "writer, or leave "
                   "the field out of the release",
                   title);
    if (pass->paused || (count >= MAX_QUICK_REPAIRS && wall < last + REPAIR_PAUSE)) {
        plan_wake_at(pass->plan, pass->input, last + REPAIR_PAUSE);
        return;
    }
    apply(pass, target, member, title);
    /* A failing repair is not counted, because the executor already backs off from it. */
    const struct vec *steps = &pass->plan->steps;
    if (pass_failure(pass->input, ((const struct step *)steps->items[steps->count - 1])->name))
        return;
    json_t *repairs = json_build("{s:s,s:I}", "last", title, "count", (json_int_t)count + 1);
    status_set_time(repairs, "time", wall);
    json_object_set_new(pass->status, "repairs", repairs);
}

struct component_progress {
    const char *state, *why;
    bool done;
};

static struct component_progress reconcile_applied(struct hosted_pass *pass,
                                                   const struct target_state *target,
                                                   const struct plane_member *member,
                                                   const char *title)
{
    enum drift drift = compare(pass, target, member);
    if (drift == DRIFTED) {
        repair(pass, target, member, title);
        return (struct component_progress){
            "Updating", "it has drifted from the release, and is being repaired", false
        };
    }
    if (member->failed)
        note_first(&pass->problem, "JobFailed", "%s: %s; delete it in %s to run it again", title,
                   member->health.why, pass->namespace);
    if (member->health.health != HEALTH_HEALTHY)
        return (struct component_progress){ "NotReady", member->health.why, false };
    return (struct component_progress){ "Ready", NULL, drift == SAME };
}

/* Plans the next write for one component. A new or changed manifest waits until the lower levels
 * are ready. A component that was already applied is repaired at once. */
static struct component_progress reconcile_component(struct hosted_pass *pass,
                                                     const struct target_state *target,
                                                     const char *title, bool level_is_open,
                                                     bool rolled_out_before)
{
    const struct plane_member *member =
        view_member(pass->view, target->component->kind, target->component->name);
    if (member && member->terminating)
        return (struct component_progress){ "Updating",
                                            "it is being deleted, and will then be created again",
                                            false };
    /* A claim is never applied again. Only its size can change, and volumes_grow() handles that. */
    if (member && member->kind == COMPONENT_CLAIM)
        return (struct component_progress){ "Ready", NULL, true };
    if (member && same(member->applied.text, target->stamp.text))
        return reconcile_applied(pass, target, member, title);
    if (!level_is_open && (member || !rolled_out_before))
        return (struct component_progress){ "Waiting", NULL, false };
    if (member && member->kind == COMPONENT_JOB)
        delete_member(pass, member);
    else
        apply(pass, target, member, title);
    return (struct component_progress){ "Updating", "it is being applied", false };
}

static bool is_in_release(const struct vec *targets, const struct plane_member *member)
{
    VEC_FOREACH (const struct target_state *, target, targets)
        if (target->component->kind == member->kind && same(target->component->name, member->name))
            return true;
    return false;
}

/* Deletes the components that the running release does not have, except claims. Returns true if
 * none is left. Only objects with STAMP_ANNOTATION are deleted: the label alone does not prove that
 * Baton made an object, because controllers copy labels. */
static bool prune(struct hosted_pass *pass)
{
    bool clean = true;
    VEC_FOREACH (const struct plane_member *, member, &pass->view->members) {
        if (member->kind == COMPONENT_CLAIM || !member->applied.text[0] ||
            is_in_release(pass->view->running.targets, member))
            continue;
        AUTO_FREE char *title = component_title(member->kind, member->name);
        if (!member->terminating)
            delete_member(pass, member);
        note_first(&pass->wait, "Pruning",
                   "waiting for %s to be deleted, because the release has dropped it", title);
        clean = false;
    }
    return clean;
}

bool levels_reconcile(struct hosted_pass *pass, bool rolled_out_before)
{
    json_t *workloads = json_array();
    int open_level = INT_MAX;
    VEC_FOREACH (const struct target_state *, target, pass->view->running.targets) {
        const struct component *component = target->component;
        AUTO_FREE char *title = component_title(component->kind, component->name);
        struct component_progress progress = reconcile_component(
            pass, target, title, component->level <= open_level, rolled_out_before);
        if (!progress.done)
            open_level = MIN(open_level, component->level);
        if (progress.why)
            note_first(&pass->wait, "AwaitingComponent", "waiting for %s at level %02d: %s", title,
                       component->level, progress.why);
        if (component->kind < COMPONENT_STATEFUL_SET)
            continue;
        json_t *entry = json_build("{s:s,s:i,s:s}", "name", title, "level", component->level,
                                   "state", progress.state);
        status_set_text(entry, "message", progress.why);
        json_array_append_new(workloads, entry);
    }
    json_object_set_new(pass->status, "components", workloads);
    bool grown = volumes_grow(pass);
    return open_level == INT_MAX && prune(pass) && grown;
}
