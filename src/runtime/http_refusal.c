#include "runtime/http_refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/vec.h"
#include "kube/status.h"

#define LINGER (10 * SECOND)
#define MAX_LINGERING 64

struct lingerer {
    struct event *event;
    int64_t until;
};

static struct vec lingering;

static void stop_lingering(struct lingerer *lingerer)
{
    int fd = event_get_fd(lingerer->event);
    event_free(lingerer->event);
    close(fd);
    vec_remove(&lingering, lingerer);
    free(lingerer);
}

static void discard_input(evutil_socket_t fd, short what, void *arg)
{
    struct lingerer *lingerer = arg;
    char sink[16 * KIB];
    ssize_t size = what & EV_READ ? recv(fd, sink, sizeof sink, 0) : 0;
    if (!size || (size < 0 && errno != EAGAIN) || clock_now() > lingerer->until)
        stop_lingering(lingerer);
}

/* Closing a socket with unread input resets it, and a client that is still sending would lose the
 * answer. So a copy of the socket is read out for a moment after evhttp has closed its own. */
static void linger(struct bufferevent *connection)
{
    int fd = lingering.count < MAX_LINGERING
                 ? fcntl(bufferevent_getfd(connection), F_DUPFD_CLOEXEC, 0)
                 : -1;
    if (fd < 0)
        return;
    struct lingerer *lingerer = NEW(struct lingerer);
    lingerer->until = clock_now() + LINGER;
    lingerer->event = must(event_new(bufferevent_get_base(connection), fd, EV_READ | EV_PERSIST,
                                     discard_input, lingerer));
    event_add(lingerer->event, &(struct timeval){ .tv_sec = LINGER / SECOND });
    vec_push(&lingering, lingerer);
}

static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *info, void *arg)
{
    char page[1024];
    ev_ssize_t size = info->n_added ? evbuffer_copyout(output, page, sizeof page - 1) : -1;
    if (size < 0)
        return;
    page[size] = '\0';
    if (!has_suffix(page, "</BODY></HTML>\n"))
        return;

    bool too_large = strstr(page, "<TITLE>413 ") != NULL;
    int code = too_large ? 413 : 400;
    AUTO_FREE char *status = status_text(
        code, too_large ? "baton: the request's body is too large"
                        : "baton: the request is not valid HTTP, or its head is too large");
    evbuffer_drain(output, (size_t)size);
    evbuffer_add_printf(output,
                        "HTTP/1.1 %d Refused\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                        code, strlen(status), status);
    linger(arg);
}

void refusal_watch(struct bufferevent *connection)
{
    must(evbuffer_add_cb(bufferevent_get_output(connection), on_output, connection));
}

void refusal_enable(struct bufferevent *connection, bool enabled)
{
    evbuffer_remove_cb(bufferevent_get_output(connection), on_output, connection);
    if (enabled)
        refusal_watch(connection);
}

void refusal_stop(void)
{
    while (lingering.count)
        stop_lingering(lingering.items[0]);
    vec_free(&lingering);
}
