#include "sidecar/observe/summary.h"

#include "base/text.h"
#include "yaml/yaml.h"

#define MAX_LISTED 30

/* Appends " --FLAG [RESOURCE=]VALUE". `resource` may be NULL. */
static void add_flag(struct buf *out, const char *flag, const char *resource, const char *value)
{
    const char *quote = strpbrk(value, "*[") ? "\"" : "";
    buf_printf(out, " --%s %s%s%s", flag, quote, or_empty(resource), resource ? "=" : "");
    buf_add_printable(out, value);
    buf_add_text(out, quote);
}

static void add_flags(struct buf *out, const char *flag, const json_t *values)
{
    size_t index;
    json_t *value;
    json_array_foreach (values, index, value)
        add_flag(out, flag, NULL, json_string_value(value));
}

/* Appends the flags for the kinds. It skips what flags cannot express: a parent other than the
 * first kind, a name pattern, or a selector. */
static void add_kind_flags(struct buf *out, const json_t *kinds)
{
    size_t i, j, root_kinds = 0;
    json_t *kind, *tie;
    json_array_foreach (kinds, i, kind)
        if (!json_at(kind, "follows")) {
            add_flag(out, "resource", NULL, json_text_at(kind, "resource"));
            root_kinds++;
        }
    json_array_foreach (kinds, i, kind)
        if (json_at(kind, "follows") && !json_at(kind, "parent"))
            add_flag(out, "follower", json_text_at(kind, "resource"),
                     json_text_at(kind, "follows"));
    json_array_foreach (kinds, i, kind) {
        const char *resource = root_kinds > 1 || i ? json_text_at(kind, "resource") : NULL;
        json_array_foreach (json_at(kind, "ties"), j, tie) {
            if (json_at(tie, "selector") || json_at(kind, "parent"))
                continue;
            if (json_at(tie, "label"))
                add_flag(out, "child-label", resource, json_text_at(tie, "label"));
            if (json_at(tie, "annotation"))
                add_flag(out, "child-annotation", resource, json_text_at(tie, "annotation"));
        }
    }
}

static bool flags_say_all(const json_t *profile)
{
    size_t i, j;
    json_t *kind, *tie;
    json_array_foreach (json_at(profile, "kinds"), i, kind) {
        if (json_object_size(kind) >
            1U + !!json_at(kind, "scope") + !!json_at(kind, "follows") + !!json_at(kind, "ties"))
            return false;
        json_array_foreach (json_at(kind, "ties"), j, tie)
            if (json_object_size(tie) > 1 || json_at(tie, "name"))
                return false;
    }
    return !json_at(profile, "configuration");
}

static void add_section(struct buf *out, const char *title, const struct vec *lines)
{
    if (lines->count)
        buf_printf(out, "%s:\n", title);
    for (size_t i = 0; i < MIN(lines->count, MAX_LISTED); i++) {
        buf_add_text(out, "  ");
        buf_add_printable(out, lines->items[i]);
        buf_add_char(out, '\n');
    }
    if (lines->count > MAX_LISTED)
        buf_printf(out, "  and %zu more\n", lines->count - MAX_LISTED);
}

void buf_add_summary(struct buf *out, const struct evidence *evidence,
                     const struct findings *findings)
{
    AUTO(vec_free) struct vec watched = { 0 };
    VEC_FOREACH (const struct seen_kind *, kind, &evidence->kinds)
        if (kind->watched)
            vec_push(&watched, kind->resource);
    strings_sort(&watched);
    buf_add_text(out, "Flags for this operator:\n ");
    add_kind_flags(out, json_at(findings->profile, "kinds"));
    add_flags(out, "election-lease", json_at(findings->profile, "electionLeases"));
    add_flags(out, "shared", json_at(findings->profile, "shared"));
    add_flags(out, "watch-namespace", json_at(findings->profile, "watchNamespaces"));
    buf_add_char(out, '\n');
    if (!flags_say_all(findings->profile))
        buf_add_text(out,
                     "The profile below says more than these flags can, so use the profile.\n");
    add_section(out, "Kinds that it watches", &watched);
    add_section(out, "Kinds that are not handed off, and that every version sees whole",
                &findings->inputs);
    add_section(out, "Shared objects, which only one version changes", &findings->shared);
    add_section(out, "To fix first", &findings->problems);
    buf_add_text(out, "# Profile for this operator:\n");
    buf_add_yaml(out, findings->profile);
    buf_add_text(out, "...\n");
}
