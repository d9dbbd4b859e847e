/* Drives the Kubernetes client for the end-to-end tests, and prints what it sees as lines.
 *
 *   kube_probe [--kubeconfig F] [--context C] [-n NS] [-l SELECTOR] [--header LINE]
 *              [--timeout D] [--period D] [--metadata] COMMAND
 *
 *   get PATH             the body, or the reason for the failure
 *   namespace
 *   calls                for each "METHOD PATH [BODY]" of standard input: "STATUS sent|unsent TEXT"
 *   burst COUNT PATH     that many calls at once; each may_send cancels and starts others
 *   refuse PATH          a POST whose may_send returns false
 *   sip PATH             streams the body, pausing after each piece, and prints its size
 *   stall PATH           pauses after the headers, and never resumes
 *   dial PATH SIZE       upgrades, writes SIZE bytes, and copies the answer, pausing as it goes
 *   resolve RESOURCE...
 *   owner APIVERSION KIND
 *   list RESOURCE
 *   watch RESOURCE       runs until standard input ends, which takes "relist" and "state" */
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include <event2/event.h>

#include "base/duration.h"
#include "base/loop.h"
#include "base/scan.h"
#include "base/text.h"
#include "kube/client/dial.h"
#include "kube/discovery/discovery.h"
#include "kube/informer/watch.h"

struct probe {
    struct kube *kube;
    struct discovery *discovery;
    struct kube_request request;
    struct watch_options watching;
    struct kube_call *call, *to_cancel;
    struct kube_stream *stream;
    struct watch *watch;
    struct timer *resume;
    size_t received, to_write, pending;
    bool done;
    struct error err;
};

static void print_reply(const struct kube_reply *reply)
{
    struct error err = { 0 };
    if (!kube_ok(reply))
        kube_explain(reply, &err);
    printf("%d %s %s", reply->status, reply->sent ? "sent" : "unsent", err.message);
    for (size_t i = 0; kube_ok(reply) && i < reply->body.size; i++)
        if (reply->body.data[i] != '\n')
            putchar(reply->body.data[i]);
    putchar('\n');
}

static int get(struct probe *probe)
{
    const struct kube_reply *reply = kube_wait(probe->kube, &probe->request);
    if (!kube_ok(reply))
        return kube_explain(reply, &probe->err);
    fwrite(reply->body.data, 1, reply->body.size, stdout);
    return 0;
}

static int calls(struct probe *probe)
{
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        char *rest = line;
        probe->request.method = strsep(&rest, " \n");
        probe->request.path = strsep(&rest, " \n");
        probe->request.body = span_trim(span_of(rest));
        print_reply(kube_wait(probe->kube, &probe->request));
    }
    return 0;
}

static void on_done(const struct kube_reply *reply, void *arg)
{
    struct probe *probe = arg;
    print_reply(reply);
    probe->done = !--probe->pending;
}

static int run_calls(struct probe *probe, size_t count, const struct kube_handler *handler)
{
    for (probe->pending = 0; probe->pending < count; probe->pending++)
        probe->call = kube_send(probe->kube, &probe->request, handler, probe);
    loop_run_until(kube_loop(probe->kube), &probe->done);
    return 0;
}

static bool cancel_self(void *arg)
{
    struct probe *probe = arg;
    kube_cancel(take(&probe->to_cancel));
    return true;
}

static void unexpected_done(const struct kube_reply *reply UNUSED, void *arg UNUSED)
{
    abort();
}

static bool cancel_and_start_another(void *arg)
{
    static const struct kube_handler cancelled = { .may_send = cancel_self,
                                                   .done = unexpected_done };
    struct probe *probe = arg;
    kube_cancel(probe->to_cancel);
    probe->to_cancel =
        kube_send(probe->kube, &(struct kube_request){ .path = "/cancelled" }, &cancelled, probe);
    kube_pause(probe->to_cancel, true);
    return true;
}

static bool deny_sending(void *arg UNUSED)
{
    return false;
}

static void set_paused(struct probe *probe, bool paused)
{
    if (probe->stream)
        kube_stream_pause(probe->stream, paused);
    else if (probe->call)
        kube_pause(probe->call, paused);
}

static void on_resume(void *arg)
{
    set_paused(arg, false);
}

static bool accept_streaming(const struct kube_reply *reply UNUSED, void *arg UNUSED)
{
    return true;
}

static bool stall(const struct kube_reply *reply UNUSED, void *arg)
{
    set_paused(arg, true);
    return true;
}

static void read_and_pause(struct span piece, void *arg)
{
    struct probe *probe = arg;
    probe->received += piece.size;
    if (probe->stream)
        fwrite(piece.data, 1, piece.size, stdout);
    set_paused(probe, true);
    timer_after(probe->resume, 0);
}

static void on_streamed(const struct kube_reply *reply, void *arg)
{
    struct probe *probe = arg;
    probe->call = NULL;
    printf("%zu ", probe->received);
    on_done(reply, probe);
}

static void write_more(void *arg)
{
    struct probe *probe = arg;
    char piece[100 * KIB];
    size_t size = MIN(probe->to_write, sizeof piece);
    for (size_t i = 0; i < size; i++)
        piece[i] = (char)('a' + probe->to_write-- % 26);
    if (size)
        kube_stream_write(probe->stream, (struct span){ piece, size });
}

static void on_closed(const char *failure, void *arg)
{
    struct probe *probe = arg;
    error_set(&probe->err, "%s", or_empty(failure));
    probe->stream = NULL;
    probe->done = true;
}

static int dial(struct probe *probe, const char *size)
{
    struct kube_stream_handler handler = { NULL, read_and_pause, write_more, on_closed, NULL };
    probe->to_write = strtoul(size, NULL, 10);
    probe->stream = kube_dial(probe->kube, &probe->request, &handler, probe);
    loop_run_until(kube_loop(probe->kube), &probe->done);
    return *probe->err.message ? -1 : 0;
}

static int print_kind(const struct kind *kind)
{
    if (!kind)
        return -1;
    AUTO_FREE char *path = kind_path(kind, "NS", NULL);
    printf("%s %s\n", kind->kind, path);
    return 0;
}

static void on_list_begin(void *arg UNUSED)
{
    puts("begin");
}

static void on_object(struct span object, bool gone, void *arg UNUSED)
{
    AUTO_FREE char *name = scan_dup(scan_path(object, "metadata.name"));
    printf("%s %s%s\n", gone ? "gone" : "object", or_empty(name),
           scan_get(object, "data").data ? " with data" : "");
}

static void on_list_end(void *arg UNUSED)
{
    puts("end");
}

static void on_failed(const struct error *err, void *arg UNUSED)
{
    printf("failed %d %s\n", err->status, err->message);
}

static void on_input(evutil_socket_t fd, short what UNUSED, void *arg)
{
    struct probe *probe = arg;
    char line[16] = "";
    probe->done = read(fd, line, sizeof line - 1) <= 0;
    if (same(line, "relist\n"))
        watch_relist(probe->watch);
    else if (same(line, "state\n"))
        printf("state %s %s\n", watch_current(probe->watch) ? "current" : "stale",
               watch_position(probe->watch));
}

static int list_or_watch(struct probe *probe, const char *resource, bool once)
{
    static const struct watch_handler handler = { on_list_begin, on_object, on_list_end, on_failed,
                                                  NULL };
    if (!(probe->watching.kind = discovery_resolve(probe->discovery, resource, &probe->err)))
        return -1;
    if (once)
        return watch_list(probe->kube, &probe->watching, &handler, probe, &probe->err);
    struct event *input =
        event_new(kube_loop(probe->kube), STDIN_FILENO, EV_READ | EV_PERSIST, on_input, probe);
    event_add(input, NULL);
    probe->watch = watch_start(probe->kube, &probe->watching, &handler, probe);
    loop_run_until(kube_loop(probe->kube), &probe->done);
    watch_stop(probe->watch);
    event_free(input);
    return 0;
}

static int run_with_discovery(struct probe *probe, const char *command, char **words)
{
    if (discovery_load(probe->discovery, &probe->err) < 0)
        return -1;
    if (same(command, "list") || same(command, "watch"))
        return list_or_watch(probe, words[0], same(command, "list"));
    if (same(command, "owner")) {
        error_set(&probe->err, "no such kind");
        return print_kind(discovery_by_kind(probe->discovery, words[0], words[1]));
    }
    for (; *words; words++)
        if (print_kind(discovery_resolve(probe->discovery, *words, &probe->err)) < 0)
            return -1;
    return 0;
}

static int run(struct probe *probe, const char *command, char **words)
{
    probe->request.path = words[0];
    if (same(command, "namespace"))
        return puts(kube_namespace(probe->kube));
    if (same(command, "get"))
        return get(probe);
    if (same(command, "calls"))
        return calls(probe);
    if (same(command, "dial"))
        return dial(probe, words[1]);
    if (same(command, "sip"))
        return run_calls(
            probe, 1,
            &(struct kube_handler){ NULL, accept_streaming, read_and_pause, on_streamed });
    if (same(command, "stall"))
        return run_calls(probe, 1,
                         &(struct kube_handler){ NULL, stall, read_and_pause, on_streamed });
    if (same(command, "refuse")) {
        probe->request.method = "POST";
        return run_calls(probe, 1,
                         &(struct kube_handler){ .may_send = deny_sending, .done = on_done });
    }
    if (same(command, "burst")) {
        probe->request.path = words[1];
        return run_calls(
            probe, strtoul(words[0], NULL, 10),
            &(struct kube_handler){ .may_send = cancel_and_start_another, .done = on_done });
    }
    return run_with_discovery(probe, command, words);
}

int main(int argc, char **argv)
{
    static const struct option flags[] = {
        { "kubeconfig", required_argument, NULL, 'k' },
        { "context", required_argument, NULL, 'c' },
        { "header", required_argument, NULL, 'h' },
        { "timeout", required_argument, NULL, 't' },
        { "period", required_argument, NULL, 'p' },
        { "metadata", no_argument, NULL, 'm' },
        { 0 },
    };
    AUTO(vec_free) struct vec headers = { 0 };
    struct kube_options options = { 0 };
    struct probe probe = { .request.headers = &headers };
    for (int flag; (flag = getopt_long(argc, argv, "n:l:", flags, NULL)) != -1;) {
        if (flag == 'k')
            options.kubeconfig = optarg;
        else if (flag == 'c')
            options.context = optarg;
        else if (flag == 'n')
            options.namespace = probe.watching.namespace = optarg;
        else if (flag == 'l')
            probe.watching.label_selector = optarg;
        else if (flag == 'h')
            vec_push(&headers, optarg);
        else if (flag == 'm')
            probe.watching.metadata_only = true;
        else if (flag == '?' || !parse_duration(optarg, flag == 't' ? &probe.request.timeout_ms
                                                                    : &probe.watching.period_ms))
            return 2;
    }
    if (optind == argc)
        return 2;
    setvbuf(stdout, NULL, _IOLBF, 0);

    struct event_base *loop = loop_new();
    int result = -1;
    if ((probe.kube = kube_open(loop, &options, &probe.err))) {
        probe.discovery = discovery_new(probe.kube);
        probe.resume = timer_new(loop, on_resume, &probe);
        result = run(&probe, argv[optind], argv + optind + 1);
    }
    if (result < 0)
        fprintf(stderr, "%s\n", probe.err.message);
    timer_free(probe.resume);
    discovery_free(probe.discovery);
    kube_close(probe.kube);
    loop_free(loop);
    /* A failure exits with 3, because a sanitizer exits with 1. */
    return result < 0 ? 3 : 0;
}
