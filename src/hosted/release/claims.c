#include "hosted/release/claims.h"

#include "base/scan.h"
#include "base/text.h"

#define MAX_REPLICAS 100 /* the most replicas of a StatefulSet whose claims are listed */

static struct span spec_of(const struct component *component, const char *path)
{
    return scan_path(scan_get(span_of(component->manifest), "spec"), path);
}

static bool is_mounted(const struct component *component, struct span volume_name)
{
    static const char *const lists[] = { "volumeMounts", "volumeDevices" };
    AUTO_FREE char *name = scan_dup(volume_name);
    for (struct scan container = scan_array(spec_of(component, "template.spec.containers"));
         name && scan_next(&container);)
        for (size_t i = 0; i < COUNT(lists); i++)
            for (struct scan it = scan_array(scan_get(container.value, lists[i])); scan_next(&it);)
                if (scan_equals(scan_get(it.value, "name"), name))
                    return true;
    return false;
}

/* A StatefulSet names its claims TEMPLATE-NAME-ORDINAL. Returns the part before the ordinal, which
 * the caller frees. */
static char *template_prefix(const struct component *component, struct span template)
{
    AUTO_FREE char *name = scan_dup(scan_path(template, "metadata.name"));
    return format("%s-%s-", or_empty(name), component->name);
}

/* Returns the component's claim template from which `claim` is created, or an absent span. */
static struct span template_of(const struct component *component, const char *claim)
{
    for (struct scan it = scan_array(spec_of(component, "volumeClaimTemplates")); scan_next(&it);) {
        AUTO_FREE char *prefix = template_prefix(component, it.value);
        const char *rest = after_prefix(claim, prefix);
        int64_t ordinal;
        if (rest && parse_integer(span_of(rest), &ordinal) &&
            ordinal >= scan_integer(spec_of(component, "ordinals.start"), 0))
            return it.value;
    }
    return span_of(NULL);
}

static void add_named_claims(const struct component *component, struct vec *names)
{
    for (struct scan it = scan_array(spec_of(component, "template.spec.volumes"));
         component->kind != COMPONENT_JOB && scan_next(&it);) {
        AUTO_FREE char *claim = scan_dup(scan_path(it.value, "persistentVolumeClaim.claimName"));
        if (claim && is_mounted(component, scan_get(it.value, "name")))
            strings_add(names, claim);
    }
}

static void add_template_claims(const struct component *component, struct vec *names)
{
    for (struct scan it = scan_array(spec_of(component, "volumeClaimTemplates")); scan_next(&it);) {
        if (!is_mounted(component, scan_path(it.value, "metadata.name")))
            continue;
        AUTO_FREE char *prefix = template_prefix(component, it.value);
        int64_t start = MIN(scan_integer(spec_of(component, "ordinals.start"), 0), INT32_MAX);
        int64_t replicas = MIN(scan_integer(spec_of(component, "replicas"), 1), MAX_REPLICAS);
        for (int64_t i = 0; i < replicas; i++)
            vec_push(names, format("%s%lld", prefix, (long long)start + i));
    }
}

void claims_in_use(const struct release *release, struct vec *names)
{
    VEC_FOREACH (const struct component *, component, &release->components) {
        add_named_claims(component, names);
        add_template_claims(component, names);
    }
}

bool claim_is_mounted(const struct release *release, const char *claim)
{
    AUTO_STRINGS struct vec named = { 0 };
    VEC_FOREACH (const struct component *, component, &release->components) {
        if (is_mounted(component, scan_path(template_of(component, claim), "metadata.name")))
            return true;
        add_named_claims(component, &named);
    }
    return strings_have(&named, claim);
}

struct span claim_wanted_size(const struct release *release, const char *claim)
{
    VEC_FOREACH (const struct component *, component, &release->components) {
        struct span source = component->kind == COMPONENT_CLAIM && same(component->name, claim)
                                 ? span_of(component->manifest)
                                 : template_of(component, claim);
        if (source.data)
            return scan_path(source, "spec.resources.requests.storage");
    }
    return span_of(NULL);
}
