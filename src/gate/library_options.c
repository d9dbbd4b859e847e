#include "gate/library_options.h"

#include <stdio.h>

#include "base/text.h"

/* Reads one NAME=VALUE option. Returns what is wrong with it, or NULL. */
static const char *read_option(struct library_options *ret, const char *option)
{
    const struct {
        const char *prefix;
        const char **text;
        int64_t *duration;
    } known[] = {
        { "condition=", &ret->gate.condition, NULL },
        { "namespace=", &ret->kube.namespace, NULL },
        { "kubeconfig=", &ret->kube.kubeconfig, NULL },
        { "context=", &ret->kube.context, NULL },
        { "echo-timeout=", NULL, &ret->gate.echo_timeout },
        { "quiet-period=", NULL, &ret->gate.quiet_period },
        { "expiry=", NULL, &ret->gate.expiry },
    };
    for (size_t i = 0; i < COUNT(known); i++) {
        const char *value = after_prefix(option, known[i].prefix);
        if (!value)
            continue;
        if (known[i].duration)
            return parse_duration(value, known[i].duration) ? NULL
                                                            : "needs a duration, such as 30s";
        free((char *)*known[i].text);
        *known[i].text = strdup(value);
        return *known[i].text ? NULL : "cannot be kept: out of memory";
    }
    return "is unknown; see baton/gate.h";
}

int library_options_read(struct library_options *ret, const char *const *options, char *error,
                         size_t error_size)
{
    *ret = (struct library_options){ .gate = GATE_DEFAULTS };
    for (; options && *options; options++) {
        const char *fault = read_option(ret, *options);
        if (fault) {
            snprintf(error, error_size, "the option \"%.512s\" %s", *options, fault);
            return -1;
        }
    }
    return 0;
}

void library_options_free(struct library_options *options)
{
    free((char *)options->gate.condition);
    free((char *)options->kube.namespace);
    free((char *)options->kube.kubeconfig);
    free((char *)options->kube.context);
}
