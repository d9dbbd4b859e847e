#include "hosted/plan/view.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/duration.h"
#include "base/text.h"
#include "hosted/release/claims.h"
#include "kube/object/expression.h"
#include "kube/object/quantity.h"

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

static void read_job_health(struct span job, struct plane_member *member)
{
    AUTO_FREE char *completed = scan_dup(scan_path(job, "status.completionTime"));
    parse_time(or_empty(completed), &member->completed_at);
    if (expression_holds("Complete", job))
        return;
    AUTO_FREE char *reason = scan_dup(scan_get(object_condition(job, "Failed"), "reason"));
    member->failed = expression_holds("Failed", job);
    member->health.health = HEALTH_UNHEALTHY;
    snprintf(member->health.why, sizeof member->health.why,
             member->failed ? "it has failed (%.100s)" : "it is not complete%.0s",
             or_empty(reason));
}

static void read_workload_health(struct span object, struct plane_member *member)
{
    int64_t wanted = scan_integer(scan_path(object, "spec.replicas"), 1);
    int64_t ready = scan_integer(scan_path(object, "status.readyReplicas"), 0);
    member->health = workload_health(component_kinds[member->kind], object);
    /* A StatefulSet is assumed to need a majority of its replicas, as etcd does. */
    member->serving = ready > (member->kind == COMPONENT_STATEFUL_SET ? wanted / 2 : 0);
}

static void read_claim(struct span claim, struct plane_member *member)
{
    member->bound = scan_equals(scan_path(claim, "status.phase"), "Bound");
    member->requested = quantity_value(scan_path(claim, "spec.resources.requests.storage"));
    member->capacity = quantity_value(scan_path(claim, "status.capacity.storage"));
}

void plane_member_free(void *member)
{
    free(((struct plane_member *)member)->claim_templates);
    free(member);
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
    struct span templates = scan_path(object, "spec.volumeClaimTemplates");
    if (templates.data)
        ret->claim_templates = xstrndup(templates.data, templates.size);
    if (kind == COMPONENT_CLAIM)
        read_claim(object, ret);
    else if (kind == COMPONENT_JOB)
        read_job_health(object, ret);
    else if (kind == COMPONENT_DEPLOYMENT || kind == COMPONENT_STATEFUL_SET)
        read_workload_health(object, ret);
}

const struct plane_member *view_member(const struct hosted_view *view, enum component_kind kind,
                                       const char *name)
{
    VEC_FOREACH (const struct plane_member *, member, &view->members)
        if (member->kind == kind && same(member->name, name))
            return member;
    return NULL;
}

const struct dry_run_result *view_dry_run(const struct hosted_view *view,
                                          const struct dry_run_request *request,
                                          struct hosted_jobs *jobs)
{
    struct dry_run_request *copy = NEW(struct dry_run_request);
    *copy = (struct dry_run_request){ xstrdup(request->key), xstrdup(request->path),
                                      xstrdup(request->body), request->method, request->type };
    vec_push(&jobs->dry_runs, copy);
    const struct dry_run_result *result =
        view->dry_run_results ? map_get(view->dry_run_results, request->key) : NULL;
    jobs->awaited |= !result;
    return result;
}

void hosted_jobs_free(struct hosted_jobs *jobs)
{
    VEC_FOREACH (struct dry_run_request *, request, &jobs->dry_runs) {
        free(request->key);
        free(request->path);
        free(request->body);
    }
    vec_free_all(&jobs->dry_runs);
    free(jobs->running);
    free(jobs->wanted);
    *jobs = (struct hosted_jobs){ 0 };
}
