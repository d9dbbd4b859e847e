#include "sidecar/preflight.h"

#include "base/text.h"
#include "kube/discovery.h"
#include "kube/rights.h"

static int check_kind(struct sidecar *sidecar, const struct kind *kind, struct error *err)
{
    const struct vec *namespaces = &sidecar->options->watch_namespaces;
    const char *verbs = sidecar->options->observe ? "get,list,watch" : "get,list,watch,patch";
    if (kind->namespaced && namespaces->count) {
        VEC_FOREACH (const char *, namespace, namespaces)
            if (rights_check(sidecar->kube, verbs, kind, namespace, NULL, err) < 0)
                return -1;
    } else if (rights_check(sidecar->kube, verbs, kind, NULL, NULL, err) < 0) {
        return kind->namespaced
                   ? fail(err, "%s, or name the operator's namespaces with --watch-namespace",
                          err->message)
                   : -1;
    }
    return 0;
}

static int add_source(struct sidecar *sidecar, const char *flag, const char *argument,
                      struct error *err)
{
    const char *equals = strchr(argument, '=');
    AUTO_FREE char *spelling = xstrndup(argument, strcspn(argument, "="));
    const struct kind *kind = discovery_resolve(sidecar->discovery, spelling, err);
    if (!kind)
        return fail_in(err, "%s", flag);
    if (ledger_source(&sidecar->ledger, kind->group, kind->plural))
        return fail(err, "%s %s: that kind is named twice", flag, argument);
    if (same(kind->group, kind_lease.group))
        return fail(err, "%s %s: Leases cannot be handed off; see --election-lease", flag,
                    argument);
    if (check_kind(sidecar, kind, err) < 0)
        return -1;
    ledger_add_source(&sidecar->ledger, kind, equals ? equals + 1 : NULL,
                      &sidecar->options->watch_namespaces);
    return 0;
}

/* A dry run finds what a question about rights cannot, such as a missing namespace. */
static int check_leases(struct sidecar *sidecar, struct error *err)
{
    const char *namespace = kube_namespace(sidecar->kube);
    if (rights_check(sidecar->kube, "get,list,watch,create,update,patch", &kind_lease, namespace,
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
        return fail_in(err, "cannot keep Leases in the namespace %s (choose another with -n)",
                       namespace);
    return 0;
}

int preflight(struct sidecar *sidecar, struct error *err)
{
    const struct sidecar_options *options = sidecar->options;
    if (discovery_load(sidecar->discovery, err) < 0)
        return -1;
    VEC_FOREACH (const char *, resource, &options->resources)
        if (add_source(sidecar, "--resource", resource, err) < 0)
            return -1;
    VEC_FOREACH (const char *, follower, &options->followers)
        if (add_source(sidecar, "--follower", follower, err) < 0)
            return -1;
    if (options->observe)
        return 0;
    if (check_leases(sidecar, err) < 0)
        return -1;
    AUTO_FREE char *name = default_lease_name(options->operator);
    ledger_add_default_owner(&sidecar->ledger, kube_namespace(sidecar->kube), name);
    return 0;
}
