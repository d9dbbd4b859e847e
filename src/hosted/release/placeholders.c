#include "hosted/release/placeholders.h"

#include "base/text.h"

static const char *const names[] = { "podCIDR",      "serviceCIDR",  "dnsIP",
                                     "endpoint",     "endpointHost", "endpointPort",
                                     "apiEndpoints", "caData",       "version" };

/* Returns the known name that `text` begins with, followed by the closing brace, or NULL. */
static const char *name_at(const char *text)
{
    for (size_t i = 0; i < COUNT(names); i++)
        if (after_prefix(after_prefix(text, names[i]), "}"))
            return names[i];
    return NULL;
}

int placeholders_check(const char *manifest, struct error *err)
{
    for (const char *at = manifest; (at = strstr(at, PLACEHOLDER_OPENING)); at++) {
        if (name_at(at + strlen(PLACEHOLDER_OPENING)))
            continue;
        AUTO_BUF struct buf known = { 0 };
        for (size_t i = 0; i < COUNT(names); i++) {
            buf_separate(&known, ", ");
            buf_add_text(&known, names[i]);
        }
        return fail(err, "%.*s} is not a placeholder; after \"baton.\" write one of %s",
                    (int)MIN(strcspn(at, "}\" "), 60), at, buf_text(&known));
    }
    return 0;
}

char *placeholders_expand(const char *manifest, const json_t *values)
{
    AUTO_BUF struct buf out = { 0 };
    for (const char *at; (at = strstr(manifest, PLACEHOLDER_OPENING));) {
        const char *name = name_at(at + strlen(PLACEHOLDER_OPENING));
        const char *value = name ? json_string_at(values, name) : NULL;
        buf_add_span(&out, span_between(manifest, at));
        buf_add_text(&out, value ? value : PLACEHOLDER_OPENING);
        manifest = at + strlen(PLACEHOLDER_OPENING) + (value ? strlen(name) + 1 : 0);
    }
    buf_add_text(&out, manifest);
    return buf_take(&out);
}

bool release_has_placeholder(const struct release *release, const char *name)
{
    AUTO_FREE char *placeholder = format(PLACEHOLDER_OPENING "%s}", name);
    VEC_FOREACH (const struct component *, component, &release->components)
        if (strstr(component->manifest, placeholder))
            return true;
    return false;
}
