#include "sidecar/startup.h"

#include "base/text.h"
#include "kube/client/access_review.h"

static int check_kind(struct sidecar *sidecar, const struct kind *kind, struct error *err)
{
    const struct vec *namespaces = &sidecar->profile.watch_namespaces;
    const char *verbs = sidecar->options->observe ? "get,list,watch" : "get,list,watch,patch";
    if (kind->namespaced && namespaces->count) {
        VEC_FOREACH (const char *, namespace, namespaces)
            if (access_check(sidecar->kube, verbs, kind, namespace, NULL, err) < 0)
                return -1;
    } else if (access_check(sidecar->kube, verbs, kind, NULL, NULL, err) < 0) {
        return kind->namespaced
                   ? fail(err, "%s, or name the operator's namespaces with --watch-namespace",
                          err->message)
                   : -1;
    }
    return 0;
}

/* Checks that the sidecar can keep Leases. A dry-run create finds problems that an access review
 * cannot, such as a missing namespace. */
static int check_leases(struct sidecar *sidecar, struct error *err)
{
    const char *namespace = kube_namespace(sidecar->kube);
    if (access_check(sidecar->kube, "get,list,watch,create,update,patch", &kind_lease, namespace,
                     NULL, err) < 0)
        return -1;
    AUTO_FREE char *leases = kind_path(&kind_lease, namespace, NULL);
    AUTO_FREE char *path = format("%s?dryRun=All&fieldManager=baton", leases);
    struct kube_request request = { .method = "POST",
                                    .path = path,
                                    .body =
                                        span_of("{\"metadata\":{\"generateName\":\"baton-\"}}") };
    const struct kube_reply *reply = kube_wait(sidecar->kube, &request);
    if (!kube_ok(reply) && kube_explain(reply, err))
        return fail_in(err, "cannot create Leases in the namespace %s (choose another with -n)",
                       namespace);
    return 0;
}

int startup_check(struct sidecar *sidecar, bool kinds_may_come, struct error *err)
{
    struct profile *profile = &sidecar->profile;
    profile_free(profile);
    if (discovery_load(sidecar->discovery, err) < 0 ||
        profile_build_for_cluster(&sidecar->options->rules, NULL, sidecar->discovery,
                                  kinds_may_come, profile, err) < 0)
        return -1;
    for (size_t i = 0; i < profile->kind_count; i++) {
        const struct kind *kind = profile_served_kind(sidecar->discovery, &profile->kinds[i]);
        if (kind && check_kind(sidecar, kind, err) < 0)
            return -1;
    }
    return sidecar->options->observe ? 0 : check_leases(sidecar, err);
}
