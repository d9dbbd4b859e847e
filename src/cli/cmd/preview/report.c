#include "cli/cmd/preview/report.h"

#include "base/text.h"
#include "cli/ui/output.h"
#include "cli/ui/progress.h"
#include "cli/ui/screen.h"
#include "kube/object/meta.h"
#include "preview/preview.h"
#include "yaml/yaml.h"

#define MAX_NAMES 3

struct report {
    struct screen screen;
    struct buf out;
    bool diff;
};

static const char *const verdict_colours[VERDICT_COUNT] = {
    [VERDICT_UNCHANGED] = GREEN, [VERDICT_CHANGES] = CYAN, [VERDICT_UNKNOWN] = YELLOW,
    [VERDICT_RESTARTS] = YELLOW, [VERDICT_DELETES] = RED,  [VERDICT_REJECTED] = RED,
};

static PRINTF(3, 4) void add_line(struct report *report, const char *colour, const char *template,
                                  ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *text = vformat(template, arguments);
    va_end(arguments);
    if (colour)
        screen_paint(&report->screen, &report->out, colour, text);
    else
        buf_add_printable(&report->out, text);
    buf_add_char(&report->out, '\n');
}

static void add_value(struct report *report, char sign, const json_t *value)
{
    AUTO_BUF struct buf text = { 0 };
    if (json_is_string(value))
        buf_add_text(&text, json_string_value(value));
    else if (value)
        buf_add_yaml(&text, value);
    for (struct span rest = span_trim(buf_span(&text)), line;
         value && span_split(&rest, '\n', &line);)
        add_line(report, sign == '-' ? RED : GREEN, "      %c %.*s", sign, SPAN_ARG(line));
}

static char *name_of(const json_t *item)
{
    return object_key(json_string_at(item, "namespace"), json_text_at(item, "name"));
}

static void add_diff(struct report *report, const json_t *change)
{
    AUTO_FREE char *name = name_of(change);
    size_t index;
    json_t *field;
    if (!report->diff || !json_array_size(json_object_get(change, "fields")))
        return;
    add_line(report, NULL, "    --- %s %s", json_text_at(change, "resource"), name);
    json_array_foreach (json_object_get(change, "fields"), index, field) {
        add_line(report, CYAN, "      %s", json_text_at(field, "path"));
        add_value(report, '-', json_object_get(field, "before"));
        add_value(report, '+', json_object_get(field, "after"));
    }
}

/* Returns the first names of `count` resources. `indexes`, if given, says which of `items`. */
static char *first_names(const json_t *items, const json_t *indexes, size_t count)
{
    struct buf names = { 0 };
    for (size_t i = 0; i < MIN(count, MAX_NAMES); i++) {
        size_t at = indexes ? (size_t)json_integer_value(json_array_get(indexes, i)) : i;
        AUTO_FREE char *name = name_of(json_array_get(items, at));
        buf_printf(&names, "%s%s", i ? ", " : "", name);
    }
    if (count > MAX_NAMES)
        buf_printf(&names, " and %zu more", count - MAX_NAMES);
    return buf_take(&names);
}

static void add_group(struct report *report, const json_t *resources, const json_t *group)
{
    const json_t *indexes = json_object_get(group, "resources");
    enum preview_verdict verdict = preview_verdict_named(json_string_at(group, "verdict"));
    AUTO_FREE char *names = first_names(resources, indexes, json_array_size(indexes));
    AUTO_FREE char *title =
        format("%zu %s", json_array_size(indexes), preview_verdict_words[verdict]);
    size_t index;
    json_t *item;
    screen_paint(&report->screen, &report->out, verdict_colours[verdict], title);
    add_line(report, NULL, ": %s", names);
    json_array_foreach (json_object_get(group, "summary"), index, item)
        add_line(report, NULL, "    %s", json_string_value(item));
    const json_t *first =
        json_array_get(resources, (size_t)json_integer_value(json_array_get(indexes, 0)));
    json_array_foreach (json_object_get(first, "changes"), index, item)
        add_diff(report, item);
}

static void add_section(struct report *report, const char *title)
{
    add_line(report, NULL, "%s", "");
    add_line(report, NULL, "%s", title);
}

static bool affects_none(const json_t *finding)
{
    return !json_array_size(json_object_get(finding, "resources")) &&
           !json_at(finding, "unchecked");
}

/* Counts the findings from `first` up to `end` that say the same of other fields of the same CRD.
 */
static size_t count_alike(const json_t *findings, const json_t *finding, size_t first, size_t end)
{
    size_t count = 0;
    for (size_t i = first; affects_none(finding) && i < end; i++) {
        const json_t *other = json_array_get(findings, i);
        count += affects_none(other) &&
                 json_equal(json_at(other, "crd"), json_at(finding, "crd")) &&
                 json_equal(json_at(other, "version"), json_at(finding, "version")) &&
                 json_equal(json_at(other, "message"), json_at(finding, "message"));
    }
    return count;
}

static void add_finding(struct report *report, const json_t *findings, size_t index)
{
    const json_t *finding = json_array_get(findings, index);
    if (count_alike(findings, finding, 0, index))
        return;
    size_t alike = count_alike(findings, finding, index + 1, json_array_size(findings));
    AUTO_FREE char *more = alike ? format(" and %zu more", alike) : NULL;
    const json_t *resources = json_object_get(finding, "resources");
    size_t count = json_array_size(resources);
    const char *version = json_text_at(finding, "version"), *path = json_text_at(finding, "path");
    add_line(report, NULL, "    %s%s%s%s%s%s: %s", json_text_at(finding, "crd"),
             *version ? " " : "", version, *path ? " " : "", path, or_empty(more),
             json_text_at(finding, "message"));
    AUTO_FREE char *names = first_names(resources, NULL, count);
    if (json_string_at(finding, "unchecked"))
        add_line(report, YELLOW, "        the stored resources were not checked: %s",
                 json_text_at(finding, "unchecked"));
    else if (count)
        add_line(report, RED, "        affects %s (%s)", names,
                 json_text_at(json_array_get(resources, 0), "reason"));
}

void report_print(const json_t *result, bool diff, bool colour)
{
    struct report report = { .screen.colour = colour, .diff = diff };
    const json_t *resources = json_object_get(result, "resources");
    json_auto_t *groups = result_groups(resources);
    size_t index;
    json_t *item;
    json_array_foreach (groups, index, item)
        add_group(&report, resources, item);
    json_array_foreach (json_object_get(result, "otherChanges"), index, item) {
        AUTO_FREE char *line = change_summary(item, NULL);
        if (!index)
            add_section(&report, "Objects of no single resource:");
        add_line(&report, NULL, "    %s", line);
        add_diff(&report, item);
    }
    json_array_foreach (json_object_get(result, "crds"), index, item) {
        if (!index)
            add_section(&report, "CRDs:");
        add_finding(&report, json_object_get(result, "crds"), index);
    }
    if (report.out.size)
        add_section(&report, "Nothing was changed.");
    else
        add_line(&report, NULL, "There is nothing to report.");
    if (*report.out.data == '\n')
        buf_drop_front(&report.out, 1);
    print_buf(&report.out);
    buf_free(&report.out);
}
