/* baton/gate.h while memory runs out: each allocation of Baton, jansson, libevent and libcurl fails
 * in turn. A thread stands in for the API server and OLM, over plain HTTP on loopback. */
#include "unit.h"

#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>

#include "base/json.h"
#include "base/loop.h"
#include "baton/gate.h"

#define OTHER "gate.baton.dev/other"
#define NEVER INT64_MAX

/* The allocations from `fail_from` to `fail_to` fail, but for those of an exempt thread. */
static _Atomic int64_t allocations, fail_from = NEVER, fail_to;
static _Thread_local bool exempt;

static bool fails(void)
{
    int64_t number = exempt ? 0 : ++allocations;
    bool failing = number >= fail_from && number <= fail_to;
    errno = failing ? ENOMEM : errno;
    return failing;
}

static void fail_allocations(int64_t from, int64_t to)
{
    fail_from = NEVER;
    allocations = 0;
    fail_to = to;
    fail_from = from;
}

/* The linker sends the calls of Baton's code to __wrap_NAME. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,bugprone-macro-parentheses) */
#define WRAP(type, name, failure, parameters, arguments)    \
    type __real_##name parameters;                          \
    type __wrap_##name parameters;                          \
    type __wrap_##name parameters                           \
    {                                                       \
        return fails() ? failure : __real_##name arguments; \
    }
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(void *, tsearch, NULL, (const void *key, void **root, comparison_fn_t by), (key, root, by))
WRAP(int, vasprintf, -1, (char **out, const char *text, va_list rest), (out, text, rest))
WRAP(int, __vasprintf_chk, -1, (char **out, int flag, const char *text, va_list rest),
     (out, flag, text, rest))
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,bugprone-macro-parentheses) */

static struct {
    pthread_t thread;
    pthread_mutex_t mutex;
    struct event_base *loop;
    struct evhttp *http;
    struct event *stop;
    int stop_pipe[2];
    json_t *condition;
    char folder[32], *kubeconfig, *option;
} server = { .mutex = PTHREAD_MUTEX_INITIALIZER, .folder = "/tmp/gate-memory-XXXXXX" };

static void merge(json_t *object, json_t *patch)
{
    const char *name;
    json_t *value;
    json_object_foreach (patch, name, value) {
        if (json_is_null(value))
            json_object_del(object, name);
        else if (json_is_object(value))
            merge(json_ensure_object(object, name), value);
        else
            json_object_set(object, name, value);
    }
}

static void answer(struct evhttp_request *request, void *arg UNUSED)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    struct span body = { (char *)evbuffer_pullup(input, -1), evbuffer_get_length(input) };
    pthread_mutex_lock(&server.mutex);
    json_t *patch = json_parse(body);
    if (evhttp_request_get_command(request) == EVHTTP_REQ_PATCH)
        merge(server.condition, patch);
    json_decref(patch);
    AUTO_FREE char *text = json_text(server.condition);
    pthread_mutex_unlock(&server.mutex);
    evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void on_stop(evutil_socket_t fd UNUSED, short what UNUSED, void *arg UNUSED)
{
    event_base_loopbreak(server.loop);
}

static void *serve(void *arg UNUSED)
{
    exempt = true;
    event_base_dispatch(server.loop);
    return NULL;
}

/* Another process holds the gate, so a record that is misread as expired would open it. */
static void reset_condition(void)
{
    pthread_mutex_lock(&server.mutex);
    json_decref(server.condition);
    server.condition =
        json_build("{s:{s:s,s:i,s:{s:s}},s:{s:[{s:s,s:s,s:s}]},s:{s:[{s:s,s:s,s:i}]}}", "metadata",
                   "resourceVersion", "1", "generation", 1, "annotations", OTHER,
                   "{\"expires\":\"2200-01-01T00:00:00Z\",\"count\":1}", "spec", "conditions",
                   "type", "Upgradeable", "status", "False", "reason", "BatonBusy", "status",
                   "conditions", "type", "Upgradeable", "status", "False", "observedGeneration", 1);
    pthread_mutex_unlock(&server.mutex);
}

/* The number of processes that hold the gate; 0 unless it is shut and the other is among them. */
static size_t holders(void)
{
    pthread_mutex_lock(&server.mutex);
    const json_t *annotations = json_at(server.condition, "metadata.annotations"),
                 *said = json_array_get(json_at(server.condition, "spec.conditions"), 0);
    size_t count =
        same(json_string_at(said, "status"), "False") && json_object_get(annotations, OTHER)
            ? json_object_size(annotations)
            : 0;
    pthread_mutex_unlock(&server.mutex);
    return count;
}

static void ignore_log(int severity UNUSED, const char *message UNUSED)
{
}

static int start_server(void **state UNUSED)
{
    exempt = true;
    json_set_alloc_funcs(__wrap_malloc, free);
    event_set_log_callback(ignore_log);
    event_set_mem_functions(__wrap_malloc, __wrap_realloc, free);
    json_guard_allocations(); /* before the server's thread reads jansson's functions */
    server.loop = loop_new();
    server.http = evhttp_new(server.loop);
    evhttp_set_allowed_methods(server.http, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PATCH);
    evhttp_set_gencb(server.http, answer, NULL);
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(server.http, "127.0.0.1", 0);
    struct sockaddr_in address = { 0 };
    socklen_t size = sizeof address;
    if (!bound || !mkdtemp(server.folder) || pipe(server.stop_pipe) < 0 ||
        getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address, &size) < 0)
        return -1;
    server.stop = event_new(server.loop, server.stop_pipe[0], EV_READ, on_stop, NULL);
    event_add(server.stop, NULL);
    server.kubeconfig = format("%s/config", server.folder);
    server.option = format("kubeconfig=%s", server.kubeconfig);
    FILE *file = fopen(server.kubeconfig, "we");
    if (!file)
        return -1;
    fprintf(file,
            "current-context: c\ncontexts: [{name: c, context: {cluster: c, namespace: shop}}]\n"
            "clusters: [{name: c, cluster: {server: 'http://127.0.0.1:%d'}}]\n",
            ntohs(address.sin_port));
    fclose(file);
    return pthread_create(&server.thread, NULL, serve, NULL);
}

static int stop_server(void **state UNUSED)
{
    close(server.stop_pipe[1]);
    pthread_join(server.thread, NULL);
    event_free(server.stop);
    evhttp_free(server.http);
    loop_free(server.loop);
    return unlink(server.kubeconfig) || rmdir(server.folder);
}

static struct baton_gate *open_gate(char *error)
{
    return baton_gate_open(
        (const char *[]){ server.option, "condition=op", "quiet-period=0s", NULL }, error);
}

TEST(each_allocation_may_fail)
{
    size_t refused_opens = 0, refused_begins = 0;
    for (int64_t turn = 1;; turn++) {
        char error[BATON_ERROR_SIZE] = "";
        reset_condition();
        fail_allocations(turn, turn);
        exempt = false;
        struct baton_gate *gate = open_gate(error);
        bool begun = gate && baton_gate_begin(gate, "shop/orders", error) == 0;
        size_t during = holders();
        if (begun)
            baton_gate_end(gate, "shop/orders", BATON_GATE_DONE);
        baton_gate_close(gate);
        exempt = true;
        refused_opens += !gate;
        refused_begins += gate && !begun;
        assert_true(begun ? during == 2 : error[0] != '\0');
        assert_true(holders() >= 1);
        if (allocations < turn) {
            assert_true(begun);
            break;
        }
    }
    assert_true(refused_opens > 50 && refused_begins > 50);
}

TEST(no_call_hangs_while_there_is_no_memory_and_the_gate_recovers)
{
    char error[BATON_ERROR_SIZE];
    fail_allocations(NEVER, 0);
    reset_condition();
    struct baton_gate *gate = open_gate(error);
    assert_int_equal(baton_gate_begin(gate, "a", error), 0);

    fail_allocations(1, NEVER);
    exempt = false;
    bool opened = open_gate(NULL) != NULL;
    baton_gate_end(gate, "a", BATON_GATE_DONE);
    exempt = true;
    int begun = baton_gate_begin(gate, "b", error);
    fail_allocations(NEVER, 0);
    assert_false(opened);
    assert_int_equal(begun, -1);
    assert_contains(error, "out of memory");

    /* A key that was left busy would stay behind. */
    baton_gate_close(gate);
    assert_int_equal(holders(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(no_call_hangs_while_there_is_no_memory_and_the_gate_recovers),
    };
    return cmocka_run_group_tests(tests, start_server, stop_server);
}
