#include "kube/object/quantity.h"

#include "base/mem.h"
#include "base/scan.h"
#include "base/text.h"

double quantity_value(struct span quantity)
{
    static const char prefixes[] = "kMGTPE";
    AUTO_FREE char *text =
        scan_is_string(quantity) ? scan_dup(quantity) : xstrndup(quantity.data, quantity.size);
    char *suffix;
    double value = strtod(or_empty(text), &suffix);
    if (!*suffix)
        return value;
    if (same(suffix, "m"))
        return value / 1000;
    const char *prefix = strchr(prefixes, *suffix == 'K' ? 'k' : *suffix);
    for (const char *at = prefixes; prefix && at <= prefix; at++)
        value *= suffix[1] == 'i' ? 1024 : 1000;
    return prefix ? value : 0;
}
