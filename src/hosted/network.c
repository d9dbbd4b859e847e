#include "hosted/network.h"

#include <arpa/inet.h>

#include "base/text.h"

struct range {
    uint32_t first, last;
};

static int parse_range(const char *field, const char *text, int64_t shortest, int64_t longest,
                       struct range *ret, struct error *err)
{
    AUTO_FREE char *base = xstrndup(text, strcspn(text, "/"));
    struct in_addr address;
    int64_t length;
    if (inet_pton(AF_INET, base, &address) != 1 ||
        !parse_integer(span_of(after_prefix(text + strlen(base), "/")), &length) ||
        length < shortest || length > longest)
        return fail(err, "spec.network.%s \"%s\" must be an IPv4 range from /%d to /%d", field,
                    text, (int)shortest, (int)longest);
    uint32_t first = ntohl(address.s_addr), hosts = UINT32_MAX >> length;
    if (first & hosts)
        return fail(err, "spec.network.%s \"%s\" must start with its range's first address", field,
                    text);
    *ret = (struct range){ first, first | hosts };
    return 0;
}

static void format_address(uint32_t address, char *out)
{
    inet_ntop(AF_INET, &(struct in_addr){ htonl(address) }, out, INET_ADDRSTRLEN);
}

static int read_advertised(const json_t *cluster, struct hosted_network *ret, struct error *err)
{
    const char *given = json_string_at(cluster, "spec.network.advertiseAddress");
    const char *endpoint = json_text_at(cluster, "spec.endpoint");
    endpoint = after_prefix(endpoint, "https://") ? endpoint + strlen("https://") : endpoint;
    AUTO_FREE char *host = xstrndup(endpoint, strcspn(endpoint, ":"));
    struct in_addr address;
    /* An EndpointSlice may not have a loopback, link-local or unspecified address. */
    bool usable = inet_pton(AF_INET, given ? given : host, &address) == 1 && address.s_addr &&
                  ntohl(address.s_addr) >> 24 != 127 && ntohl(address.s_addr) >> 16 != 0xa9fe;
    if (usable)
        format_address(ntohl(address.s_addr), ret->advertised);
    else if (given)
        return fail(err,
                    "spec.network.advertiseAddress \"%s\" must be an IPv4 address that "
                    "workers can reach",
                    given);
    return 0;
}

int hosted_network_read(const json_t *cluster, struct hosted_network *ret, struct error *err)
{
    const char *pod_cidr = json_string_at(cluster, "spec.network.podCIDR"),
               *service_cidr = json_string_at(cluster, "spec.network.serviceCIDR");
    *ret = (struct hosted_network){ pod_cidr ? pod_cidr : DEFAULT_POD_CIDR,
                                    .service_cidr =
                                        service_cidr ? service_cidr : DEFAULT_SERVICE_CIDR };
    /* Each node gets a /24 of the pods' range, and DNS has the tenth address of the Services'. */
    struct range pods = { 0 }, services = { 0 };
    if (parse_range("podCIDR", ret->pod_cidr, 8, 24, &pods, err) < 0 ||
        parse_range("serviceCIDR", ret->service_cidr, 12, 28, &services, err) < 0)
        return -1;
    if (pods.first <= services.last && services.first <= pods.last)
        return fail(err, "spec.network.podCIDR %s overlaps serviceCIDR %s", ret->pod_cidr,
                    ret->service_cidr);
    format_address(services.first + 1, ret->api_ip);
    format_address(services.first + 10, ret->dns_ip);
    return read_advertised(cluster, ret, err);
}
