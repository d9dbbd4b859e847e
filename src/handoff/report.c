#include "handoff/report.h"

#include "base/text.h"
#include "kube/object/meta.h"

char *report_name(const struct kind *kind, const char *namespace, const char *name)
{
    AUTO_FREE char *plural = kind_name(kind), *key = object_key(namespace, name);
    return join_with(plural, " ", key);
}

struct span report_get(const char *report, const char *member)
{
    return scan_get(span_of(report), member);
}

static bool has_string(struct span array, const char *text)
{
    for (struct scan it = scan_array(array); scan_next(&it);)
        if (scan_equals(it.value, text))
            return true;
    return false;
}

bool report_covers(const char *report, const struct kind *kind)
{
    AUTO_FREE char *name = kind_name(kind);
    return has_string(report_get(report, "resources"), name);
}

struct span report_entry(const char *report, const char *list, const char *resource)
{
    for (struct scan it = scan_array(report_get(report, list)); scan_next(&it);)
        if (scan_equals(scan_get(it.value, "resource"), resource))
            return it.value;
    return span_of(NULL);
}

static int64_t position(const char *report, const struct kind *kind, const char *namespace)
{
    AUTO_FREE char *everywhere = kind_name(kind);
    AUTO_FREE char *here = format("%s %s", everywhere, or_empty(namespace));
    struct span positions = report_get(report, "positions");
    return scan_integer(scan_get(positions, here),
                        scan_integer(scan_get(positions, everywhere), 0));
}

bool report_shown(const char *report, const struct kind *kind, const char *namespace,
                  const char *name, int64_t version)
{
    AUTO_FREE char *resource = report_name(kind, namespace, name);
    return position(report, kind, namespace) >= version &&
           scan_integer(report_get(report, "unseenCount"), 0) <= REPORT_ENTRIES &&
           !has_string(report_get(report, "unseen"), resource);
}
