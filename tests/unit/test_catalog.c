/* Tests of the discovery catalog. */
#include "unit.h"

#include "kube/discovery/catalog.h"

/* Updates the catalog with one group. Passing NULL as the resources makes the group unreadable. */
static void update(struct catalog *catalog, const char *resources)
{
    struct served_version version = { "example.com", "v1", { 0 }, !resources };
    buf_add_text(&version.resources, or_empty(resources));
    void *items[] = { &version };
    catalog_update(catalog, &(struct vec){ items, 1, 1 });
    buf_free(&version.resources);
}

#define WIDGETS \
    "[{\"name\":\"widgets\",\"kind\":\"Widget\"},{\"name\":\"widgets/scale\",\"kind\":\"Scale\"}]"

TEST(a_kind_keeps_its_address_through_outages_and_removal)
{
    AUTO(catalog_free) struct catalog catalog = { 0 };
    struct error err;
    update(&catalog, WIDGETS);
    const struct kind *kind = catalog_resolve(&catalog, "widget", &err);
    assert_non_null(kind);
    assert_null(catalog_by_kind(&catalog, "example.com/v1", "Scale"));

    update(&catalog, NULL);
    assert_ptr_equal(catalog_by_kind(&catalog, "example.com/v1", "Widget"), kind);
    update(&catalog, "[]");
    assert_null(catalog_resolve(&catalog, "widget", &err));
    assert_string_equal(kind->plural, "widgets");
    update(&catalog, WIDGETS);
    assert_ptr_equal(catalog_resolve(&catalog, "widgets.v1.example.com", &err), kind);
}

TEST(malformed_names_find_nothing)
{
    static const char *const spellings[] = {
        "", ".", "..", ".example.com", "widgets/scale", "widgets.other", "widgets.v2.example.com"
    };
    AUTO(catalog_free) struct catalog catalog = { 0 };
    update(&catalog, WIDGETS);
    for (size_t i = 0; i < COUNT(spellings); i++) {
        struct error err;
        assert_null(catalog_resolve(&catalog, spellings[i], &err));
        assert_contains(err.message, "kubectl api-resources");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kind_keeps_its_address_through_outages_and_removal),
        cmocka_unit_test(malformed_names_find_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
