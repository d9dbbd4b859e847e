/* Previews a manifest in the cluster. pod_objects.h describes what is created. */
#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/client/access_review.h"
#include "kube/informer/watch.h"
#include "kube/object/health.h"
#include "preview/run/egress.h"
#include "preview/run/pod_objects.h"

#define MAX_RESULT (1024 * MIB)
#define CLEANUP_TIMEOUT MINUTE
/* The proxy may be unreachable for this long, as during a restart of the API server. */
#define OUTAGE_TIMEOUT (30 * SECOND)

static const struct kind jobs = { "batch", "v1", "jobs", "Job", true };
static const struct kind service_accounts = { "", "v1", "serviceaccounts", "ServiceAccount", true };
static const struct kind policies = { "networking.k8s.io", "v1", "networkpolicies", "NetworkPolicy",
                                      true };

struct pod_run {
    struct preview *preview;
    struct pod_plan plan;
    char name[32], token[65];
    json_t *job, *proxy_pod;
    char *operator_path;
    struct vec created; /* the paths of the objects to delete, oldest first */
};

static json_t *request_json(struct pod_run *run, const struct kube_request *request,
                            struct error *err)
{
    const struct kube_reply *reply = kube_wait(run->preview->kube, request);
    if (!kube_ok(reply)) {
        kube_explain(reply, err);
        return NULL;
    }
    json_t *object = json_parse(reply->body);
    if (!object)
        error_set(err, "the reply to %s is not JSON", request->path);
    return object;
}

/* Takes over `object`. If `ret` is given, it gets the created object. */
static int create(struct pod_run *run, const struct kind *kind, json_t *object, json_t **ret,
                  struct error *err)
{
    json_auto_t *owned UNUSED = object;
    const char *name = json_text_at(object, "metadata.name");
    AUTO_FREE char *path = kind_path(kind, run->preview->namespace, NULL),
                   *body = json_text(object);
    /* It is recorded first, since a create whose answer is lost may still have happened. */
    vec_push(&run->created, kind_path(kind, run->preview->namespace, name));
    json_auto_t *created = request_json(
        run, &(struct kube_request){ .method = "POST", .path = path, .body = span_of(body) }, err);
    if (!created)
        return fail_in(err, "cannot create the %s %s", kind->kind, name);
    if (ret)
        *ret = take(&created);
    return 0;
}

static void on_object(struct span object, bool gone UNUSED, void *arg)
{
    json_array_append_new(arg, json_parse(object));
}

static json_t *list(struct pod_run *run, const struct kind *kind, const char *selector,
                    struct error *err)
{
    json_auto_t *items = json_array();
    struct watch_options options = { kind, run->preview->namespace, .label_selector = selector };
    if (watch_list(run->preview->kube, &options, &(struct watch_handler){ .object = on_object },
                   items, err) < 0)
        return NULL;
    return take(&items);
}

static int check_cluster(struct pod_run *run, struct error *err)
{
    static const struct kind *const needed[] = { &jobs, &kind_pod, &kind_secret, &policies };
    struct preview *preview = run->preview;
    for (size_t i = 0; i < COUNT(needed); i++)
        if (access_check(preview->kube, "create,delete", needed[i], preview->namespace, NULL, err) <
            0)
            return -1;
    const char *account =
        json_string_at(preview->workload, "spec.template.spec.serviceAccountName");
    AUTO_FREE char *path = kind_path(&service_accounts, preview->namespace, account);
    if (account && kube_wait(preview->kube, &(struct kube_request){ .path = path })->status == 404)
        return fail(err,
                    "the namespace %s has no ServiceAccount %s. A preview uses the running "
                    "version's permissions, so give -n the operator's namespace",
                    preview->namespace, account);
    AUTO_FREE char *labels = operator_pod_labels(&run->plan);
    return egress_check(preview, labels, err);
}

static bool is_gone(struct pod_run *run, const struct kind *kind, const char *name)
{
    AUTO_FREE char *path = kind_path(kind, run->preview->namespace, name);
    return kube_wait(run->preview->kube, &(struct kube_request){ .path = path })->status == 404;
}

/* A command that was killed leaves its NetworkPolicy, which by now selects no pod. */
static void delete_stale_policies(struct pod_run *run)
{
    json_auto_t *found = list(run, &policies, PREVIEW_LABEL, &(struct error){ 0 });
    size_t index;
    json_t *policy;
    json_array_foreach (found, index, policy) {
        const char *name = json_text_at(policy, "metadata.name");
        AUTO_FREE char *pod = format("%s-operator", name);
        AUTO_FREE char *path = kind_path(&policies, run->preview->namespace, name);
        if (is_gone(run, &jobs, name) && is_gone(run, &kind_pod, pod))
            kube_wait(run->preview->kube,
                      &(struct kube_request){ .method = "DELETE", .path = path });
    }
}

/* Returns the status of the pod's first container that is in that state, or NULL. An init container
 * that has succeeded is skipped. */
static const json_t *container_in_state(const json_t *pod, const char *state)
{
    static const char *const lists[] = { "status.initContainerStatuses",
                                         "status.containerStatuses" };
    size_t index;
    json_t *status;
    for (size_t i = 0; i < COUNT(lists); i++)
        json_array_foreach (json_at(pod, lists[i]), index, status)
            if (json_object_get(json_object_get(status, "state"), state) &&
                (i || !same(state, "terminated") ||
                 json_integer_at(status, "state.terminated.exitCode")))
                return status;
    return NULL;
}

/* Says why a pod is not running yet. The caller frees the text. */
static char *explain_wait(const json_t *pod)
{
    const json_t *waiting = json_at(container_in_state(pod, "waiting"), "state.waiting");
    AUTO_FREE char *text = pod ? json_text(pod) : NULL;
    if (!waiting)
        return pod ? scan_dup(scan_get(object_condition(span_of(text), "PodScheduled"), "message"))
                   : xstrdup("the Job has no pod; look at its Events");
    return format("%s %s", json_text_at(waiting, "reason"), json_text_at(waiting, "message"));
}

struct control_call {
    struct buf body;
    struct error *err;
    bool done, failed;
};

static bool on_control_head(const struct kube_reply *reply, void *arg UNUSED)
{
    return kube_ok(reply);
}

static void on_control_data(struct span piece, void *arg)
{
    buf_add_within(&((struct control_call *)arg)->body, piece.data, piece.size, MAX_RESULT);
}

static void on_control_done(const struct kube_reply *reply, void *arg)
{
    struct control_call *call = arg;
    call->done = true;
    call->failed = !kube_ok(reply);
    if (call->failed)
        kube_explain(reply, call->err);
}

/* Sends a GET to the proxy's control port, through the API server. The reply is streamed, as a
 * result can be larger than any object. */
static json_t *ask_proxy(struct pod_run *run, const char *what, struct error *err)
{
    static const struct kube_handler handler = { NULL, on_control_head, on_control_data,
                                                 on_control_done };
    AUTO_FREE char *collection = kind_path(&kind_pod, run->preview->namespace, NULL);
    AUTO_FREE char *path =
        format("%s/https:%s:%d/proxy/%s", collection, json_text_at(run->proxy_pod, "metadata.name"),
               PREVIEW_CONTROL_PORT, what);
    AUTO_STRINGS struct vec headers = { 0 };
    vec_push(&headers, format(PREVIEW_TOKEN_HEADER ": %s", run->token));
    struct control_call call = { .err = err };
    kube_send(run->preview->kube, &(struct kube_request){ .path = path, .headers = &headers },
              &handler, &call);
    loop_run_until(kube_loop(run->preview->kube), &call.done);
    json_t *reply = call.failed ? NULL : json_parse(buf_span(&call.body));
    buf_free(&call.body);
    if (!reply && !call.failed)
        error_set(err, "its reply is not JSON");
    if (!reply)
        error_wrap(err, "cannot reach the preview's proxy through the API server");
    return reply;
}

/* Waits until the proxy answers, and returns the files for the operator's service account. */
static json_t *await_proxy(struct pod_run *run, struct error *err)
{
    int64_t timeout = run->preview->options->start_timeout, deadline = clock_now() + timeout;
    AUTO_FREE char *selector = format(PREVIEW_LABEL "=%s-proxy", run->name);
    do {
        json_auto_t *found = list(run, &kind_pod, selector, err);
        if (!found)
            return NULL;
        json_decref(run->proxy_pod);
        run->proxy_pod = json_incref(json_array_get(found, 0));
        const json_t *ended = container_in_state(run->proxy_pod, "terminated");
        if (ended) {
            error_set(err, "the preview's proxy exited: %s",
                      json_text_at(ended, "state.terminated.message"));
            return NULL;
        }
        AUTO_FREE char *why = explain_wait(run->proxy_pod);
        error_set(err, "%s", or_empty(why));
        json_t *access = container_in_state(run->proxy_pod, "running") &&
                                 json_string_at(run->proxy_pod, "status.podIP")
                             ? ask_proxy(run, "access", err)
                             : NULL;
        if (access || err->status == 403)
            return access;
        if (clock_now() >= deadline) {
            error_wrap(err, "the preview's proxy did not start within %s",
                       format_duration(timeout).text);
            return NULL;
        }
    } while (preview_tick(run->preview, "starting the proxy", NULL, err) == 0);
    return NULL;
}

static int start_proxy(struct pod_run *run, struct error *err)
{
    json_auto_t *settings = must(json_copy(run->preview->settings));
    json_object_set_new(settings, "token", json_string(run->token));
    if (create(run, &jobs, proxy_job(&run->plan), &run->job, err) < 0)
        return -1;
    run->plan.job = run->job;
    if (create(run, &kind_secret, settings_secret(&run->plan, settings), NULL, err) < 0)
        return -1;
    json_auto_t *access = await_proxy(run, err);
    run->plan.proxy_ip = json_string_at(run->proxy_pod, "status.podIP");
    return access ? create(run, &kind_secret, access_secret(&run->plan, access), NULL, err) : -1;
}

/* The pod's first init container holds the operator back until the policy is in force. */
static int start_operator(struct pod_run *run, struct error *err)
{
    json_auto_t *copies = json_array();
    json_auto_t *pod = operator_pod(&run->plan, copies, &run->preview->notes);
    size_t index;
    json_t *copy;
    json_array_foreach (copies, index, copy)
        if (create(run,
                   same(json_string_at(copy, "kind"), "Secret") ? &kind_secret : &kind_config_map,
                   json_incref(copy), NULL, err) < 0)
            return -1;
    if (create(run, &policies, network_policy(&run->plan), NULL, err) < 0)
        return -1;
    run->operator_path =
        kind_path(&kind_pod, run->preview->namespace, json_text_at(pod, "metadata.name"));
    return create(run, &kind_pod, json_incref(pod), NULL, err);
}

/* Returns the result for an operator's pod in which a container has exited. */
static json_t *result_of_exit(struct pod_run *run, const json_t *status, struct error *err)
{
    const char *name = json_text_at(status, "name");
    const char *output = json_text_at(status, "state.terminated.message");
    if (same(name, PREVIEW_CHECK)) {
        const char *message = after_prefix(output, "error: ");
        error_set(err, "the operator was not run: %.*s",
                  SPAN_ARG(span_trim(span_of(message ? message : output))));
        return NULL;
    }
    json_t *result = ask_proxy(run, "result", err);
    if (!result)
        return NULL;
    json_object_set_new(result, "failure",
                        json_sprintf("the operator's container %s exited with status %d (%s)", name,
                                     (int)json_integer_at(status, "state.terminated.exitCode"),
                                     json_text_at(status, "state.terminated.reason")));
    result_set_output(result, output);
    return result;
}

/* Returns the result for an operator that still runs. A failure gets the end of its log, if the
 * user may read that. */
static json_t *result_of_running(struct pod_run *run, struct error *err)
{
    json_t *result = ask_proxy(run, "result", err);
    if (!json_at(result, "failure"))
        return result;
    AUTO_FREE char *path =
        format("%s/log?container=%s&tailLines=50&limitBytes=65536", run->operator_path,
               json_text_at(run->preview->container, "name"));
    const struct kube_reply *reply = kube_wait(
        run->preview->kube,
        &(struct kube_request){ .path = path, .accept = "*/*", .timeout_ms = 5 * SECOND });
    AUTO_FREE char *output =
        kube_ok(reply) ? xstrndup(or_empty(reply->body.data), reply->body.size) : NULL;
    if (output)
        result_set_output(result, output);
    return result;
}

static json_t *await_result(struct pod_run *run, struct error *err)
{
    int64_t timeout = run->preview->options->start_timeout, deadline = clock_now() + timeout;
    for (int64_t reached_at = clock_now();;) {
        json_auto_t *state = ask_proxy(run, "state", err);
        json_auto_t *pod =
            state ? request_json(run, &(struct kube_request){ .path = run->operator_path }, err)
                  : NULL;
        if (pod)
            reached_at = clock_now();
        else if (err->status == 404 || clock_now() >= reached_at + OUTAGE_TIMEOUT)
            return NULL;
        if (container_in_state(pod, "terminated"))
            return result_of_exit(run, container_in_state(pod, "terminated"), err);
        if (same(json_string_at(pod, "status.phase"), "Failed")) {
            error_set(err, "the operator's pod failed: %s %s", json_text_at(pod, "status.reason"),
                      json_text_at(pod, "status.message"));
            return NULL;
        }
        bool pending = pod && same(json_string_at(pod, "status.phase"), "Pending");
        bool done = pod && json_is_true(json_object_get(state, "done"));
        if (pending && (done || clock_now() >= deadline)) {
            AUTO_FREE char *why = explain_wait(pod);
            error_set(err, "the operator's pod did not start within %s: %s",
                      format_duration(timeout).text, or_empty(why));
            return NULL;
        }
        if (done)
            return result_of_running(run, err);
        if (preview_tick(run->preview, pending ? "starting the operator" : "running the operator",
                         pending ? NULL : state, err) < 0)
            return NULL;
    }
}

/* Deletes an object, and waits until it is gone. Returns false if that is not known. */
static bool delete_and_wait(struct pod_run *run, const char *path, int64_t deadline)
{
    struct kube_request request = { .method = "DELETE",
                                    .path = path,
                                    .body = span_of("{\"propagationPolicy\":\"Background\"}") };
    for (;;) {
        const struct kube_reply *reply = kube_wait(run->preview->kube, &request);
        if (reply->status == 404)
            return true;
        if (clock_now() >= deadline)
            return false;
        if (!kube_ok(reply) || strstr(path, "/pods/"))
            preview_tick(run->preview, "cleaning up", NULL, &(struct error){ 0 });
    }
}

static void clean_up(struct pod_run *run)
{
    int64_t deadline = clock_now() + CLEANUP_TIMEOUT;
    /* The policy may go only after the operator's pod, so nothing else is deleted if that stays. */
    bool gone = !run->operator_path || delete_and_wait(run, run->operator_path, deadline);
    for (size_t i = run->created.count; gone && i-- > 0;)
        gone = delete_and_wait(run, run->created.items[i], deadline);
    AUTO_FREE char *selector = format(PREVIEW_LABEL "=%s-proxy", run->name);
    json_auto_t *left =
        gone && run->job ? list(run, &kind_pod, selector, &(struct error){ 0 }) : NULL;
    size_t index;
    json_t *pod;
    json_array_foreach (left, index, pod) {
        AUTO_FREE char *path =
            kind_path(&kind_pod, run->preview->namespace, json_text_at(pod, "metadata.name"));
        gone &= delete_and_wait(run, path, deadline);
    }
    if (!gone)
        vec_push(&run->preview->notes,
                 format("the Job %s/%s and what it owns are not gone yet; Kubernetes deletes them",
                        run->preview->namespace, run->name));
    json_decref(run->job);
    json_decref(run->proxy_pod);
    free(run->operator_path);
    vec_free_all(&run->created);
}

json_t *preview_in_pod(struct preview *preview, struct error *err)
{
    AUTO(clean_up) struct pod_run run = { .preview = preview, .name = "baton-preview-" };
    random_hex(run.name + strlen(run.name), 9);
    random_hex(run.token, sizeof run.token);
    run.plan = (struct pod_plan){ .preview = preview, .name = run.name };
    if (pod_plan_check(&run.plan, err) < 0 || check_cluster(&run, err) < 0)
        return NULL;
    delete_stale_policies(&run);
    if (start_proxy(&run, err) < 0 || start_operator(&run, err) < 0)
        return NULL;
    return await_result(&run, err);
}
