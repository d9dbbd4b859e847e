#include "gate/options.h"

#include "base/text.h"
#include "kube/object/names.h"

const char *gate_condition(const struct gate_options *options)
{
    const char *name = options->condition ? options->condition : getenv("OPERATOR_CONDITION_NAME");
    return is_empty(name) ? NULL : name;
}

int gate_options_check(const struct gate_options *options, struct error *err)
{
    const char *name = gate_condition(options);
    if (name && !is_dns_subdomain(name))
        return fail(err,
                    "\"%s\" cannot be an OperatorCondition's name; an OperatorCondition has the "
                    "name of its ClusterServiceVersion",
                    name);
    if (options->expiry < SECOND || options->echo_timeout <= 0)
        return fail(err, "the expiry must be at least 1s, and the echo timeout more than 0");
    return 0;
}
