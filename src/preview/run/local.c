/* Previews a local program, with the engine in this process. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include <event2/event.h>

#include "base/loop.h"
#include "base/text.h"
#include "preview/engine/engine.h"
#include "preview/run/run.h"
#include "preview/run/sandbox.h"

#define OUTPUT_TAIL (2 * KIB)

struct local_run {
    char *folder, *kubeconfig;
    struct sandbox sandbox;
    struct engine *engine;
    int output;
    struct event *output_ready;
    struct buf output_tail;
};

static void local_run_free(struct local_run *run)
{
    sandbox_close(&run->sandbox);
    engine_stop(run->engine);
    if (run->output_ready)
        event_free(run->output_ready);
    if (run->output)
        close(run->output);
    if (run->kubeconfig) {
        AUTO_FREE char *state = format("%s.state", run->kubeconfig);
        unlink(state);
        unlink(run->kubeconfig);
        rmdir(run->folder);
    }
    buf_free(&run->output_tail);
    free(run->kubeconfig);
    free(run->folder);
}

/* Keeps the end of the program's output. Returns false if there was nothing to read. */
static bool read_output(struct local_run *run)
{
    char piece[16 * KIB];
    ssize_t size = read(run->output, piece, sizeof piece);
    if (size == 0)
        event_del(run->output_ready);
    if (size <= 0)
        return false;
    buf_add(&run->output_tail, piece, (size_t)size);
    if (run->output_tail.size > OUTPUT_TAIL)
        buf_drop_front(&run->output_tail, run->output_tail.size - OUTPUT_TAIL);
    return true;
}

static void on_output(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    read_output(arg);
}

static void build_environment(const struct preview *preview, const char *kubeconfig,
                              struct vec *ret)
{
    static const char *const removed[] = { "KUBERNETES_SERVICE_HOST",
                                           "KUBERNETES_SERVICE_PORT",
                                           "HTTPS_PROXY",
                                           "https_proxy",
                                           "ALL_PROXY",
                                           "all_proxy" };
    const char *name;
    json_t *value;
    for (size_t i = 0; i < COUNT(removed); i++)
        strings_add(ret, removed[i]);
    vec_push(ret, format("KUBECONFIG=%s", kubeconfig));
    json_object_foreach (json_at(preview->profile.document, "preview.settings"), name, value)
        vec_push(ret, format("%s=%s", name, json_string_value(value)));
}

static int start(struct preview *preview, struct local_run *run, struct error *err)
{
    const char *temporary = getenv("TMPDIR");
    run->folder = format("%s/baton-preview-XXXXXX", is_empty(temporary) ? "/tmp" : temporary);
    int ends[2];
    if (!mkdtemp(run->folder))
        return fail(err, "cannot create the folder %s: %s", run->folder, strerror(errno));
    run->kubeconfig = format("%s/kubeconfig", run->folder);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail(err, "cannot create a pipe: %s", strerror(errno));
    run->output = ends[0];
    fcntl(run->output, F_SETFL, O_NONBLOCK);
    run->output_ready = must(
        event_new(kube_loop(preview->kube), run->output, EV_READ | EV_PERSIST, on_output, run));
    loop_add(run->output_ready, NULL);

    AUTO_STRINGS struct vec environment = { 0 };
    build_environment(preview, run->kubeconfig, &environment);
    int opened = sandbox_open(&run->sandbox, preview->options->command, &environment, ends[1], err);
    close(ends[1]);
    struct proxy_options proxy = { .listener = run->sandbox.listener,
                                   .write_kubeconfig = run->kubeconfig };
    if (opened < 0 || !(run->engine = engine_start(preview->kube, preview->discovery,
                                                   preview->settings, &proxy, err)))
        return -1;
    return 0;
}

static void take_sample(struct local_run *run)
{
    struct activity_sample sample;
    AUTO_FREE char *proc = sandbox_proc(&run->sandbox);
    if (activity_read(proc, &sample))
        engine_sample(run->engine, &sample);
}

json_t *preview_locally(struct preview *preview, struct error *err)
{
    AUTO(local_run_free) struct local_run run = { 0 };
    if (start(preview, &run, err) < 0)
        return NULL;
    AUTO_FREE char *proc = sandbox_proc(&run.sandbox);
    if (!activity_read(proc, &(struct activity_sample){ 0 })) {
        error_set(err, "the program was not run, because %s/1/net/snmp cannot be read", proc);
        return NULL;
    }
    take_sample(&run);
    sandbox_start(&run.sandbox);
    for (int status;;) {
        if (sandbox_has_ended(&run.sandbox, &status)) {
            AUTO_FREE char *failure = format("the operator exited with status %d", status);
            engine_abort(run.engine, failure);
        } else {
            take_sample(&run);
        }
        json_auto_t *state = engine_poll(run.engine);
        if (json_is_true(json_object_get(state, "done")))
            break;
        if (preview_tick(preview, "running the operator", state, err) < 0)
            return NULL;
    }
    sandbox_close(&run.sandbox);
    while (read_output(&run))
        continue;
    json_t *result = engine_result(run.engine);
    if (json_object_get(result, "failure"))
        result_set_output(result, buf_text(&run.output_tail));
    return result;
}
