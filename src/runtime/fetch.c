#include "runtime/fetch.h"

#include <strings.h>

#include "base/duration.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/client/transport.h"
#include "kube/config/proxy.h"

#define MAX_HEADERS (64 * KIB)
#define MAX_ERROR_BODY (64 * KIB)
#define MAX_RETRY_AFTER (24 * HOUR)

struct fetcher {
    struct transport *transport;
    /* This timer ends the request: when the transfer stalls, or at once when libcurl has finished.
     * `done` runs from the timer, because it may free the transport. */
    struct timer *end;
    void (*done)(const struct fetch_reply *reply, void *arg);
    void *arg;

    CURL *easy;
    struct curl_slist *headers;
    size_t max_body, header_bytes;
    curl_off_t moved;
    bool overflowed;
    struct fetch_reply reply;
};

static bool succeeded(const struct fetcher *fetcher)
{
    long status = 0;
    curl_easy_getinfo(fetcher->easy, CURLINFO_RESPONSE_CODE, &status);
    return status / 100 == 2;
}

static bool is_header(struct span name, const char *wanted)
{
    return name.size == strlen(wanted) && strncasecmp(name.data, wanted, name.size) == 0;
}

static size_t on_header(const char *data, size_t one UNUSED, size_t size, void *arg)
{
    struct fetcher *fetcher = arg;
    struct fetch_reply *reply = &fetcher->reply;
    if ((fetcher->header_bytes += size) > MAX_HEADERS)
        return 0;
    struct span value = { data, size }, name;
    span_split(&value, ':', &name);
    struct buf *kept = is_header(name, "Location")                ? &reply->location
                       : is_header(name, "WWW-Authenticate")      ? &reply->challenge
                       : is_header(name, "Docker-Content-Digest") ? &reply->digest
                                                                  : NULL;
    if (kept && value.data) {
        if (kept != &reply->challenge)
            buf_free(kept);
        buf_separate(kept, ", ");
        buf_add_span(kept, span_trim(value));
    }
    return size;
}

static size_t on_body(const char *data, size_t one UNUSED, size_t size, void *arg)
{
    struct fetcher *fetcher = arg;
    size_t max_body = succeeded(fetcher) ? fetcher->max_body : MAX_ERROR_BODY;
    fetcher->overflowed = !buf_add_within(&fetcher->reply.body, data, size, max_body);
    return fetcher->overflowed ? 0 : size;
}

static int on_progress(void *arg, curl_off_t to_receive UNUSED, curl_off_t received,
                       curl_off_t to_send UNUSED, curl_off_t sent)
{
    struct fetcher *fetcher = arg;
    if (received + sent > fetcher->moved) {
        fetcher->moved = received + sent;
        timer_after(fetcher->end, FETCH_STALL_SECONDS * SECOND);
    }
    return 0;
}

static void end_with(struct fetcher *fetcher, enum fetch_outcome outcome, const char *cause)
{
    fetcher->reply.outcome = outcome;
    text_copy(fetcher->reply.cause, sizeof fetcher->reply.cause, cause);
    timer_after(fetcher->end, 0);
}

static enum fetch_outcome outcome_of(const struct fetcher *fetcher, CURLcode code)
{
    if (fetcher->overflowed)
        return succeeded(fetcher) ? FETCH_TOO_LARGE : FETCH_ANSWERED;
    switch (code) {
    case CURLE_OK:
        return FETCH_ANSWERED;
    case CURLE_OPERATION_TIMEDOUT:
        return FETCH_STALLED;
    case CURLE_SSL_CONNECT_ERROR:
        return FETCH_NO_TLS;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return FETCH_UNTRUSTED;
    default:
        return FETCH_FAILED;
    }
}

static void on_finished(void *owner, CURLcode code)
{
    struct fetcher *fetcher = owner;
    long os_error = 0;
    curl_off_t seconds = 0;
    curl_easy_getinfo(fetcher->easy, CURLINFO_RETRY_AFTER, &seconds);
    fetcher->reply.retry_after = MIN(MAX(seconds, 0), MAX_RETRY_AFTER / SECOND) * SECOND;
    curl_easy_getinfo(fetcher->easy, CURLINFO_RESPONSE_CODE, &fetcher->reply.status);
    curl_easy_getinfo(fetcher->easy, CURLINFO_OS_ERRNO, &os_error);
    /* libcurl's detailed message is not used, because it contains times and addresses that vary. */
    const char *cause = fetcher->header_bytes > MAX_HEADERS ? "its reply has too many headers"
                        : code == CURLE_COULDNT_CONNECT && os_error ? strerror((int)os_error)
                                                                    : curl_easy_strerror(code);
    enum fetch_outcome outcome = outcome_of(fetcher, code);
    fetcher_stop(fetcher);
    end_with(fetcher, outcome, cause);
}

static void on_end(void *arg)
{
    struct fetcher *fetcher = arg;
    fetcher_stop(fetcher);
    fetcher->done(&fetcher->reply, fetcher->arg);
}

struct fetcher *fetcher_new(struct event_base *loop,
                            void (*done)(const struct fetch_reply *reply, void *arg), void *arg)
{
    struct fetcher *fetcher = NEW(struct fetcher);
    *fetcher = (struct fetcher){ .transport = transport_new(loop, on_finished),
                                 .end = timer_new(loop, on_end, fetcher),
                                 .done = done,
                                 .arg = arg };
    return fetcher;
}

/* Rebuilds the URL from its parsed parts, so that libcurl connects to the host that was checked. */
static int set_url(CURL *easy, const struct fetch_request *request, struct error *err)
{
    const char *url = request->url;
    const char *authority = strstr(url, "://");
    AUTO(config_free) struct config config = { 0 };
    if (!authority || !url_parse(url, &config.server))
        return fail(err, "its address is not a URL");
    if (proxy_choose(&config.server, NULL, &config.proxy, err) < 0)
        return -1;
    set_string(&config.server.prefix, "");
    buf_add_span(&config.ca.data, request->ca);
    authority += strlen("://");
    transport_configure(easy, &config, authority + strcspn(authority, "/?#"));
    return 0;
}

static void add_header(struct fetcher *fetcher, const char *name, const char *value)
{
    /* A header line with no value makes libcurl leave out its default for that header. */
    AUTO_FREE char *line = format("%s:%s%s", name, value ? " " : "", or_empty(value));
    fetcher->headers = must(curl_slist_append(fetcher->headers, line));
}

static void reply_free(struct fetch_reply *reply)
{
    buf_free(&reply->location);
    buf_free(&reply->challenge);
    buf_free(&reply->digest);
    buf_free(&reply->body);
}

void fetcher_start(struct fetcher *fetcher, const struct fetch_request *request,
                   const char *authorization)
{
    fetcher_stop(fetcher);
    reply_free(&fetcher->reply);
    fetcher->reply = (struct fetch_reply){ .outcome = FETCH_STALLED };
    fetcher->max_body = request->max_body;
    fetcher->header_bytes = 0;
    fetcher->moved = 0;
    fetcher->overflowed = false;
    timer_after(fetcher->end, FETCH_STALL_SECONDS * SECOND);

    CURL *easy = fetcher->easy = must(curl_easy_init());
    struct error err;
    if (set_url(easy, request, &err) < 0) {
        end_with(fetcher, FETCH_FAILED, err.message);
        return;
    }
    add_header(fetcher, "User-Agent", "baton/" BATON_VERSION);
    add_header(fetcher, "Accept", request->accept ? request->accept : "*/*");
    add_header(fetcher, "Content-Type", request->content_type);
    add_header(fetcher, "Authorization", authorization);
    add_header(fetcher, "Expect", NULL);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, fetcher->headers);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (same(request->method, "HEAD")) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    } else if (!same(request->method, "GET")) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)request->body.size);
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, or_empty(request->body.data));
    }
    curl_easy_setopt(easy, CURLOPT_PRIVATE, fetcher);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, fetcher);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, fetcher);
    curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(easy, CURLOPT_XFERINFODATA, fetcher);
    curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    CURLMcode code = transport_add(fetcher->transport, easy);
    if (code != CURLM_OK)
        end_with(fetcher, FETCH_FAILED, curl_multi_strerror(code));
}

void fetcher_stop(struct fetcher *fetcher)
{
    if (fetcher->easy) {
        transport_remove(fetcher->transport, fetcher->easy);
        curl_easy_cleanup(take(&fetcher->easy));
    }
    curl_slist_free_all(take(&fetcher->headers));
    timer_cancel(fetcher->end);
}

void fetcher_free(struct fetcher *fetcher)
{
    fetcher_stop(fetcher);
    reply_free(&fetcher->reply);
    transport_free(fetcher->transport);
    timer_free(fetcher->end);
    free(fetcher);
}
