/* Checks the sidecar's flags. */
#include "base/text.h"
#include "handoff/handoff.h"
#include "kube/lock.h"
#include "kube/probe.h"
#include "sidecar/sidecar.h"

static int check_identity(const struct sidecar_options *options, struct error *err)
{
    if (is_empty(options->operator) && !options->observe)
        return fail(err, "--operator is required: a name that all versions of the operator share");
    if (options->operator&& !is_dns_label(options->operator))
        return fail(err, "--operator \"%s\" is not a valid name: " DNS_LABEL_RULE,
                    options->operator);
    if (is_empty(options->owner_id) && !options->observe)
        return fail(err, "--owner-id or OPERATOR_OWNER_ID is required: a name for this version of "
                         "the operator, such as blue or 1.15.0");
    return is_empty(options->owner_id) ? 0 : owner_id_check(options->owner_id, "--owner-id", err);
}

static int check_all(const struct vec *values, bool (*valid)(const char *), const char *flag,
                     const char *expected, struct error *err)
{
    VEC_FOREACH (const char *, value, values)
        if (!valid(value))
            return fail(err, "%s \"%s\" is not %s", flag, value, expected);
    return 0;
}

static bool is_follower(const char *text)
{
    const char *equals = strchr(text, '=');
    return equals && equals != text && is_field_path(span_of(equals + 1));
}

static int check_rules(const struct sidecar_options *options, struct error *err)
{
    struct keys keys;
    if (!options->resources.count)
        return fail(err, "--resource is required: the kind that the operator reconciles");
    if (options->unowned && !same(options->unowned, "adopt") && !same(options->unowned, "shared"))
        return fail(err, "--unowned \"%s\" is unknown; use adopt or shared", options->unowned);
    VEC_FOREACH (const char *, probe, &options->busy_when)
        if (probe_check(probe, err) < 0)
            return fail_in(err, "--busy-when");
    if (keys_init(&keys, options->key_prefix, err) < 0 ||
        check_all(&options->followers, is_follower, "--follower",
                  "RESOURCE=FIELD, such as backups=.spec.cluster.name", err) < 0 ||
        check_all(&options->child_labels, is_label_key, "--child-label",
                  "a label's key, such as cluster-name", err) < 0 ||
        check_all(&options->election_leases, is_dns_subdomain, "--election-lease",
                  "a Lease's name; give it without a namespace", err) < 0)
        return -1;
    return check_all(&options->watch_namespaces, is_dns_label, "--watch-namespace",
                     "a namespace's name", err);
}

static int check_serving(const struct sidecar_options *options, struct error *err)
{
    int64_t port = 0;
    const char *port_text = after_prefix(options->listen, "127.0.0.1:");
    if (options->listen && (!parse_integer(span_of(port_text), &port) || port < 0 || port > 65535))
        return fail(err, "--listen \"%s\" is not 127.0.0.1:PORT; the sidecar serves loopback only",
                    options->listen);
    if (is_empty(options->write_kubeconfig))
        return fail(err, "--write-kubeconfig is required: the file to give to the operator");
    return lock_timings_check(options->lease_duration, options->write_timeout, err);
}

int sidecar_check(const struct sidecar_options *options, struct error *err)
{
    if (check_identity(options, err) < 0 || check_rules(options, err) < 0)
        return -1;
    return check_serving(options, err);
}
