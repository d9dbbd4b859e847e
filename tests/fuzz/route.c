/* Checks that the URL that the sidecar forwards means the same as the URL that the sidecar
 * evaluated. */
#include "fuzz.h"

#include "kube/object/route.h"
#include "proxy/body.h"

FUZZ(input)
{
    AUTO_FREE char *url = text_of(input);
    AUTO(route_free) struct route route = { 0 }, again = { 0 };
    struct error err;
    if (route_parse(url, &route, &err) < 0)
        return;
    AUTO_FREE char *forwarded = route_url(&route);
    REQUIRE(!strpbrk(forwarded, " \r\n#") && !strstr(forwarded, "/../"));
    REQUIRE(route_parse(forwarded, &again, &err) == 0);
    REQUIRE(same(route.group, again.group) && same(route.plural, again.plural));
    REQUIRE(same(route.namespace, again.namespace) && same(route.name, again.name));
    REQUIRE(same(route.subresource, again.subresource) && route.watch == again.watch);
    AUTO_FREE char *twice = route_url(&again);
    REQUIRE(same(forwarded, twice));

    AUTO_BUF struct buf options = { 0 };
    buf_add_delete_options(&options, &route);
    free(route_describe(&route));
    if (route.name)
        free(route_object_path(&route));
    route_set(&route, "labelSelector", "a=b");
    REQUIRE(same(route_get(&route, "labelSelector"), "a=b"));
}
