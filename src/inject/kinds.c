/* Resolves kinds from the manifest's CRDs, without a cluster. */
#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "inject/injection.h"

static bool is_crd(const json_t *object)
{
    return object_is(object, kind_crd.group, kind_crd.kind);
}

static bool is_called(const json_t *crd, const char *name)
{
    static const char *const fields[] = { "plural", "singular", "kind" };
    const json_t *names = json_at(crd, "spec.names");
    for (size_t i = 0; i < COUNT(fields); i++)
        if (strcasecmp(json_text_at(names, fields[i]), name) == 0)
            return true;
    return json_array_has(json_object_get(names, "shortNames"), name);
}

const char *resource_group(const char *resource)
{
    const char *dot = strchr(resource, '.');
    return dot ? dot + 1 : "";
}

/* Returns where the group starts in "GROUP" or "VERSION.GROUP". */
static const char *without_version(const char *text)
{
    const char *dot = strchr(text, '.');
    return dot && text[0] == 'v' && isdigit((unsigned char)text[1]) ? dot + 1 : text;
}

int manifest_resolve_kind(const char *spelling, struct resolved_kind *ret, void *manifest,
                          struct error *err)
{
    AUTO_FREE char *name = xstrndup(spelling, strcspn(spelling, "."));
    const char *rest = resource_group(spelling), *group = without_version(rest);
    json_t *object, *crd = NULL;
    size_t index;
    json_array_foreach (((const struct manifest *)manifest)->objects, index, object) {
        if (!is_crd(object) || !is_called(object, name) ||
            (strchr(spelling, '.') && !same(json_string_at(object, "spec.group"), group)))
            continue;
        if (crd)
            return fail(err, "\"%s\" fits two CRDs of the manifest; spell it PLURAL.GROUP",
                        spelling);
        crd = object;
    }
    AUTO_FREE char *full = crd ? format("%s.%.*s%s", json_text_at(crd, "spec.names.plural"),
                                        (int)(group - rest), rest, json_text_at(crd, "spec.group"))
                               : xstrdup(spelling);
    if (kind_resolve_by_spelling(full, ret, NULL, err) < 0)
        return crd ? -1 : fail_in(err, "no CRD in the manifest defines it");
    ret->cluster_scoped = same(json_string_at(crd, "spec.scope"), "Cluster");
    return 0;
}

static char *guess_plural(const char *kind)
{
    AUTO_FREE char *lower = xstrdup(kind);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (has_suffix(lower, "y"))
        return format("%.*sies", (int)strlen(lower) - 1, lower);
    return format("%s%s", lower, has_suffix(lower, "s") ? "es" : "s");
}

char *manifest_resource_of(const struct manifest *manifest, const json_t *object)
{
    const char *version = json_text_at(object, "apiVersion");
    AUTO_FREE char *group = xstrndup(version, strchr(version, '/') ? strcspn(version, "/") : 0);
    AUTO_FREE char *guess = guess_plural(json_text_at(object, "kind"));
    struct kind kind = { .group = group, .plural = guess };
    size_t index;
    json_t *crd;
    json_array_foreach (manifest->objects, index, crd)
        if (is_crd(crd) && object_is(object, json_text_at(crd, "spec.group"),
                                     json_text_at(crd, "spec.names.kind")))
            kind.plural = json_text_at(crd, "spec.names.plural");
    return kind_name(&kind);
}
