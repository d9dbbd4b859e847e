/* Fuzzes the discovery catalog. The input is a name to look up, a newline, and a list of
 * resources. */
#include "fuzz.h"

#include "kube/discovery/catalog.h"

FUZZ(input)
{
    AUTO_FREE char *typed_name = next_line(&input);
    AUTO(catalog_free) struct catalog catalog = { 0 };
    AUTO(vec_free) struct vec collectable = { 0 };
    struct served_version version = { .group = "example.com", .version = "v1" };
    const struct vec versions = { (void *[]){ &version }, 1, 1 };
    struct error err = { 0 };
    buf_add_span(&version.resources, input);
    catalog_update(&catalog, &versions);
    buf_free(&version.resources);
    const struct kind *kind = catalog_resolve(&catalog, typed_name, &err);
    REQUIRE(kind ? *kind->plural && !strchr(kind->plural, '/') : *err.message);
    catalog_collectable(&catalog, &collectable);
    VEC_FOREACH (const struct kind *, each, &collectable)
        REQUIRE(catalog_by_kind(&catalog, "example.com/v1", each->kind));

    version.unreadable = true;
    catalog_update(&catalog, &versions);
    REQUIRE(catalog_resolve(&catalog, typed_name, &err) == kind);
}
