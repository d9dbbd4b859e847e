/* Checks that a profile is either refused with a message or consistent, and that its ties can be
 * tried on an object. */
#include "fuzz.h"

#include "kube/object/expression.h"
#include "profile/profile.h"
#include "yaml/yaml.h"

static bool on_tie(const struct tie *tie, void *profile)
{
    REQUIRE(tie->kind < ((const struct profile *)profile)->kind_count && tie->name);
    return false;
}

static void check_expressions(const struct vec *texts)
{
    VEC_FOREACH (const char *, text, texts)
        REQUIRE(expression_parse(text, &(struct expression){ 0 }));
}

FUZZ(input)
{
    struct span object = span_of("{\"metadata\":{\"name\":\"data-db-0\",\"namespace\":\"shop\","
                                 "\"labels\":{\"a\":\"db\"},\"annotations\":{\"a\":\"db\"}},"
                                 "\"spec\":{\"parent\":\"db\"}}");
    struct error err = { 0 };
    json_auto_t *document = yaml_read(input, "profile", &err);
    AUTO(profile_free) struct profile profile = { 0 };
    if (!document || profile_read(document, &profile, &err) < 0) {
        REQUIRE(*err.message);
        return;
    }
    REQUIRE(profile.kind_count <= PROFILE_MAX_KINDS);
    const struct kind *served[PROFILE_MAX_KINDS];
    for (size_t i = 0; i < profile.kind_count; i++) {
        const struct profile_kind *kind = &profile.kinds[i];
        char namespace[NAME_SIZE], name[NAME_SIZE];
        served[i] = &kind_config_map;
        REQUIRE(profile_kind(&profile, kind->resource) == kind);
        REQUIRE(kind->view != VIEW_PAUSED || (kind->pause_path && kind->pause_value));
        REQUIRE(!kind->follows || (kind->parent < profile.kind_count && kind->parent != i));
        if (kind->follows)
            profile_named_parent(kind, object, "shop", namespace, name);
        check_expressions(&kind->healthy);
        check_expressions(&kind->failed);
        check_expressions(&kind->busy);
    }
    struct meta meta;
    REQUIRE(meta_read(object, &meta));
    ties_find(&(struct tie_search){ &profile, served, on_tie, &profile }, "secrets", &meta);
    profile_shared_rule(&profile, "secrets", "webhook");
}
