#include "kube/url.h"

#include <ctype.h>

#include "base/text.h"

static char *lower_case(struct span text)
{
    char *copy = xstrndup(text.data, text.size);
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

static bool read_authority(struct url *url)
{
    const char *host = url->authority, *end, *port;
    if (*host == '[') {
        if (!(end = strchr(++host, ']')))
            return false;
        port = end + 1;
    } else {
        port = end = host + strcspn(host, ":");
    }
    url->host = lower_case(span_between(host, end));
    int64_t number = same(url->scheme, "https") ? 443 : same(url->scheme, "http") ? 80 : 1080;
    if (*port && (*port != ':' || (port[1] && !parse_integer(span_of(port + 1), &number))))
        return false;
    url->port = (int)number;
    return *url->host && !strpbrk(url->authority, " \\<>\"{}|^`") && number > 0 && number < 65536;
}

bool url_parse(const char *text, struct url *ret)
{
    for (const char *at = text; *at; at++)
        if (iscntrl((unsigned char)*at))
            return false;
    AUTO(url_free) struct url url = { 0 };
    const char *mark = strstr(text, "://"), *start = mark ? mark + 3 : text;
    const char *path = start + strcspn(start, "/?#"), *end = path + strcspn(path, "?#");
    url.scheme = lower_case(mark ? span_between(text, mark) : span_of("http"));
    if ((mark = memrchr(start, '@', (size_t)(path - start)))) {
        url.userinfo = xstrndup(start, (size_t)(mark - start));
        start = mark + 1;
    }
    url.authority = xstrndup(start, (size_t)(path - start));
    while (end > path && end[-1] == '/')
        end--;
    struct buf prefix = { 0 };
    for (; path < end; path++)
        buf_add_span(&prefix, *path == ' ' ? span_of("%20") : (struct span){ path, 1 });
    url.prefix = buf_take(&prefix);
    if (!read_authority(&url))
        return false;
    *ret = url;
    url = (struct url){ 0 };
    return true;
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
