#include "managed/webhook/admission.h"

#include "base/clock.h"
#include "base/encode.h"
#include "base/log.h"
#include "base/text.h"
#include "managed/model/version.h"
#include "managed/webhook/registration.h"

#define MAX_CANDIDATES 200
#define MAX_VALUES 50000

struct admission {
    struct admissions *all;
    struct http_request *request;
    struct kube_call *call;
    struct discovery_wait *discovering;
    bool rediscovered;
    json_t *review, *managed, *template, *record;
    struct managed_spec spec;
    struct vec names; /* the config_candidates() */
    size_t next_name;
    char *revision;     /* of the pod's ReplicaSet, or NULL */
    json_t *candidates; /* those of them that exist */
};

static void admission_free(struct admission *admission)
{
    vec_remove(&admission->all->running, admission);
    kube_cancel(admission->call);
    discovery_cancel(admission->discovering);
    managed_spec_free(&admission->spec);
    vec_free_all(&admission->names);
    json_decref(admission->review);
    json_decref(admission->managed);
    json_decref(admission->template);
    json_decref(admission->record);
    json_decref(admission->candidates);
    free(admission->revision);
    free(admission);
}

/* Takes over `response`, and frees the admission. */
static void respond(struct admission *admission, json_t *response)
{
    json_object_set_new(response, "uid",
                        json_string(json_text_at(admission->review, "request.uid")));
    json_auto_t *review = json_build("{s:s,s:s,s:o}", "apiVersion", "admission.k8s.io/v1", "kind",
                                     "AdmissionReview", "response", response);
    AUTO_FREE char *text = json_text(review);
    http_reply_as(admission->request, 200, TYPE_JSON, span_of(text));
    admission_free(admission);
}

static void allow(struct admission *admission)
{
    respond(admission, json_build("{s:b}", "allowed", true));
}

/* A sidecar deletes its own pod to restart the operator. */
static bool is_deletion(const json_t *review)
{
    return same(json_string_at(review, "request.operation"), "DELETE");
}

static void refuse(struct admission *admission, const struct error *err)
{
    AUTO_FREE char *message =
        format("Baton cannot add its sidecar%s: %s",
               is_deletion(admission->review) ? " to a replacement of this pod" : "", err->message);
    log_warning("%s", message);
    respond(admission, json_build("{s:b,s:{s:o}}", "allowed", false, "status", "message",
                                  json_printable(message)));
}

static void refuse_for_reply(struct admission *admission, const struct kube_reply *reply)
{
    struct error err;
    kube_explain(reply, &err);
    refuse(admission, &err);
}

static void get(struct admission *admission, const struct kind *kind, const char *namespace,
                const char *name, void (*done)(const struct kube_reply *reply, void *arg))
{
    AUTO_FREE char *path = kind_path(kind, namespace, name);
    struct kube_request request = { .path = path, .timeout_ms = WEBHOOK_TIMEOUT };
    admission->call = kube_fetch(admission->all->kube, &request, done, admission);
}

static void admit(struct admission *admission)
{
    struct error err;
    json_auto_t *pod = version_admit_pod(&admission->spec, admission->record,
                                         json_at(admission->review, "request.object"),
                                         admission->all->image, clock_wall(), &err);
    if (!pod) {
        refuse(admission, &err);
        return;
    }
    json_object_set_new(json_at(pod, "metadata.annotations"), ADMITTED_REVISION_ANNOTATION,
                        json_string(admission->revision ? admission->revision : "0"));
    static const char *const paths[][2] = { { "/spec", "spec" },
                                            { "/metadata/labels", "metadata.labels" },
                                            { "/metadata/annotations", "metadata.annotations" } };
    json_auto_t *patch = json_array();
    for (size_t i = 0; i < COUNT(paths); i++)
        json_array_append_new(patch, json_build("{s:s,s:s,s:O}", "op", "add", "path", paths[i][0],
                                                "value", json_at(pod, paths[i][1])));
    AUTO_FREE char *text = json_text(patch);
    AUTO_BUF struct buf encoded = { 0 };
    buf_add_base64(&encoded, span_of(text));
    respond(admission, json_build("{s:b,s:s,s:s}", "allowed", true, "patchType", "JSONPatch",
                                  "patch", buf_text(&encoded)));
}

static void on_recorded(const struct kube_reply *reply, void *arg)
{
    struct admission *admission = arg;
    admission->call = NULL;
    if (kube_ok(reply))
        admit(admission);
    else
        refuse_for_reply(admission, reply);
}

struct kube_call *rules_review(struct kube *kube, const char *namespace, const json_t *template,
                               void (*done)(const struct kube_reply *reply, void *arg), void *arg)
{
    const char *account = pod_service_account(json_at(template, "spec"));
    AUTO_STRINGS struct vec headers = { 0 };
    vec_push(&headers, format("Impersonate-User: system:serviceaccount:%s:%s", namespace, account));
    json_auto_t *review = json_build("{s:{s:s}}", "spec", "namespace", namespace);
    AUTO_FREE char *body = json_text(review);
    struct kube_request request = { .method = "POST",
                                    .path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
                                    .body = span_of(body),
                                    .headers = &headers };
    return kube_fetch(kube, &request, done, arg);
}

json_t *rules_of_review(const struct kube_reply *reply)
{
    return kube_ok(reply) ? json_parse(scan_path(reply->body, "status.resourceRules")) : NULL;
}

/* The rules serve only a warning, so a pod is admitted without them. */
static void on_rules(const struct kube_reply *reply, void *arg)
{
    struct admission *admission = arg;
    json_object_set_new(admission->record, "rules", rules_of_review(reply));
    json_auto_t *secret = record_to_secret(&admission->spec, admission->record, clock_wall());
    AUTO_FREE char *object =
        kind_path(&kind_secret, admission->spec.namespace, json_text_at(secret, "metadata.name"));
    AUTO_FREE char *path = format("%s?fieldManager=baton&force=true", object),
                   *body = json_text(secret);
    struct kube_request request = { .method = "PATCH",
                                    .path = path,
                                    .content_type = TYPE_APPLY_PATCH,
                                    .body = span_of(body),
                                    .timeout_ms = WEBHOOK_TIMEOUT };
    admission->call = kube_fetch(admission->all->kube, &request, on_recorded, admission);
}

static void record_version(struct admission *admission)
{
    struct error err;
    admission->record =
        version_record(&admission->spec, admission->template, admission->candidates, &err);
    if (!admission->record)
        refuse(admission, &err);
    else if (json_is_true(json_at(admission->review, "request.dryRun")))
        admit(admission);
    else
        admission->call = rules_review(admission->all->kube, admission->spec.namespace,
                                       admission->template, on_rules, admission);
}

static void on_candidate(const struct kube_reply *reply, void *arg);

static const struct kind *kind_of_candidate(const struct admission *admission, const char *name)
{
    AUTO_FREE char *resource = xstrndup(name, strcspn(name, "/"));
    return same(resource, "secrets") ? &kind_secret
           : same(resource, "configmaps")
               ? &kind_config_map
               : discovery_resolve(admission->all->discovery, resource, &(struct error){ 0 });
}

static void on_discovery(const struct error *failure, void *arg);

/* A kind that is not served has no objects. Its CRD may be new, so discovery is read once more. */
static void read_next_candidate(struct admission *admission)
{
    for (; admission->next_name < admission->names.count; admission->next_name++) {
        const char *name = admission->names.items[admission->next_name];
        const struct kind *kind = kind_of_candidate(admission, name);
        if (kind) {
            get(admission, kind, admission->spec.namespace, strchr(name, '/') + 1, on_candidate);
            return;
        }
        if (!admission->rediscovered) {
            admission->discovering =
                discovery_refresh(admission->all->discovery, on_discovery, admission);
            return;
        }
    }
    record_version(admission);
}

static void on_discovery(const struct error *failure, void *arg)
{
    struct admission *admission = arg;
    admission->discovering = NULL;
    admission->rediscovered = true;
    if (failure)
        refuse(admission, failure);
    else
        read_next_candidate(admission);
}

static void on_candidate(const struct kube_reply *reply, void *arg)
{
    struct admission *admission = arg;
    const char *name = admission->names.items[admission->next_name++];
    const struct kind *kind = kind_of_candidate(admission, name);
    admission->call = NULL;
    if (kube_ok(reply)) {
        json_array_append_new(admission->candidates, json_parse(reply->body));
    } else if (reply->status != 404) {
        refuse_for_reply(admission, reply);
        return;
    } else if (strings_have(&admission->spec.profile.configuration, name) && kind &&
               !*kind->group) {
        /* It is recorded as empty, so that this version never sees one that a later release adds.
         */
        json_array_append_new(admission->candidates,
                              json_build("{s:s,s:s,s:{s:s}}", "apiVersion", "v1", "kind",
                                         kind->kind, "metadata", "name", strchr(name, '/') + 1));
    }
    read_next_candidate(admission);
}

static bool is_template_of_workload(const struct managed_spec *spec, struct span holder)
{
    return !span_is(scan_path(holder, "spec.replicas"), "0") &&
           managed_workload_owns(spec, scan_path(holder, "metadata.ownerReferences"));
}

static void on_template(const struct kube_reply *reply, void *arg)
{
    struct admission *admission = arg;
    admission->call = NULL;
    if (is_deletion(admission->review) && (kube_ok(reply) || reply->status == 404)) {
        allow(admission);
        return;
    }
    if (!kube_ok(reply)) {
        refuse_for_reply(admission, reply);
        return;
    }
    /* The webhook does not know its caller, who must not get to record just any template. */
    struct error err;
    if (!is_template_of_workload(&admission->spec, reply->body)) {
        error_set(&err, "the pod is not made from a template that the workload runs");
        refuse(admission, &err);
        return;
    }
    admission->revision =
        scan_dup(scan_get(scan_path(reply->body, "metadata.annotations"), REVISION_ANNOTATION));
    /* A ControllerRevision holds its StatefulSet's spec under `data`. */
    struct span data = scan_get(reply->body, "data");
    admission->template = json_parse(scan_path(data.data ? data : reply->body, "spec.template"));
    json_object_del(admission->template, "$patch");
    const json_t *container = template_container(&admission->spec, admission->template, &err);
    if (container)
        config_candidates(json_at(admission->template, "spec"), container, &admission->spec.profile,
                          &admission->names);
    if (container && admission->names.count > MAX_CANDIDATES)
        error_set(&err, "the pod names more than %d possible ConfigMaps and Secrets",
                  MAX_CANDIDATES);
    if (!container || admission->names.count > MAX_CANDIDATES)
        refuse(admission, &err);
    else
        read_next_candidate(admission);
}

/* The version is worked out from the pod's template, because admission has already added random
 * names to the pod itself. */
static void on_managed(const struct kube_reply *reply, void *arg)
{
    struct admission *admission = arg;
    struct managed_spec *spec = &admission->spec;
    struct error err;
    admission->call = NULL;
    if (reply->status == 404) {
        /* The operator is no longer managed, and its webhook is about to be removed. */
        allow(admission);
        return;
    }
    if (!kube_ok(reply)) {
        refuse_for_reply(admission, reply);
        return;
    }
    admission->managed = json_parse(reply->body);
    const json_t *pod = json_at(
        admission->review, is_deletion(admission->review) ? "request.oldObject" : "request.object");
    const json_t *labels = json_at(pod, "metadata.labels");
    if (managed_is_released(admission->managed)) {
        allow(admission);
    } else if (managed_spec_read(spec, admission->managed, &err) < 0) {
        refuse(admission, &err);
    } else if (spec->workload_kind == &kind_deployment) {
        AUTO_FREE char *name =
            format("%s-%s", spec->workload_name, json_text_at(labels, "pod-template-hash"));
        get(admission, &kind_replica_set, spec->namespace, name, on_template);
    } else {
        const char *name = json_string_at(labels, "controller-revision-hash");
        get(admission, &kind_revision, spec->namespace, is_empty(name) ? "none" : name,
            on_template);
    }
}

static void on_closed(void *arg)
{
    admission_free(arg);
}

void admission_start(struct admissions *all, struct http_request *request)
{
    static const struct http_client client = { .closed = on_closed };
    if (scan_count_values(request->body) > MAX_VALUES) {
        AUTO_FREE char *message =
            format("the AdmissionReview exceeds the limit of %d JSON values\n", MAX_VALUES);
        http_reply_as(request, 413, "text/plain", span_of(message));
        return;
    }
    struct span rest = span_of(after_prefix(request->url, WEBHOOK_PATH)), first, second;
    span_split(&rest, '/', &first);
    span_split(&rest, '?', &second);
    AUTO_FREE char *namespace = xstrndup(or_empty(first.data), first.size);
    AUTO_FREE char *name = xstrndup(or_empty(second.data), second.size);
    json_auto_t *review = json_parse(request->body);
    if (!is_dns_label(namespace) || !is_dns_label(name) ||
        !(is_deletion(review) || json_is_object(json_at(review, "request.object")))) {
        http_reply_as(request, 400, "text/plain",
                      span_of("expected an AdmissionReview at " WEBHOOK_PATH "NAMESPACE/NAME\n"));
        return;
    }
    struct admission *admission = NEW(struct admission);
    *admission =
        (struct admission){ all, request, .review = take(&review), .candidates = json_array() };
    vec_push(&all->running, admission);
    http_attach(request, &client, admission);
    get(admission, &kind_managed_operator, namespace, name, on_managed);
}

void admissions_cancel(struct admissions *all)
{
    while (all->running.count) {
        struct admission *admission = all->running.items[0];
        http_abort(admission->request);
        admission_free(admission);
    }
    vec_free(&all->running);
}
