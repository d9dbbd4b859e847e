/* `baton preview-guard`, which runs in the previewed operator's pod. */
#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "preview/engine/engine.h"
#include "preview/run/pod_objects.h"
#include "runtime/daemon.h"

/* A network plugin may take this long to enforce a new policy. */
#define POLICY_TIMEOUT (20 * SECOND)
#define CONNECT_TIMEOUT (2 * SECOND)
#define SAMPLE_PERIOD 500

struct guard {
    struct daemon *daemon;
    struct timer *timer;
    struct kube_call *call;
};

/* Returns 1 if a TCP connection is accepted, 0 if it is not, and -1 if it could not be tried. */
static int connects(const char *host, const char *port)
{
    struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM }, *address;
    if (!host || !port || getaddrinfo(host, port, &hints, &address))
        return -1;
    struct pollfd wait = { socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK, 0), POLLOUT, 0 };
    int error = wait.fd < 0 || connect(wait.fd, address->ai_addr, address->ai_addrlen) ? errno : 0;
    freeaddrinfo(address);
    if (wait.fd < 0)
        return -1;
    if (error == EINPROGRESS && poll(&wait, 1, CONNECT_TIMEOUT) == 1)
        getsockopt(wait.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof error });
    close(wait.fd);
    return !error;
}

/* The policy works if the proxy can be reached, but neither the proxy's control port nor the API
 * server. Both of those are known to accept connections. Returns what is wrong, or NULL. */
static const char *find_leak(const char *proxy_ip)
{
    AUTO_FREE char *proxy = format("%d", PREVIEW_PROXY_PORT);
    AUTO_FREE char *control = format("%d", PREVIEW_CONTROL_PORT);
    if (connects(proxy_ip, proxy) != 1)
        return "its pod cannot reach the preview's proxy; let pods with the label " PREVIEW_LABEL
               " reach each other";
    if (connects(proxy_ip, control) != 0)
        return "the cluster does not enforce NetworkPolicies, so it cannot be isolated; preview a "
               "local program instead";
    if (connects(getenv("KUBERNETES_SERVICE_HOST"), getenv("KUBERNETES_SERVICE_PORT")) != 0)
        return "its pod can reach the API server despite its NetworkPolicy, as on a control-plane "
               "node; give the manifest a nodeSelector, or preview a local program instead";
    return NULL;
}

static char *sample_text(struct error *err)
{
    struct activity_sample sample;
    if (activity_read("/proc", &sample))
        return format("{\"cpu\":%" PRId64 ",\"blocked\":%" PRId64 "}", sample.cpu_ms,
                      sample.blocked);
    error_set(err, "its pod's network counters in /proc cannot be read");
    return NULL;
}

static int check_isolation(struct kube *kube, const char *proxy_ip, struct error *err)
{
    const char *leak;
    for (int64_t deadline = clock_now() + POLICY_TIMEOUT; (leak = find_leak(proxy_ip));) {
        if (clock_now() >= deadline)
            return fail(err, "%s", leak);
        loop_run_for(kube_loop(kube), SAMPLE_PERIOD);
    }
    /* This first sample includes the connections that were just blocked, so they do not count as
     * the operator's. */
    AUTO_FREE char *text = sample_text(err);
    if (!text)
        return -1;
    const struct kube_reply *reply = kube_wait(
        kube,
        &(struct kube_request){ .method = "POST", .path = ACTIVITY_PATH, .body = span_of(text) });
    return kube_ok(reply) ? 0 : kube_explain(reply, err);
}

static void on_sent(const struct kube_reply *reply UNUSED, void *arg)
{
    struct guard *guard = arg;
    guard->call = NULL;
    timer_after(guard->timer, SAMPLE_PERIOD);
}

static void send_sample(void *arg)
{
    struct guard *guard = arg;
    AUTO_FREE char *text = sample_text(&(struct error){ 0 });
    struct kube_request request = { .method = "POST",
                                    .path = ACTIVITY_PATH,
                                    .body = span_of(text) };
    if (text)
        guard->call = kube_fetch(daemon_kube(guard->daemon), &request, on_sent, guard);
    else
        timer_after(guard->timer, SAMPLE_PERIOD);
}

static void stop(void *arg)
{
    daemon_exit(((struct guard *)arg)->daemon);
}

static void guard_free(struct guard *guard)
{
    kube_cancel(guard->call);
    timer_free(guard->timer);
    daemon_free(guard->daemon);
}

int preview_guard_run(const char *kubeconfig, const char *proxy_ip, bool check, struct error *err)
{
    AUTO(guard_free) struct guard guard = { 0 };
    if (!(guard.daemon =
              daemon_new(&(struct daemon_options){ .kube.kubeconfig = kubeconfig }, err)))
        return -1;
    struct kube *kube = daemon_kube(guard.daemon);
    if (check)
        return check_isolation(kube, proxy_ip, err);
    guard.timer = timer_new(kube_loop(kube), send_sample, &guard);
    timer_after(guard.timer, 0);
    daemon_run(guard.daemon, &(struct daemon_handler){ .stop = stop }, &guard, SECOND);
    return 0;
}
