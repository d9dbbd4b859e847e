#include "oci/location.h"

#include "base/text.h"
#include "kube/config/proxy.h"

char *location_follow(const char *registry, const char *from, const char *target, struct error *err)
{
    AUTO(url_free) struct url url = { 0 };
    AUTO_FREE char *text = is_empty(target) ? NULL : url_resolve(from, target, &url);
    if (!text || url.userinfo || !(same(url.scheme, "https") || same(url.scheme, "http"))) {
        error_set(err, "an address that is not a usable URL");
        return NULL;
    }
    if (same(url.scheme, "http") && !(is_loopback_host(url.host) && location_is_loopback(from) &&
                                      location_is_loopback(registry))) {
        error_set(err, "%.253s over plain HTTP, which is only for registries on loopback",
                  url.host);
        return NULL;
    }
    return take(&text);
}

bool location_is_loopback(const char *url)
{
    AUTO(url_free) struct url parsed = { 0 };
    return url_parse(url, &parsed) && is_loopback_host(parsed.host);
}

bool location_same_origin(const char *a, const char *b)
{
    AUTO(url_free) struct url first = { 0 }, second = { 0 };
    return url_parse(a, &first) && url_parse(b, &second) && same(first.scheme, second.scheme) &&
           same(first.host, second.host) && first.port == second.port;
}
