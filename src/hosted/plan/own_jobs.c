/* Runs the Jobs that Baton itself makes in a plane, as opposed to a release's Jobs, and deletes
 * them afterwards. At most one is wanted at a time. */
#include "base/text.h"
#include "hosted/plan/etcd_jobs.h"
#include "hosted/plan/pass.h"
#include "kube/client/client.h"

#define JOB_PREFIX "baton-etcd-"

static bool is_own_job(const struct plane_member *member)
{
    return member->kind == COMPONENT_JOB && !member->applied.text[0] &&
           after_prefix(member->name, JOB_PREFIX);
}

static void create(struct hosted_pass *pass, enum component_kind kind, const json_t *object)
{
    AUTO_FREE char *title = component_title(kind, json_string_at(object, "metadata.name"));
    AUTO_FREE char *name = format("create %s", title),
                   *path = kind_path(component_kinds[kind], pass->namespace, NULL);
    note_step_failure(pass,
                      plan_step(pass->plan, name, "POST", path, TYPE_JSON, json_text(object)));
}

bool ensure_claim(struct hosted_pass *pass, const struct etcd *etcd, const char *name)
{
    const struct plane_member *claim = view_member(pass->view, COMPONENT_CLAIM, name);
    if (claim && !claim->terminating)
        return true;
    const char *shared = json_string_at(pass->input->object, "spec.snapshots.storageClassName");
    json_auto_t *wanted =
        etcd_claim_like_data(etcd, name, same(name, SNAPSHOTS_CLAIM) ? shared : NULL);
    if (!claim)
        create(pass, COMPONENT_CLAIM, wanted);
    note_first(&pass->etcd_wait, "AwaitingClaim", "waiting for the volume claim %s to be %s", name,
               claim ? "deleted, and then created again" : "created");
    return false;
}

bool own_job_is_complete(struct hosted_pass *pass, const char *suffix, json_t *spec)
{
    json_auto_t *owned = spec;
    AUTO_FREE char *name = format(JOB_PREFIX "%s", suffix);
    set_string(&pass->own_job, name);
    const struct plane_member *member = view_member(pass->view, COMPONENT_JOB, name);
    if (member && !member->terminating && member->health.health == HEALTH_HEALTHY)
        return true;
    json_auto_t *job =
        json_build("{s:{s:s,s:{s:s}},s:O}", "metadata", "name", name, "labels", CLUSTER_LABEL,
                   or_empty(namespace_cluster(pass->namespace)), "spec", owned);
    if (!member)
        create(pass, COMPONENT_JOB, job);
    if (member && member->failed && !member->terminating)
        note_first(
            &pass->etcd_wait, json_at(pass->status, "restore") ? RESTORE_FAILED : SNAPSHOT_FAILED,
            "the Job %s/%s has failed, and its pods' logs say why; delete it to run it again",
            pass->namespace, name);
    note_first(&pass->etcd_wait, "AwaitingJob", "waiting for the Job %s/%s", pass->namespace, name);
    return false;
}

void delete_unwanted_own_jobs(struct hosted_pass *pass)
{
    if (pass->jobs->awaited || pass->paused)
        return; /* It is not known yet which Job is wanted. */
    VEC_FOREACH (const struct plane_member *, member, &pass->view->members)
        if (is_own_job(member) && !member->terminating && !same(member->name, pass->own_job))
            note_step_failure(pass, plan_delete(pass->plan, component_kinds[COMPONENT_JOB],
                                                pass->namespace, member->name, member->uid, 0));
}
