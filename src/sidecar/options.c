/* Checks the sidecar's flags. */
#include "sidecar/options.h"
#include "base/text.h"
#include "handoff/handoff.h"
#include "kube/lease/lock.h"

static int check_identity(const struct sidecar_options *options, struct error *err)
{
    if (is_empty(options->operator_name) && !options->observe)
        return fail(err, "--operator is required: a name that all versions of the operator share");
    if (options->operator_name && !is_dns_label(options->operator_name))
        return fail(err, "--operator \"%s\" is not a valid name: " DNS_LABEL_RULE,
                    options->operator_name);
    if (is_empty(options->owner_id) && !options->observe)
        return fail(err, "--owner-id or OPERATOR_OWNER_ID is required: a name for this version of "
                         "the operator, such as blue or 1.15.0");
    return is_empty(options->owner_id) ? 0 : owner_id_check(options->owner_id, "--owner-id", err);
}

/* True if the text has the form RESOURCE/NAME=COPY. */
static bool is_config_copy(const char *text)
{
    const char *slash = strchr(text, '/'), *equals = slash ? strchr(slash, '=') : NULL;
    return equals && slash != text && equals != slash + 1 && is_dns_subdomain(equals + 1);
}

static int check_rules(const struct sidecar_options *options, struct error *err)
{
    struct keys keys;
    if (options->unowned && !same(options->unowned, "adopt") && !same(options->unowned, "shared"))
        return fail(err, "--unowned \"%s\" is unknown; use adopt or shared", options->unowned);
    VEC_FOREACH (const char *, id, &options->native_owners)
        if (owner_id_check(id, "--native-owner", err) < 0)
            return -1;
    VEC_FOREACH (const char *, copy, &options->config_copies)
        if (!is_config_copy(copy))
            return fail(err, "--config-copy \"%s\" is not RESOURCE/NAME=COPY", copy);
    if (options->write_profile && !options->observe)
        return fail(err, "--write-profile works only with --observe; add --observe");
    if (keys_init(&keys, options->key_prefix, err) < 0)
        return -1;
    return profile_flags_check(&options->rules, err);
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
