#include "managed/plan/pass.h"

#include "base/text.h"

void managed_report(struct managed_pass *pass, const char *phase, const char *reason,
                    const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    char *message = vformat(template, arguments);
    va_end(arguments);
    free(pass->message);
    pass->phase = phase;
    pass->reason = reason;
    pass->message = message;
}

void managed_degrade(struct managed_pass *pass, const char *reason, const char *template, ...)
{
    if (pass->degraded_reason)
        return;
    va_list arguments;
    va_start(arguments, template);
    pass->degraded_message = vformat(template, arguments);
    va_end(arguments);
    pass->degraded_reason = reason;
}

void report_kept(struct managed_pass *pass, const char *id)
{
    json_t *kept = json_ensure_array(pass->status, "keptVersions");
    if (!json_array_has(kept, id))
        json_array_append_new(kept, json_string(id));
}

json_t *find_labelled(const json_t *objects, const char *key, const char *value)
{
    size_t index;
    json_t *object;
    json_array_foreach (objects, index, object)
        if (value && same(label_of(object, key), value))
            return object;
    return NULL;
}

/* Takes over `body`. A step that has failed is reported as the reason for Degraded. */
static void add_step(struct managed_pass *pass, const char *verb, const struct kind *kind,
                     const json_t *object, const char *query, const char *type, json_t *body)
{
    const char *name = json_text_at(object, "metadata.name");
    json_auto_t *owned UNUSED = body;
    AUTO_FREE char *title = format("%s the %s %s", verb, kind->kind, name);
    AUTO_FREE char *base = kind_path(kind, json_string_at(object, "metadata.namespace"), name);
    AUTO_FREE char *path = format("%s%s", base, query);
    const struct failure *failure = pass_failure(pass->input, title);
    if (failure)
        managed_degrade(pass, "WriteFailed", "cannot %s: %s", title, failure->message);
    plan_step(pass->plan, title, type ? "PATCH" : "DELETE", path, type ? type : TYPE_JSON,
              json_text(body));
}

void plan_apply(struct managed_pass *pass, const struct kind *kind, const json_t *object)
{
    add_step(pass, "apply", kind, object, "?force=true", TYPE_APPLY_PATCH,
             json_incref((json_t *)object));
}

void plan_merge(struct managed_pass *pass, const char *verb, const struct kind *kind,
                const json_t *object, json_t *patch)
{
    json_object_set(json_ensure_object(patch, "metadata"), "resourceVersion",
                    json_at(object, "metadata.resourceVersion"));
    add_step(pass, verb, kind, object,
             json_at(patch, "status") ? "/status" : "?fieldValidation=Strict", TYPE_MERGE_PATCH,
             patch);
}

void plan_pod_condition(struct managed_pass *pass, const json_t *pod, json_t *condition)
{
    add_step(pass, "set the readiness gate of", &kind_pod, pod, "/status",
             "application/strategic-merge-patch+json",
             json_build("{s:{s:[o]}}", "status", "conditions", condition));
}

void plan_removal(struct managed_pass *pass, const struct kind *kind, const json_t *object,
                  bool orphan)
{
    /* A pod's status changes all the time, and its UID is enough. */
    const json_t *version = kind == &kind_pod ? NULL : json_at(object, "metadata.resourceVersion");
    if (!is_terminating(object))
        add_step(pass, "delete", kind, object, "", NULL,
                 json_build("{s:s,s:{s:O*,s:O*}}", "propagationPolicy",
                            orphan ? "Orphan" : "Background", "preconditions", "uid",
                            json_at(object, "metadata.uid"), "resourceVersion", version));
}
