#include "kube/config/url.h"

#include <ctype.h>

#include <curl/curl.h>

#include "base/libcurl.h"
#include "base/text.h"

static CURLU *handle_new(void)
{
    libcurl_init();
    return must(curl_url());
}

static void handle_free(CURLU **handle)
{
    curl_url_cleanup(*handle);
}

/* Returns a copy of one part of the URL, or NULL if the URL lacks that part. */
static char *get_part(CURLU *handle, CURLUPart part)
{
    char *text = NULL;
    curl_url_get(handle, part, &text, 0);
    char *copy = xstrdup(text);
    curl_free(text);
    return copy;
}

static char *get_userinfo(CURLU *handle)
{
    AUTO_FREE char *user = get_part(handle, CURLUPART_USER);
    AUTO_FREE char *password = get_part(handle, CURLUPART_PASSWORD);
    return password ? join_with(or_empty(user), ":", password) : take(&user);
}

/* Returns the path without final slashes, and with spaces escaped. */
static char *get_prefix(CURLU *handle)
{
    AUTO_FREE char *path = get_part(handle, CURLUPART_PATH);
    struct buf prefix = { 0 };
    for (const char *at = or_empty(path); at[strspn(at, "/")]; at++)
        buf_add_span(&prefix, *at == ' ' ? span_of("%20") : (struct span){ at, 1 });
    return buf_take(&prefix);
}

static bool read_parts(CURLU *handle, struct url *ret)
{
    AUTO_FREE char *scheme = get_part(handle, CURLUPART_SCHEME);
    AUTO_FREE char *host = get_part(handle, CURLUPART_HOST);
    AUTO_FREE char *zone = get_part(handle, CURLUPART_ZONEID);
    AUTO_FREE char *port = get_part(handle, CURLUPART_PORT);
    int64_t number = same(scheme, "https") ? 443 : same(scheme, "http") ? 80 : 1080;
    if (!scheme || is_empty(host) || (port && !parse_integer(span_of(port), &number)) || !number)
        return false;

    bool bracketed = *host == '[';
    char *bare = format("%.*s%s%s", (int)strlen(host) - 2 * bracketed, host + bracketed,
                        zone ? "%25" : "", or_empty(zone));
    *ret = (struct url){
        .scheme = take(&scheme),
        .userinfo = get_userinfo(handle),
        .authority =
            format(bracketed ? "[%s]%s%s" : "%s%s%s", bare, port ? ":" : "", or_empty(port)),
        .host = bare,
        .port = (int)number,
        .prefix = get_prefix(handle),
    };
    for (char *at = ret->host; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return true;
}

bool url_parse(const char *text, struct url *ret)
{
    const unsigned flags = CURLU_NON_SUPPORT_SCHEME | CURLU_ALLOW_SPACE | CURLU_PATH_AS_IS;
    AUTO(handle_free) CURLU *handle = handle_new();
    AUTO_FREE char *absolute = format("%s%s", strstr(text, "://") ? "" : "http://", text);
    /* libcurl accepts one or three slashes after the scheme, where kubectl would find no host. */
    return strspn(strchr(absolute, ':') + 1, "/") == 2 &&
           curl_url_set(handle, CURLUPART_URL, absolute, flags) == CURLUE_OK &&
           read_parts(handle, ret);
}

char *url_resolve(const char *base, const char *reference, struct url *ret)
{
    AUTO(handle_free) CURLU *handle = handle_new();
    if (curl_url_set(handle, CURLUPART_URL, base, 0) != CURLUE_OK ||
        curl_url_set(handle, CURLUPART_URL, reference, 0) != CURLUE_OK ||
        curl_url_set(handle, CURLUPART_FRAGMENT, NULL, 0) != CURLUE_OK)
        return NULL;
    AUTO_FREE char *text = get_part(handle, CURLUPART_URL);
    return text && read_parts(handle, ret) ? take(&text) : NULL;
}

void url_free(struct url *url)
{
    free(url->scheme);
    free(url->userinfo);
    free(url->authority);
    free(url->host);
    free(url->prefix);
    *url = (struct url){ 0 };
}

void buf_add_host_port(struct buf *buf, const char *host, int port)
{
    buf_printf(buf, strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port);
}
