#include "kube/client/transport.h"

#include <assert.h>
#include <fcntl.h>

#include <event2/event.h>

#include "base/libcurl.h"
#include "base/loop.h"
#include "base/text.h"

#define MAX_CACHED_CONNECTIONS 128L
/* This is below the idle timeouts of API servers and common load balancers, so that a write seldom
 * uses a connection that has just been closed. */
#define MAX_IDLE_SECONDS 25L
#define CONNECT_SECONDS 10L
#define KEEPALIVE_IDLE_SECONDS 15L
#define KEEPALIVE_INTERVAL_SECONDS 5L

struct transport {
    struct event_base *loop;
    CURLM *multi;
    struct timer *timer;
    struct event *kick;
    struct vec sockets; /* Each item is the struct event of one socket. */
    bool busy;
    void (*finished)(void *owner, CURLcode code);
};

static void drive(struct transport *transport, curl_socket_t fd, int ready)
{
    int count;
    transport->busy = true;
    curl_multi_socket_action(transport->multi, fd, ready, &count);
    transport->busy = false;
    for (CURLMsg *message; (message = curl_multi_info_read(transport->multi, &count));) {
        char *owner = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        transport->finished(owner, message->data.result);
    }
}

static void on_ready(evutil_socket_t fd, short what, void *arg)
{
    drive(arg, fd,
          (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(void *arg)
{
    drive(arg, CURL_SOCKET_TIMEOUT, 0);
}

static void on_kick(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    on_timer(arg);
}

static int set_socket(CURL *easy UNUSED, curl_socket_t fd, int wanted, void *arg, void *old)
{
    struct transport *transport = arg;
    if (old) {
        vec_remove(&transport->sockets, old);
        event_free(old);
    }
    struct event *event = NULL;
    if (wanted != CURL_POLL_REMOVE) {
        int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
        event = must(event_new(transport->loop, fd, (short)(what | EV_PERSIST), on_ready, arg));
        loop_add(event, NULL);
        vec_push(&transport->sockets, event);
    }
    curl_multi_assign(transport->multi, fd, event);
    return 0;
}

static int set_timer(CURLM *multi UNUSED, long delay_ms, void *arg)
{
    struct transport *transport = arg;
    if (delay_ms < 0)
        timer_cancel(transport->timer);
    else
        timer_after(transport->timer, delay_ms);
    return 0;
}

struct transport *transport_new(struct event_base *loop,
                                void (*finished)(void *owner, CURLcode code))
{
    libcurl_init();
    struct transport *transport = NEW(struct transport);
    *transport = (struct transport){ .loop = loop,
                                     .multi = must(curl_multi_init()),
                                     .timer = timer_new(loop, on_timer, transport),
                                     .kick = must(event_new(loop, -1, 0, on_kick, transport)),
                                     .finished = finished };
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETFUNCTION, set_socket);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_MAXCONNECTS, MAX_CACHED_CONNECTIONS);
    return transport;
}

void transport_free(struct transport *transport)
{
    curl_multi_cleanup(transport->multi);
    VEC_FOREACH (struct event *, event, &transport->sockets)
        event_free(event);
    vec_free(&transport->sockets);
    timer_free(transport->timer);
    event_free(transport->kick);
    free(transport);
}

CURLMcode transport_add(struct transport *transport, CURL *easy)
{
    assert(!transport->busy);
    /* This event starts the transfer one turn of the loop sooner than libcurl's timer would. */
    event_active(transport->kick, EV_TIMEOUT, 0);
    return curl_multi_add_handle(transport->multi, easy);
}

void transport_remove(struct transport *transport, CURL *easy)
{
    assert(!transport->busy);
    curl_multi_remove_handle(transport->multi, easy);
}

bool transport_busy(const struct transport *transport)
{
    return transport->busy;
}

static void set_blob(CURL *easy, CURLoption option, const struct pem_source *source)
{
    struct curl_blob blob = { source->data.data, source->data.size, CURL_BLOB_COPY };
    if (blob.len)
        curl_easy_setopt(easy, option, &blob);
}

static void set_tls(CURL *easy, const struct config *config)
{
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, config->insecure ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, config->insecure ? 0L : 2L);
    set_blob(easy, CURLOPT_SSLCERT_BLOB, &config->certificate);
    set_blob(easy, CURLOPT_SSLKEY_BLOB, &config->key);
    set_blob(easy, CURLOPT_CAINFO_BLOB, &config->ca);
    if (config->ca.data.size || config->insecure) {
        /* Clear libcurl's default CA locations, or the system's root certificates would be trusted
         * as well. */
        curl_easy_setopt(easy, CURLOPT_CAINFO, (char *)NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, (char *)NULL);
        return;
    }
    if (!is_empty(getenv("SSL_CERT_FILE")))
        curl_easy_setopt(easy, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    if (!is_empty(getenv("SSL_CERT_DIR")))
        curl_easy_setopt(easy, CURLOPT_CAPATH, getenv("SSL_CERT_DIR"));
}

static void set_proxy(CURL *easy, const struct config *config)
{
    const struct url *proxy = &config->proxy;
    AUTO_BUF struct buf url = { 0 };
    if (proxy->scheme) {
        /* With socks5, Go lets the proxy resolve host names. libcurl calls that socks5h. */
        buf_printf(&url, "%s://", same(proxy->scheme, "socks5") ? "socks5h" : proxy->scheme);
        if (proxy->userinfo)
            buf_printf(&url, "%s@", proxy->userinfo);
        buf_add_host_port(&url, proxy->host, proxy->port);
    }
    /* Set the proxy even if it is empty, or libcurl would read the environment by its own rules. */
    curl_easy_setopt(easy, CURLOPT_PROXY, buf_text(&url));
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (same(proxy->scheme, "https")) {
        set_blob(easy, CURLOPT_PROXY_CAINFO_BLOB, &config->ca);
        curl_easy_setopt(easy, CURLOPT_PROXY_SSL_VERIFYPEER, config->insecure ? 0L : 1L);
        curl_easy_setopt(easy, CURLOPT_PROXY_SSL_VERIFYHOST, config->insecure ? 0L : 2L);
    }
}

static int close_on_exec(void *arg UNUSED, curl_socket_t fd, curlsocktype purpose UNUSED)
{
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

struct curl_slist *transport_configure(CURL *easy, const struct config *config, const char *path)
{
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, MAX_IDLE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, close_on_exec);
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Without this option, removing a handle would block the loop until the handle's DNS lookup
     * ends. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    set_tls(easy, config);
    set_proxy(easy, config);

    /* libcurl takes the TLS server name from the URL. So tls-server-name goes in the URL, and the
     * real address in CURLOPT_CONNECT_TO. */
    const struct url *server = &config->server;
    AUTO_BUF struct buf url = { 0 };
    buf_printf(&url, "%s://", server->scheme);
    buf_add_host_port(&url, config->tls_server_name ? config->tls_server_name : server->host,
                      server->port);
    buf_add_text(&url, server->prefix);
    buf_add_text(&url, path);
    curl_easy_setopt(easy, CURLOPT_URL, buf_text(&url));
    if (!config->tls_server_name)
        return NULL;
    AUTO_BUF struct buf route = { 0 };
    buf_add_text(&route, "::");
    buf_add_host_port(&route, server->host, server->port);
    struct curl_slist *routes = must(curl_slist_append(NULL, buf_text(&route)));
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, routes);
    return routes;
}

void transport_explain(CURL *easy, const struct config *config, CURLcode code, const char *detail,
                       struct error *err)
{
    const char *what = "cannot reach";
    const char *fix = "check that the cluster is running and that this is its address";
    long cause = 0, tunnel_status = 0;
    curl_easy_getinfo(easy, CURLINFO_OS_ERRNO, &cause);
    curl_easy_getinfo(easy, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    if (code == CURLE_COULDNT_CONNECT && cause)
        detail = strerror((int)cause);
    else if (!*detail)
        detail = curl_easy_strerror(code);

    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
        what = "cannot verify the certificate of";
        fix = strstr(detail, "name")
                  ? "set server or tls-server-name to a name that the certificate lists"
                  : "check the cluster's certificate-authority and the clock";
    } else if (code == CURLE_SSL_CONNECT_ERROR || code == CURLE_SSL_CERTPROBLEM ||
               strstr(detail, " alert ")) {
        what = "cannot set up TLS with";
        fix = "check that the server speaks HTTPS and accepts the client certificate";
    } else if (config->proxy.scheme &&
               (tunnel_status >= 300 || code == CURLE_COULDNT_CONNECT || code == CURLE_PROXY ||
                code == CURLE_COULDNT_RESOLVE_PROXY)) {
        fix = "check proxy-url, or HTTPS_PROXY and NO_PROXY";
    } else if (code == CURLE_GOT_NOTHING || code == CURLE_PARTIAL_FILE ||
               code == CURLE_RECV_ERROR || code == CURLE_SEND_ERROR) {
        what = "lost the connection to";
        fix = "check that the cluster is running, and try again";
    }
    AUTO_BUF struct buf printable = { 0 };
    buf_add_printable(&printable, detail);
    error_set(err, "%s the API server at %s%s%s: %s; %s", what, config->address,
              config->proxy.scheme ? " through the proxy " : "", or_empty(config->proxy.authority),
              buf_text(&printable), fix);
}
