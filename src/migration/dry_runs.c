#include "migration/dry_runs.h"

#include "base/text.h"
#include "kube/client/server_message.h"

void dry_runs_add(json_t *holder, const struct step *step)
{
    /* A DELETE is sent without its body. With one, the API server takes the options from the body
     * and ignores dryRun in the query. */
    json_t *body = same(step->method, "DELETE") ? NULL : json_parse(span_of(step->body));
    /* Drop the precondition, because a conflict would end the request before admission runs. */
    json_object_del(json_object_get(body, "metadata"), "resourceVersion");
    json_array_append_new(json_ensure_array(holder, "dryRuns"),
                          json_build("{s:o,s:s,s:s,s:o*}", "name", json_printable(step->name),
                                     "method", step->method, "path", step->path, "body", body));
}

static const struct kube_reply *send_dry_run(struct kube *kube, const json_t *dry_run)
{
    const json_t *patch = json_object_get(dry_run, "body");
    AUTO_FREE char *body = patch ? json_text(patch) : NULL;
    AUTO_BUF struct buf path = { 0 };
    buf_add_text(&path, json_text_at(dry_run, "path"));
    buf_add_query(&path, "dryRun", "All");
    buf_add_query(&path, "fieldManager", patch ? "baton" : NULL);
    struct kube_request request = { json_text_at(dry_run, "method"), buf_text(&path),
                                    .content_type = patch ? TYPE_MERGE_PATCH : NULL,
                                    .body = span_of(body) };
    return kube_wait(kube, &request);
}

/* Returns why the API server would refuse the write, or NULL. The caller frees the text. */
static char *try_one(struct kube *kube, const json_t *dry_run, json_t *outages, json_t *warnings)
{
    /* A step's name is a verb, a kind and the object. */
    const char *name = json_text_at(dry_run, "name"), *last_space = strrchr(name, ' ');
    AUTO_FREE char *action = xstrndup(name, last_space ? (size_t)(last_space - name) : 0);
    const char *outage = json_string_value(json_object_get(outages, action));
    if (outage)
        return format("cannot %s, most likely: %s", name, outage);

    const struct kube_reply *reply = send_dry_run(kube, dry_run);
    struct error err;
    if (kube_ok(reply) || reply->status == 404)
        return NULL;
    kube_explain(reply, &err);
    if (reply->status == 403 && server_says_rbac_denied(span_of(err.message))) {
        AUTO_FREE char *warning =
            format("your RBAC permissions do not let the plan try to %s", action);
        if (!json_array_has(warnings, warning))
            json_array_append_new(warnings, json_printable(warning));
        return NULL;
    }
    if (server_says_webhook_failed(span_of(err.message)))
        json_object_set_new(outages, action, json_printable(err.message));
    return format("cannot %s: %s", name, err.message);
}

void dry_runs_send(struct kube *kube, json_t *holder, const char *object, json_t *outages,
                   json_t *warnings)
{
    json_t *dry_run;
    size_t index;
    json_array_foreach (json_object_get(holder, "dryRuns"), index, dry_run) {
        AUTO_FREE char *refusal = try_one(kube, dry_run, outages, warnings);
        if (refusal)
            json_array_append_new(json_object_get(holder, "obstacles"),
                                  json_build("{s:o,s:s,s:o}", "object", json_printable(object),
                                             "reason", "WriteRefused", "message",
                                             json_printable(refusal)));
    }
    json_object_del(holder, "dryRuns");
}
