#include "node/provider/socket.h"

#include <assert.h>

#include "base/text.h"
#include "kube/client/transport.h"

#define REQUEST_SECONDS 30L
#define MAX_QUOTED 300 /* the most bytes of a reply that an error message quotes */

struct host_socket {
    struct transport *transport;
    const char *path;
    CURL *easy;
    char *request;
    struct buf body;
    void (*done)(const struct host_reply *reply, void *arg);
    void *arg;
};

static size_t on_data(char *data, size_t size, size_t count, void *arg)
{
    struct host_socket *socket = arg;
    return buf_add_within(&socket->body, data, size * count, HOST_MAX_REPLY) ? size * count : 0;
}

static char *summarise(const struct host_socket *socket, CURLcode code, long status)
{
    if (code == CURLE_COULDNT_CONNECT)
        return format("cannot connect to %s; check --socket, and that the pod may use the socket",
                      socket->path);
    if (code == CURLE_WRITE_ERROR)
        return format("%s: the reply is over the limit of %zu KiB", socket->request,
                      HOST_MAX_REPLY / KIB);
    if (code != CURLE_OK)
        return format("%s: %s", socket->request, curl_easy_strerror(code));
    struct span quoted = span_trim(buf_span(&socket->body));
    quoted.size = MIN(quoted.size, MAX_QUOTED);
    return format("%s: unexpected reply %ld \"%.*s\"", socket->request, status, SPAN_ARG(quoted));
}

static void on_finished(void *owner, CURLcode code)
{
    struct host_socket *socket = owner;
    long status = 0;
    if (code == CURLE_OK)
        curl_easy_getinfo(socket->easy, CURLINFO_RESPONSE_CODE, &status);
    AUTO_FREE char *summary = summarise(socket, code, status);
    AUTO_BUF struct buf body = { 0 };
    buf_replace(&body, &socket->body);
    host_socket_cancel(socket);
    socket->done(&(struct host_reply){ (int)status, buf_span(&body), summary }, socket->arg);
}

struct host_socket *host_socket_new(struct event_base *loop, const char *path, void *arg)
{
    struct host_socket *socket = NEW(struct host_socket);
    *socket = (struct host_socket){ transport_new(loop, on_finished), path, .arg = arg };
    return socket;
}

void host_socket_free(struct host_socket *socket)
{
    host_socket_cancel(socket);
    transport_free(socket->transport);
    free(socket);
}

void host_socket_send(struct host_socket *socket, const char *method, const char *path,
                      void (*done)(const struct host_reply *reply, void *arg))
{
    assert(!socket->easy);
    AUTO_FREE char *url = format("http://localhost%s", path);
    CURL *easy = socket->easy = must(curl_easy_init());
    socket->request = format("%s %s", method, path);
    socket->done = done;
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, socket->path);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, REQUEST_SECONDS);
    /* Never reuse a connection. On a reused connection, libcurl resends a request that got no
     * answer, which could run a command twice. */
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, socket);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, socket);
    if (same(method, "POST"))
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, "");
    /* libcurl refuses a new handle only when it is out of memory. */
    must(transport_add(socket->transport, easy) == CURLM_OK ? easy : NULL);
}

void host_socket_cancel(struct host_socket *socket)
{
    if (!socket->easy)
        return;
    transport_remove(socket->transport, socket->easy);
    curl_easy_cleanup(take(&socket->easy));
    free(take(&socket->request));
    buf_free(&socket->body);
}
