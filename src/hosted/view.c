#include "hosted/view.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "kube/probe.h"

struct stamp stamp_of(uint64_t hash)
{
    struct stamp stamp;
    snprintf(stamp.text, sizeof stamp.text, "%016" PRIx64, hash);
    return stamp;
}

struct stamp content_stamp(struct span object)
{
    static const char *const paths[] = {
        "metadata.labels", "metadata.annotations", "spec", "data", "binaryData", "immutable"
    };
    uint64_t hash = hash_text("");
    for (size_t i = 0; i < COUNT(paths); i++)
        hash = hash_more(hash_more(hash, span_of(paths[i])), scan_path(object, paths[i]));
    return stamp_of(hash);
}

static void judge_job(struct span job, struct plane_member *member)
{
    if (probe_holds("Complete", job))
        return;
    AUTO_FREE char *reason = scan_dup(scan_get(object_condition(job, "Failed"), "reason"));
    member->failed = probe_holds("Failed", job);
    member->health.health = HEALTH_SICK;
    snprintf(member->health.why, sizeof member->health.why,
             member->failed ? "it has failed (%.100s)" : "it is not complete%.0s",
             or_empty(reason));
}

static void judge_workload(struct span object, struct plane_member *member)
{
    int64_t wanted = scan_integer(scan_path(object, "spec.replicas"), 1);
    int64_t ready = scan_integer(scan_path(object, "status.readyReplicas"), 0);
    member->health = workload_health(component_kinds[member->kind], object);
    /* What keeps state, as etcd does, is taken to need a quorum. */
    member->serving = ready > (member->kind == COMPONENT_STATEFUL_SET ? wanted / 2 : 0);
}

void plane_member_read(enum component_kind kind, struct span object, struct plane_member *ret)
{
    struct meta meta;
    meta_read(object, &meta);
    *ret = (struct plane_member){ .kind = kind,
                                  .version = meta.version,
                                  .content = content_stamp(object),
                                  .terminating = meta.terminating };
    text_copy(ret->name, sizeof ret->name, meta.name);
    text_copy(ret->uid, sizeof ret->uid, meta.uid);
    scan_copy(scan_get(meta.annotations, STAMP_ANNOTATION), ret->applied.text,
              sizeof ret->applied.text);
    if (kind == COMPONENT_JOB)
        judge_job(object, ret);
    else if (kind == COMPONENT_DEPLOYMENT || kind == COMPONENT_STATEFUL_SET)
        judge_workload(object, ret);
}

const struct plane_member *view_member(const struct hosted_view *view, enum component_kind kind,
                                       const char *name)
{
    VEC_FOREACH (const struct plane_member *, member, &view->members)
        if (member->kind == kind && same(member->name, name))
            return member;
    return NULL;
}

const struct verdict *view_trial(const struct hosted_view *view, const struct trial *trial,
                                 struct hosted_jobs *jobs)
{
    struct trial *copy = NEW(struct trial);
    *copy = (struct trial){ xstrdup(trial->key), xstrdup(trial->path), xstrdup(trial->body),
                            trial->method, trial->type };
    vec_push(&jobs->trials, copy);
    const struct verdict *verdict = view->verdicts ? map_get(view->verdicts, trial->key) : NULL;
    jobs->awaited |= !verdict;
    return verdict;
}

void hosted_jobs_free(struct hosted_jobs *jobs)
{
    VEC_FOREACH (struct trial *, trial, &jobs->trials) {
        free(trial->key);
        free(trial->path);
        free(trial->body);
    }
    vec_free_all(&jobs->trials);
    free(jobs->running);
    free(jobs->wanted);
    *jobs = (struct hosted_jobs){ 0 };
}
