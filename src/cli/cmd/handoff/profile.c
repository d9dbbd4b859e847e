/* `baton profile list` and `show`. */
#include "profile/profile.h"
#include "base/text.h"
#include "cli/common/flag_groups.h"
#include "cli/framework/command.h"
#include "cli/framework/suggest.h"
#include "cli/ui/output.h"
#include "cli/ui/table.h"
#include "yaml/yaml.h"

static const char *output;

static const char *evidence_in_words(const json_t *profile)
{
    return same(json_string_at(profile, "evidence"), "run") ? "run against the real operator"
                                                            : "only read from its source";
}

static void add_row(struct table *table, const json_t *profile)
{
    AUTO_BUF struct buf versions = { 0 };
    size_t index;
    json_t *version;
    json_array_foreach (json_object_get(profile, "versions"), index, version) {
        buf_separate(&versions, ",");
        buf_add_text(&versions, json_string_value(version));
    }
    table_row(table, json_text_at(profile, "name"),
              json_object_get(profile, "refuse") ? "refused" : "supported",
              evidence_in_words(profile), buf_text(&versions), NULL);
}

static int run_list(const struct arguments *arguments UNUSED, struct error *err)
{
    json_auto_t *items = json_array();
    AUTO_TABLE struct table table = { 0 };
    table_row(&table, "NAME", "HANDOFF", "EVIDENCE", "VERSIONS", NULL);
    for (const struct embedded_file *file = profile_files; file->path; file++) {
        json_t *profile = yaml_read(span_of(file->text), file->path, err);
        if (!profile)
            return -1;
        json_array_append_new(items, profile);
        add_row(&table, profile);
    }
    json_auto_t *document = json_build("{s:O}", "profiles", items);
    if (output)
        print_document(document, output);
    else
        table_print(&table);
    return 0;
}

static int unknown_profile(const char *name, struct error *err)
{
    AUTO_STRINGS struct vec names = { 0 };
    struct suggestion suggestion = { .typed = name };
    for (const struct embedded_file *file = profile_files; file->path; file++)
        vec_push(&names, xstrndup(file->path, strlen(file->path) - strlen(".yaml")));
    VEC_FOREACH (const char *, known, &names)
        suggest(&suggestion, known);
    if (suggestion.best)
        return fail(err, "no profile is named \"%s\"; did you mean %s?", name, suggestion.best);
    return fail(err, "no profile is named \"%s\"; see `baton profile list`", name);
}

static int run_show(const struct arguments *arguments, struct error *err)
{
    if (arguments->words.count != 1)
        return misuse(err, "name one profile; `baton profile list` lists them");
    const struct embedded_file *file = profile_file(arguments->words.items[0]);
    if (!file)
        return unknown_profile(arguments->words.items[0], err);
    json_auto_t *profile = yaml_read(span_of(file->text), file->path, err);
    if (!profile)
        return -1;
    AUTO_BUF struct buf text = { 0 };
    buf_printf(&text, "# This profile was %s.\n%s", evidence_in_words(profile), file->text);
    if (output)
        print_document(profile, output);
    else
        print_buf(&text);
    return 0;
}

static const struct flag_group groups[] = { { output_flags, &output }, { 0 } };

const struct command command_profile_list = {
    .name = "profile list",
    .summary = "List the built-in operator profiles, and how each was verified",
    .example = "baton profile list",
    .groups = groups,
    .run = run_list,
};

const struct command command_profile_show = {
    .name = "profile show",
    .summary = "Print one built-in operator profile",
    .usage = "NAME",
    .example = "# Start a profile of your own from a built-in one\n"
               "baton profile show NAME > profile.yaml",
    .groups = groups,
    .run = run_show,
};
