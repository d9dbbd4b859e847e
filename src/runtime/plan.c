#include "runtime/plan.h"

#include "base/duration.h"
#include "base/text.h"
#include "kube/client/client.h"
#include "kube/object/meta.h"

struct step *plan_step(struct plan *plan, const char *name, const char *method, const char *path,
                       const char *type, char *body)
{
    struct step *step = NEW(struct step);
    *step = (struct step){ xstrdup(name), method, type, xstrdup(path), .body = body };
    vec_push(&plan->steps, step);
    return step;
}

struct step *plan_patch(struct plan *plan, const char *name, const struct kind *kind,
                        const char *namespace, const char *object, char *patch)
{
    AUTO_FREE char *path = kind_path(kind, namespace, object);
    return plan_step(plan, name, "PATCH", path, TYPE_MERGE_PATCH, patch);
}

void plan_wake_at(struct plan *plan, const struct pass *pass, int64_t wall)
{
    if (wall > pass->wall)
        plan->wake_at = earlier(plan->wake_at, pass->now + (wall - pass->wall));
}

static struct step *add_delete(struct plan *plan, const struct kind *kind, const char *namespace,
                               const char *object, const char *uid, int64_t version,
                               const char *propagation)
{
    AUTO_FREE char *path = kind_path(kind, namespace, object), *plural = kind_name(kind);
    AUTO_FREE char *key = object_key(namespace, object),
                   *name = format("delete %s %s", plural, key);
    json_auto_t *options = json_build("{s:s,s:{s:s,s:o*}}", "propagationPolicy", propagation,
                                      "preconditions", "uid", uid, "resourceVersion",
                                      version ? json_sprintf("%lld", (long long)version) : NULL);
    return plan_step(plan, name, "DELETE", path, TYPE_JSON, json_text(options));
}

struct step *plan_delete(struct plan *plan, const struct kind *kind, const char *namespace,
                         const char *object, const char *uid, int64_t version)
{
    return add_delete(plan, kind, namespace, object, uid, version, "Background");
}

struct step *plan_delete_in_foreground(struct plan *plan, const struct kind *kind,
                                       const char *namespace, const char *object, const char *uid)
{
    return add_delete(plan, kind, namespace, object, uid, 0, "Foreground");
}

void plan_drop_step(struct plan *plan, struct step *step)
{
    vec_remove(&plan->steps, step);
    free(step->name);
    free(step->path);
    free(step->body);
    free(step);
}

void plan_drop_steps(struct plan *plan)
{
    while (plan->steps.count)
        plan_drop_step(plan, plan->steps.items[0]);
    vec_free(&plan->steps);
}

void plan_free(struct plan *plan)
{
    plan_drop_steps(plan);
    json_decref(plan->status);
    *plan = (struct plan){ 0 };
}

const struct failure *pass_failure(const struct pass *pass, const char *step_name)
{
    return pass->failures ? map_get(pass->failures, step_name) : NULL;
}

bool object_is_older(const json_t *object, const json_t *other)
{
    static const char *const paths[] = { "metadata.creationTimestamp", "metadata.name" };
    int order = 0;
    for (size_t i = 0; !order && i < COUNT(paths); i++)
        order = strcmp(json_text_at(object, paths[i]), json_text_at(other, paths[i]));
    return order < 0;
}

json_t *status_begin(const struct pass *pass)
{
    json_t *old = json_object_get(pass->object, "status");
    json_t *status = must(json_is_object(old) ? json_deep_copy(old) : json_object());
    json_object_set(status, "observedGeneration", json_at(pass->object, "metadata.generation"));
    status_set_text(status, "operatorVersion", BATON_VERSION);
    return status;
}

char *status_replacement(const json_t *object, json_t *status)
{
    json_auto_t *patch = json_build("[{s:s,s:s,s:O},{s:s,s:s,s:O}]", "op", "add", "path",
                                    "/metadata/resourceVersion", "value",
                                    json_at(object, "metadata.resourceVersion"), "op", "add",
                                    "path", "/status", "value", status);
    return json_text(patch);
}

json_t *status_find_condition(const json_t *status, const char *type)
{
    json_t *condition;
    size_t index;
    json_array_foreach (json_object_get(status, "conditions"), index, condition)
        if (same(json_string_at(condition, "type"), type))
            return condition;
    return NULL;
}

void status_condition(json_t *status, const struct pass *pass, const char *type, bool truth,
                      const char *reason, const char *message)
{
    json_t *condition = status_find_condition(status, type);
    if (!condition) {
        condition = json_build("{s:s}", "type", type);
        json_array_append_new(json_ensure_array(status, "conditions"), condition);
    }
    const char *word = truth ? "True" : "False";
    if (!same(json_string_at(condition, "status"), word))
        status_set_text(condition, "lastTransitionTime", format_time(pass->wall).text);
    status_set_text(condition, "status", word);
    status_set_text(condition, "reason", reason);
    json_object_set_new(condition, "message", json_printable(message));
    json_object_set(condition, "observedGeneration", json_at(pass->object, "metadata.generation"));
}

void status_set_text(json_t *holder, const char *name, const char *text)
{
    if (is_empty(text))
        json_object_del(holder, name);
    else
        json_object_set_new(holder, name, json_printable(text));
}

void status_set_time(json_t *holder, const char *name, int64_t wall)
{
    status_set_text(holder, name, wall ? format_micro_time(wall).text : NULL);
}

int64_t status_time(const json_t *holder, const char *name)
{
    int64_t wall;
    return parse_time(json_string_at(holder, name), &wall) ? wall : 0;
}
