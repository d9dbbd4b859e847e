#include "runtime/daemon.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include <event2/event.h>

#include "base/duration.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "runtime/http.h"

#define TRIM_PERIOD (30 * SECOND)

struct daemon {
    struct event_base *loop;
    struct kube *kube;
    struct http_server *endpoints;
    struct daemon_handler handler; /* zeroed until daemon_run() */
    void *arg;
    struct timer *grace, *trim;
    int64_t grace_ms;
    bool stopping, done;
};

static void serve(struct http_request *request, void *arg)
{
    const struct daemon *daemon = arg;
    struct span path = { request->url, strcspn(request->url, "?") };
    AUTO_BUF struct buf body = { 0 };
    int status = 200;
    if (span_is(path, "/metrics")) {
        metric_head(&body, "baton_build_info", "gauge", "The version of Baton.");
        metric_line(&body, "baton_build_info", 1, "version", BATON_VERSION, NULL);
        if (daemon->handler.metrics)
            daemon->handler.metrics(&body, daemon->arg);
    } else if (span_is(path, "/readyz")) {
        bool ready = daemon->handler.stop && !daemon->stopping;
        status = ready ? 200 : 503;
        buf_add_text(&body, ready ? "ok\n" : "not ready\n");
    } else if (span_is(path, "/healthz")) {
        buf_add_text(&body, "ok\n");
    } else {
        status = 404;
        buf_add_text(&body, "not found; try /metrics, /healthz or /readyz\n");
    }
    http_reply_as(request, status, "text/plain; version=0.0.4; charset=utf-8", buf_span(&body));
}

static void log_libevent(int severity UNUSED, const char *message)
{
    log_debug("libevent: %s", message);
}

static void on_grace_over(void *arg)
{
    log_warning("stopping with work unfinished; Leases that are still held will run out");
    daemon_exit(arg);
}

/* By itself, glibc returns only the top of its heap to the kernel. Short-lived buffers leave free
 * pages below the top, and malloc_trim() returns those too. */
static void trim_heap(void *arg)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    timer_after(((struct daemon *)arg)->trim, TRIM_PERIOD);
}

/* A watch through the sidecar takes two descriptors, and container runtimes may allow 1,024. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

struct daemon *daemon_new(const struct daemon_options *options, struct error *err)
{
    signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    event_set_log_callback(log_libevent);
    struct daemon *daemon = NEW(struct daemon);
    daemon->loop = loop_new_batching();
    daemon->grace = timer_new(daemon->loop, on_grace_over, daemon);
    daemon->trim = timer_new(daemon->loop, trim_heap, daemon);
    timer_after(daemon->trim, TRIM_PERIOD);
    daemon->kube = kube_open(daemon->loop, &options->kube, err);
    if (daemon->kube)
        kube_prefer_http2(daemon->kube);
    if (daemon->kube && options->metrics_address) {
        struct http_options http = { .address = options->metrics_address,
                                     .handle = serve,
                                     .arg = daemon };
        daemon->endpoints = http_listen(daemon->loop, &http, err);
        if (!daemon->endpoints)
            error_wrap(err, "--metrics-address");
    }
    if (!daemon->kube || (options->metrics_address && !daemon->endpoints)) {
        daemon_free(daemon);
        return NULL;
    }
    return daemon;
}

void daemon_free(struct daemon *daemon)
{
    if (!daemon)
        return;
    http_close(daemon->endpoints);
    kube_close(daemon->kube);
    timer_free(daemon->grace);
    timer_free(daemon->trim);
    loop_free(daemon->loop);
    free(daemon);
}

struct kube *daemon_kube(const struct daemon *daemon)
{
    return daemon->kube;
}

static void on_signal(evutil_socket_t number UNUSED, short what UNUSED, void *arg)
{
    struct daemon *daemon = arg;
    if (daemon->stopping) {
        on_grace_over(daemon);
        return;
    }
    log_info("stopping");
    daemon->stopping = true;
    timer_after(daemon->grace, daemon->grace_ms);
    daemon->handler.stop(daemon->arg);
}

void daemon_run(struct daemon *daemon, const struct daemon_handler *handler, void *arg,
                int64_t grace_ms)
{
    daemon->handler = *handler;
    daemon->arg = arg;
    daemon->grace_ms = grace_ms;
    struct event *term = must(evsignal_new(daemon->loop, SIGTERM, on_signal, daemon));
    struct event *interrupt = must(evsignal_new(daemon->loop, SIGINT, on_signal, daemon));
    evsignal_add(term, NULL);
    evsignal_add(interrupt, NULL);
    if (handler->start)
        handler->start(arg);
    loop_run_until(daemon->loop, &daemon->done);
    event_free(term);
    event_free(interrupt);
    daemon->handler = (struct daemon_handler){ 0 };
}

void daemon_exit(struct daemon *daemon)
{
    daemon->done = true;
}
