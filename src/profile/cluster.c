/* Resolves a profile's kinds against a cluster's discovery. */
#include "base/text.h"
#include "profile/profile.h"

struct resolver {
    const struct discovery *discovery;
    bool kinds_may_come;
};

static int resolve_kind(const char *spelling, struct resolved_kind *ret, void *arg,
                        struct error *err)
{
    const struct resolver *resolver = arg;
    const struct kind *kind = discovery_resolve(resolver->discovery, spelling, err);
    struct resolved_kind spelled = { 0 };
    bool in_full = kind_resolve_by_spelling(spelling, &spelled, NULL, &(struct error){ 0 }) == 0;
    if (!kind) {
        *ret = spelled;
        return resolver->kinds_may_come && in_full ? 0 : -1;
    }
    AUTO_FREE char *name = kind_name(kind);
    *ret = (struct resolved_kind){ .cluster_scoped = !kind->namespaced };
    text_copy(ret->resource, sizeof ret->resource, name);
    if (same(spelled.version, kind->version))
        text_copy(ret->version, sizeof ret->version, kind->version);
    return 0;
}

int profile_build_for_cluster(const struct profile_flags *flags, const char *image,
                              const struct discovery *discovery, bool kinds_may_come,
                              struct profile *profile, struct error *err)
{
    struct resolver resolver = { discovery, kinds_may_come };
    return profile_build(flags, image, &(struct kind_resolver){ resolve_kind, &resolver }, profile,
                         err);
}

const struct kind *profile_served_kind(const struct discovery *discovery,
                                       const struct profile_kind *kind)
{
    const struct kind *served = discovery_resolve(discovery, kind->resource, &(struct error){ 0 });
    AUTO_FREE char *name = served ? kind_name(served) : NULL;
    return same(name, kind->resource) ? served : NULL;
}
