#include "runtime/checks.h"

#include "base/clock.h"
#include "base/encode.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/discovery/openapi.h"
#include "kube/object/expression.h"
#include "kube/object/health.h"
#include "runtime/fetch.h"
#include "runtime/prometheus.h"

#define MAX_REPLY MIB
#define LEAST_INTERVAL SECOND
/* A check that did not pass is run again within this time. Otherwise one bad sample could last
 * longer than a rollout's tolerance. */
#define LONGEST_RETRY (5 * SECOND)

struct check {
    struct checks *checks;
    const json_t *spec, *prometheus, *resource; /* either `prometheus` or `resource` is NULL */
    struct check_result result;
    struct error why;

    struct timer *timer;
    int64_t asked_at;
    struct kube_call *call;
    struct fetcher *fetcher;
    struct discovery_wait *discovering;
    bool needs_discovery; /* if true, discovery is read again before the next try */
    const struct kind *kind;
    struct kind_schema *schema;
    bool awaits_schema;
    struct health_rules rules;
};

struct checks {
    struct kube *kube;
    struct discovery *discovery;
    struct cache_observer observer;
    json_t *specs;
    struct check items[MAX_CHECKS];
    size_t count;
};

static void conclude(struct check *check, enum check_state state, const struct error *why)
{
    const struct cache_observer *observer = &check->checks->observer;
    int64_t interval = MAX(json_duration_at(check->spec, "interval"), LEAST_INTERVAL);
    if (state != CHECK_PASSED) {
        check->why = *why;
        interval = MIN(interval, LONGEST_RETRY);
    }
    check->result.state = state;
    check->result.asked_at = check->asked_at;
    timer_after(check->timer, interval);
    observer->changed(observer->arg);
}

static void get(struct check *check, const struct kind *kind, const char *namespace,
                const char *name, void (*done)(const struct kube_reply *reply, void *arg))
{
    AUTO_FREE char *path = kind_path(kind, namespace, name);
    struct kube_request request = { .path = path, .timeout_ms = FETCH_STALL_SECONDS * SECOND };
    check->call = kube_fetch(check->checks->kube, &request, done, check);
}

static void on_queried(const struct fetch_reply *reply, void *arg)
{
    struct check *check = arg;
    struct error why;
    enum check_state state = CHECK_UNKNOWN;
    if (reply->outcome == FETCH_ANSWERED)
        state = prometheus_evaluate(check->prometheus, reply->status, buf_span(&reply->body), &why);
    else if (reply->outcome == FETCH_TOO_LARGE)
        error_set(&why, "the query returned more than 1 MiB; aggregate it, as with max()");
    else
        error_set(&why, "Prometheus is unreachable at %s: %s%s",
                  json_text_at(check->prometheus, "url"),
                  reply->outcome == FETCH_STALLED ? "it did not answer in time" : reply->cause,
                  reply->outcome == FETCH_UNTRUSTED ? "; put its CA in the Secret's ca.crt" : "");
    conclude(check, state, &why);
}

static void query(struct check *check, const char *authorization, struct span ca)
{
    AUTO_FREE char *url = prometheus_query_url(check->prometheus);
    struct fetch_request request = {
        .method = "GET", .url = url, .accept = TYPE_JSON, .ca = ca, .max_body = MAX_REPLY
    };
    fetcher_start(check->fetcher, &request, authorization);
}

static bool is_header_word(struct span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~')
            return false;
    return true;
}

static void on_secret(const struct kube_reply *reply, void *arg)
{
    struct check *check = arg;
    const char *name = json_text_at(check->prometheus, "secretName");
    AUTO_BUF struct buf stored = { 0 }, ca = { 0 };
    struct error why;
    check->call = NULL;
    buf_add_secret_value(&stored, reply->body, "token");
    buf_add_secret_value(&ca, reply->body, "ca.crt");
    struct span token = span_trim(buf_span(&stored));
    if (!kube_ok(reply)) {
        kube_explain(reply, &why);
        error_wrap(&why, "cannot read the Secret %s/%s", kube_namespace(check->checks->kube), name);
    } else if (!token.size && !ca.size) {
        error_set(&why, "the Secret %s has neither of the keys token and ca.crt", name);
    } else if (!is_header_word(token)) {
        error_set(&why, "the token in the Secret %s has spaces or control characters", name);
    } else if (token.size && !after_prefix(json_text_at(check->prometheus, "url"), "https://")) {
        error_set(&why,
                  "the Secret %s has a token, but prometheus.url is not https; use an https URL, "
                  "or remove the token",
                  name);
    } else {
        AUTO_FREE char *authorization = token.size ? format("Bearer %.*s", SPAN_ARG(token)) : NULL;
        query(check, authorization, buf_span(&ca));
        return;
    }
    conclude(check, CHECK_UNKNOWN, &why);
}

static bool reads_status(const struct vec *expressions)
{
    struct expression expression;
    VEC_FOREACH (const char *, text, expressions)
        if (expression_parse(text, &expression) &&
            (!expression.by_field || after_prefix(expression.subject, ".status.")))
            return true;
    return false;
}

static void on_resource(const struct kube_reply *reply, void *arg)
{
    struct check *check = arg;
    struct error why;
    check->call = NULL;
    if (!kube_ok(reply)) {
        check->needs_discovery = reply->status == 404;
        kube_explain(reply, &why);
        if (reply->status == 403)
            error_wrap(&why, "the controller needs a role with get on %s", check->kind->plural);
        conclude(check, CHECK_UNKNOWN, &why);
        return;
    }
    /* An expression with != would hold for a resource that was just created or restored. */
    if (reads_status(&check->rules.healthy) && !scan_get(reply->body, "status").data) {
        error_set(&why, "%s has no status yet", json_text_at(check->resource, "name"));
        conclude(check, CHECK_UNKNOWN, &why);
        return;
    }
    check->rules.ignore_generation = !kind_schema_has_status(check->schema);
    struct health_report report = health_by_rules(reply->body, &check->rules);
    error_set(&why, "%s: %s", json_text_at(check->resource, "name"), report.why);
    conclude(check,
             report.health == HEALTH_HEALTHY ? CHECK_PASSED
             : report.health == HEALTH_STALE ? CHECK_UNKNOWN
                                             : CHECK_FAILED,
             &why);
}

static void get_resource(struct check *check)
{
    const char *namespace = json_string_at(check->resource, "namespace");
    struct error why;
    if (!kind_schema_known(check->schema)) {
        error_set(&why, "%s", kind_schema_problem(check->schema));
    } else if (check->kind->namespaced && !namespace) {
        error_set(&why, "%s is namespaced; give the check a namespace", check->kind->kind);
    } else if (kind_schema_check(check->schema, &check->rules.healthy, &why) == 0) {
        const char *slash = strchr(json_text_at(check->resource, "name"), '/');
        get(check, check->kind, check->kind->namespaced ? namespace : NULL, slash + 1, on_resource);
        return;
    }
    conclude(check, CHECK_UNKNOWN, &why);
}

static void on_schema(void *arg)
{
    struct check *check = arg;
    if (!check->awaits_schema)
        return;
    check->awaits_schema = false;
    get_resource(check);
}

static void resolve_kind(const struct error *failure UNUSED, void *arg)
{
    struct check *check = arg;
    const char *name = json_text_at(check->resource, "name");
    AUTO_FREE char *spelling = xstrndup(name, strcspn(name, "/"));
    struct error why;
    error_set(&why, "write the resource as RESOURCE/NAME");
    const struct kind *kind =
        strchr(name, '/') ? discovery_resolve(check->checks->discovery, spelling, &why) : NULL;
    check->discovering = NULL;
    check->needs_discovery = !kind;
    if (!kind) {
        conclude(check, CHECK_UNKNOWN, &why);
    } else if (kind_same(kind, &kind_secret)) {
        /* A failed check quotes the field's value in the status, which others may be able to
         * read. */
        error_set(&why, "a check may not read a Secret; name another resource");
        conclude(check, CHECK_UNKNOWN, &why);
    } else if (kind == check->kind) {
        get_resource(check);
    } else {
        kind_schema_free(check->schema);
        check->kind = kind;
        check->schema = kind_schema_new(check->checks->kube, kind, on_schema, check);
        check->awaits_schema = true;
    }
}

static void ask(void *arg)
{
    struct check *check = arg;
    const char *secret = json_string_at(check->prometheus, "secretName");
    check->asked_at = clock_wall();
    if (secret)
        get(check, &kind_secret, kube_namespace(check->checks->kube), secret, on_secret);
    else if (check->prometheus)
        query(check, NULL, span_of(NULL));
    else if (check->needs_discovery)
        check->discovering = discovery_refresh(check->checks->discovery, resolve_kind, check);
    else
        resolve_kind(NULL, check);
}

static void check_start(struct checks *checks, struct check *check, const json_t *spec)
{
    struct event_base *loop = kube_loop(checks->kube);
    *check = (struct check){
        checks,
        spec,
        json_object_get(spec, "prometheus"),
        json_object_get(spec, "resource"),
        .result = { .name = json_text_at(spec, "name"), .why = check->why.message },
        .timer = timer_new(loop, ask, check),
        .fetcher = fetcher_new(loop, on_queried, check),
        .needs_discovery = true,
    };
    error_set(&check->why, "it has had no answer yet");
    json_array_add_texts(json_object_get(check->resource, "healthy"), &check->rules.healthy);
    timer_after(check->timer, 0);
}

void checks_free(struct checks *checks)
{
    if (!checks)
        return;
    for (struct check *check = checks->items; check < checks->items + checks->count; check++) {
        timer_free(check->timer);
        kube_cancel(check->call);
        fetcher_free(check->fetcher);
        discovery_cancel(check->discovering);
        kind_schema_free(check->schema);
        health_rules_free(&check->rules);
    }
    json_decref(checks->specs);
    free(checks);
}

struct check_results checks_update(struct checks **checks, const json_t *specs, struct kube *kube,
                                   struct discovery *discovery,
                                   const struct cache_observer *observer)
{
    struct check_results results = { .count = MIN(json_array_size(specs), MAX_CHECKS) };
    if (*checks && !json_equal((*checks)->specs, specs))
        checks_free(take(checks));
    if (!results.count)
        return results;
    if (!*checks) {
        *checks = NEW(struct checks);
        **checks = (struct checks){ kube, discovery, *observer, json_deep_copy(specs),
                                    .count = results.count };
        for (size_t i = 0; i < results.count; i++)
            check_start(*checks, &(*checks)->items[i], json_array_get((*checks)->specs, i));
    }
    for (size_t i = 0; i < results.count; i++)
        results.items[i] = (*checks)->items[i].result;
    return results;
}

const struct check_result *checks_find(const struct check_results *results, enum check_state state)
{
    for (size_t i = 0; i < results->count; i++)
        if (results->items[i].state == state)
            return &results->items[i];
    return NULL;
}

const struct check_result *checks_awaited(const struct check_results *results, int64_t since)
{
    for (size_t i = 0; i < results->count; i++)
        if (results->items[i].state != CHECK_PASSED || results->items[i].asked_at < since)
            return &results->items[i];
    return NULL;
}
