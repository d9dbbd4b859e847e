#include "kube/config/proxy.h"

#include <arpa/inet.h>
#include <strings.h>

#include "base/text.h"

/* Parses an IP address. An IPv4 address is stored in its IPv6-mapped form. */
static bool parse_address(const char *text, struct in6_addr *ret)
{
    *ret = (struct in6_addr){ .s6_addr = { [10] = 0xff, [11] = 0xff } };
    return inet_pton(AF_INET, text, &ret->s6_addr[12]) == 1 || inet_pton(AF_INET6, text, ret) == 1;
}

static bool in_network(const char *host, const char *network, int64_t bits)
{
    struct in6_addr a, b;
    if (!parse_address(host, &a) || !parse_address(network, &b) || bits < 0 || bits > 128 ||
        IN6_IS_ADDR_V4MAPPED(&a) != IN6_IS_ADDR_V4MAPPED(&b))
        return false;
    if (!strchr(network, ':'))
        bits += 96;
    for (int i = 0; i < MIN(bits, 128); i++)
        if ((a.s6_addr[i / 8] ^ b.s6_addr[i / 8]) & (0x80 >> i % 8))
            return false;
    return true;
}

/* True if one NO_PROXY entry matches the server. The entry's text is overwritten. */
static bool entry_matches(char *entry, const struct url *server)
{
    int64_t number;
    char *mark = strchr(entry, '/');
    if (mark) {
        *mark = '\0';
        return parse_integer(span_of(mark + 1), &number) && in_network(server->host, entry, number);
    }
    if (same(entry, "*") || in_network(server->host, entry, 128))
        return true;

    struct in6_addr address;
    AUTO(url_free) struct url named = { 0 };
    if (!url_parse(after_prefix(entry, "*.") ? entry + 1 : entry, &named))
        return false;
    bool has_port = (mark = strrchr(entry, ':')) && !strchr(mark, ']');
    if (has_port && named.port != server->port)
        return false;
    if (parse_address(server->host, &address))
        return in_network(server->host, named.host, 128);
    const char *domain = named.host;
    AUTO_FREE char *suffix = format("%s%s", *domain == '.' ? "" : ".", domain);
    return same(server->host, domain) || has_suffix(server->host, suffix);
}

bool is_loopback_host(const char *host)
{
    return same(host, "localhost") || in_network(host, "127.0.0.0", 8) ||
           in_network(host, "::1", 128);
}

bool proxy_exempts(const char *no_proxy, const struct url *server)
{
    if (is_loopback_host(server->host))
        return true;
    for (struct span rest = span_of(no_proxy), field; span_split(&rest, ',', &field);) {
        field = span_trim(field);
        AUTO_FREE char *entry = xstrndup(field.data, field.size);
        if (entry_matches(entry, server))
            return true;
    }
    return false;
}

static const char *variable_set(const char *upper, const char *lower)
{
    return is_empty(getenv(upper)) ? lower : upper;
}

int proxy_choose(const struct url *server, const char *proxy_url, struct url *ret,
                 struct error *err)
{
    const char *source = "proxy-url", *text = proxy_url;
    if (is_empty(proxy_url)) {
        source = same(server->scheme, "https") ? variable_set("HTTPS_PROXY", "https_proxy")
                                               : variable_set("HTTP_PROXY", "http_proxy");
        text = getenv(source);
        if (is_empty(text) || proxy_exempts(getenv(variable_set("NO_PROXY", "no_proxy")), server)) {
            *ret = (struct url){ 0 };
            return 0;
        }
    }
    /* The message never quotes the proxy's URL, which may contain a password. */
    struct url proxy = { 0 };
    if (!url_parse(text, &proxy) || (text == proxy_url && !strstr(text, "://")) ||
        !(same(proxy.scheme, "http") || same(proxy.scheme, "https") ||
          same(proxy.scheme, "socks5") || same(proxy.scheme, "socks5h"))) {
        url_free(&proxy);
        return fail(err,
                    "%s is not the URL of a proxy; write http://, https:// or socks5:// and "
                    "then HOST:PORT",
                    source);
    }
    *ret = proxy;
    return 0;
}
