#include "migration/references.h"

#include "base/text.h"
#include "migration/copy.h"

#define MAX_DEPTH 100

static struct scan scan_members(struct span value)
{
    return scan_is_object(value) ? scan_object(value) : scan_array(value);
}

/* True if the value is the group or a name in it, such as example.com, example.com/v1 or
 * widgets.example.com. */
static bool names_group(struct span value, const char *group)
{
    char text[2 * NAME_SIZE];
    if (!scan_copy(value, text, sizeof text))
        return false;
    text[strcspn(text, "/")] = '\0';
    const char *dot = strchr(text, '.');
    return same(text, group) || (dot && same(dot + 1, group));
}

static bool find_group(struct span value, const char *group, struct buf *path, int depth)
{
    size_t length = path->size, index = 0;
    for (struct scan it = scan_members(value); depth < MAX_DEPTH && scan_next(&it);
         buf_truncate(path, length)) {
        AUTO_FREE char *key = scan_dup(it.key);
        if (key)
            buf_printf(path, ".%s", key);
        else
            buf_printf(path, "[%zu]", index++);
        if ((depth || is_field(it.key)) &&
            (names_group(it.value, group) || find_group(it.value, group, path, depth + 1)))
            return true;
    }
    return false;
}

char *field_naming_group(struct span object, const char *group)
{
    AUTO_BUF struct buf path = { 0 };
    return find_group(object, group, &path, 0) ? buf_take(&path) : NULL;
}

static void gather_owners(struct span value, const struct kind *kind, struct buf *out, int depth)
{
    if (depth == MAX_DEPTH || !span_contains(value, "\"ownerReferences\""))
        return;
    for (struct scan it = scan_array(scan_get(value, "ownerReferences")); scan_next(&it);) {
        if (!kind_is_referred_to(kind, it.value))
            continue;
        buf_separate(out, ",");
        buf_add_span(out, it.value);
    }
    for (struct scan it = scan_members(value); scan_next(&it);)
        if (depth || is_field(it.key))
            gather_owners(it.value, kind, out, depth + 1);
}

char *owners_in_templates(struct span object, const struct kind *kind)
{
    AUTO_BUF struct buf owners = { 0 };
    gather_owners(object, kind, &owners, 0);
    return owners.size ? format("[%s]", buf_text(&owners)) : NULL;
}
