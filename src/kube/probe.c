#include "kube/probe.h"

#include <strings.h>

#include "base/text.h"
#include "kube/meta.h"

bool is_field_path(struct span text)
{
    if (text.size && text.data[0] == '.')
        text.data++, text.size--;
    for (size_t i = 0; i < text.size; i++)
        if (strchr("[]{}*$@\\\"' ", text.data[i]))
            return false;
    for (struct span name; span_split(&text, '.', &name);)
        if (!name.size)
            return false;
    return true;
}

int probe_check(const char *probe, struct error *err)
{
    struct span wanted = span_of(probe), subject;
    span_split(&wanted, '=', &subject);
    bool valid = probe[0] == '.' ? is_field_path(subject) && wanted.size
                                 : subject.size && !strpbrk(probe, " !{,") &&
                                       (!wanted.data || !strcasecmp(wanted.data, "True") ||
                                        !strcasecmp(wanted.data, "False") ||
                                        !strcasecmp(wanted.data, "Unknown"));
    if (!valid)
        return fail(err,
                    "\"%s\" is neither a condition, such as Progressing=True, nor a field, such as "
                    ".status.phase=Updating",
                    probe);
    return 0;
}

bool probe_holds(const char *probe, struct span object)
{
    const char *equals = strchr(probe, '='), *wanted = equals ? equals + 1 : "True";
    AUTO_FREE char *subject = xstrndup(probe, strcspn(probe, "="));
    if (*subject == '.') {
        struct span value = scan_path(object, subject);
        return scan_is_string(value) ? scan_equals(value, wanted) : span_is(value, wanted);
    }
    char status[16];
    scan_copy(scan_get(object_condition(object, subject), "status"), status, sizeof status);
    return strcasecmp(status, wanted) == 0;
}

const char *probe_first(const struct vec *probes, struct span object)
{
    VEC_FOREACH (const char *, probe, probes)
        if (probe_holds(probe, object))
            return probe;
    return NULL;
}
