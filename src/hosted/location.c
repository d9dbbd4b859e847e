#include "hosted/location.h"

#include <curl/curl.h>

#include "base/text.h"
#include "kube/proxy.h"

static char *resolve(const char *base, const char *target)
{
    CURLU *url = must(curl_url());
    char *text = NULL;
    if (curl_url_set(url, CURLUPART_URL, base, 0) == CURLUE_OK &&
        curl_url_set(url, CURLUPART_URL, target, 0) == CURLUE_OK &&
        curl_url_set(url, CURLUPART_FRAGMENT, NULL, 0) == CURLUE_OK)
        curl_url_get(url, CURLUPART_URL, &text, 0);
    char *copy = xstrdup(text);
    curl_free(text);
    curl_url_cleanup(url);
    return copy;
}

char *location_follow(const char *registry, const char *from, const char *target, struct error *err)
{
    AUTO_FREE char *text = is_empty(target) ? NULL : resolve(from, target);
    AUTO(url_free) struct url url = { 0 };
    if (!text || !url_parse(text, &url) || url.userinfo ||
        !(same(url.scheme, "https") || same(url.scheme, "http"))) {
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
