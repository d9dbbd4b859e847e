#include "cli/framework/flags.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/text.h"
#include "cli/framework/suggest.h"

#define HELP_COLUMN 32
#define HELP_WIDTH 100

#define FLAG_FOREACH(group, flag, groups)                                  \
    for (const struct flag_group *group = (groups); group->flags; group++) \
        for (const struct flag *flag = group->flags; flag->name; flag++)

struct parser {
    const struct flag_group *groups;
    char *const *next;
    const struct flag *pending;
    bool skim, help;
    unsigned files; /* how often --filename was given */
};

static void *field(const struct flag_group *group, const struct flag *flag)
{
    return (char *)group->values + flag->offset;
}

static bool is_one_of(const char *choices, const char *text)
{
    for (struct span rest = span_of(choices), choice; span_split(&rest, '|', &choice);)
        if (span_is(choice, text))
            return true;
    return false;
}

static void add_split(struct vec *list, const char *text)
{
    for (struct span rest = span_of(text), part; span_split(&rest, ',', &part);) {
        AUTO_FREE char *item = xstrndup(part.data, part.size);
        strings_add(list, item);
    }
}

static int store(const struct flag *flag, void *slot, const char *text, struct error *err)
{
    const char *expected = NULL;
    switch (flag->type) {
    case FLAG_CHOICE:
        if (!is_one_of(flag->placeholder, text))
            return fail(err, "--%s \"%s\" is unknown; use %s", flag->name, text, flag->placeholder);
        *(const char **)slot = text;
        break;
    case FLAG_STRING:
        *(const char **)slot = text;
        break;
    case FLAG_BOOL:
        if (is_one_of("1|t|T|true|True|TRUE", text))
            *(bool *)slot = true;
        else if (is_one_of("0|f|F|false|False|FALSE", text))
            *(bool *)slot = false;
        else
            expected = "true or false";
        break;
    case FLAG_INTEGER:
        if (!parse_integer(span_of(text), slot))
            expected = "a whole number";
        break;
    case FLAG_DURATION:
        if (!parse_duration(text, slot))
            expected = "a duration, such as 500ms, 30s or 1h30m";
        break;
    case FLAG_LIST:
        strings_add(slot, text);
        break;
    case FLAG_COMMA_LIST:
        add_split(slot, text);
        break;
    }
    return expected ? fail(err, "--%s \"%s\" is not %s", flag->name, text, expected) : 0;
}

/* Takes the flag's value and stores it. `attached` is a value in the same word, as in
 * "--name=value"; if it is NULL, the value is the next word. */
static int use(struct parser *parser, const struct flag_group *group, const struct flag *flag,
               const char *attached, struct error *err)
{
    const char *text = attached;
    if (!text && flag->type == FLAG_BOOL)
        text = "true";
    else if (!text && *parser->next)
        text = *parser->next++;
    if (!text) {
        parser->pending = flag;
        return fail(err, "--%s needs a value: --%s %s", flag->name, flag->name, flag->placeholder);
    }
    /* kubectl would read every file, so the last one must not silently win. */
    if (same(flag->name, "filename") && parser->files++ && !parser->skim)
        return fail(err, "--filename is given twice; join the files with \"---\" lines");
    return parser->skim ? 0 : store(flag, field(group, flag), text, err);
}

static int parse_long(struct parser *parser, const char *word, struct error *err)
{
    const char *equals = strchr(word, '=');
    AUTO_FREE char *name = xstrndup(word, equals ? (size_t)(equals - word) : strlen(word));
    struct suggestion suggestion = { .typed = name };
    if (same(name, "help")) {
        parser->help = true;
        return 0;
    }
    FLAG_FOREACH (group, flag, parser->groups) {
        if (same(flag->name, name))
            return use(parser, group, flag, equals ? equals + 1 : NULL, err);
        suggest(&suggestion, flag->name);
    }
    if (suggestion.best)
        return fail(err, "unknown flag --%s; did you mean --%s?", name, suggestion.best);
    return fail(err, "unknown flag --%s; --help lists the flags", name);
}

static const struct flag *find_letter(const struct flag_group *groups, char letter,
                                      const struct flag_group **ret_group)
{
    FLAG_FOREACH (group, flag, groups)
        if (flag->letter == letter) {
            *ret_group = group;
            return flag;
        }
    return NULL;
}

/* Parses a word of short flags: "-Aojson" means -A and -o json. */
static int parse_letters(struct parser *parser, const char *word, struct error *err)
{
    for (const char *at = word + 1; *at; at++) {
        const struct flag_group *group = NULL;
        const struct flag *flag = find_letter(parser->groups, *at, &group);
        if (!flag && *at == 'h') {
            parser->help = true;
            continue;
        }
        if (!flag && at == word + 1 && !at[1])
            return fail(err, "unknown flag %s; --help lists the flags", word);
        if (!flag)
            return fail(err, "unknown flag -%c in %s; --help lists the flags", *at, word);
        if (at[1] == '=')
            return use(parser, group, flag, at + 2, err);
        if (flag->type != FLAG_BOOL)
            return use(parser, group, flag, at[1] ? at + 1 : NULL, err);
        if (use(parser, group, flag, NULL, err) < 0)
            return -1;
    }
    return 0;
}

static int parse(struct parser *parser, struct arguments *arguments, struct error *err)
{
    while (*parser->next) {
        char *word = *parser->next++;
        int result = 0;
        if (same(word, "--"))
            while (*parser->next)
                vec_push(&arguments->rest, *parser->next++);
        else if (word[0] != '-' || !word[1])
            vec_push(&arguments->words, word);
        else if (word[1] == '-')
            result = parse_long(parser, word + 2, err);
        else
            result = parse_letters(parser, word, err);
        if (result < 0 && !parser->skim)
            return -1;
    }
    return 0;
}

int flags_parse(const struct flag_group *groups, char *const *argv, struct arguments *arguments,
                struct error *err)
{
    return parse(&(struct parser){ .groups = groups, .next = argv }, arguments, err);
}

bool flags_skim(const struct flag_group *groups, char *const *argv, struct arguments *arguments)
{
    struct parser parser = { .groups = groups, .next = argv, .skim = true };
    struct error ignored;
    parse(&parser, arguments, &ignored);
    return parser.help;
}

const struct flag *flags_pending(const struct flag_group *groups, char *const *argv)
{
    struct parser parser = { .groups = groups, .next = argv, .skim = true };
    AUTO(arguments_free) struct arguments arguments = { 0 };
    struct error ignored;
    parse(&parser, &arguments, &ignored);
    return parser.pending;
}

void flags_free(const struct flag_group *groups)
{
    FLAG_FOREACH (group, flag, groups)
        if (flag->type == FLAG_LIST || flag->type == FLAG_COMMA_LIST)
            vec_free_all(field(group, flag));
}

void arguments_free(struct arguments *arguments)
{
    vec_free(&arguments->words);
    vec_free(&arguments->rest);
}

static void add_default(struct buf *help, const struct flag *flag, const void *slot)
{
    if ((flag->type == FLAG_STRING || flag->type == FLAG_CHOICE) && *(const char *const *)slot)
        buf_printf(help, " (default %s)", *(const char *const *)slot);
    else if (flag->type == FLAG_BOOL && *(const bool *)slot)
        buf_add_text(help, " (default true)");
    else if (flag->type == FLAG_INTEGER && *(const int64_t *)slot)
        buf_printf(help, " (default %" PRId64 ")", *(const int64_t *)slot);
    else if (flag->type == FLAG_DURATION && *(const int64_t *)slot)
        buf_printf(help, " (default %s)", format_duration(*(const int64_t *)slot).text);
    else if (flag->type == FLAG_LIST || flag->type == FLAG_COMMA_LIST)
        buf_add_text(help, " (repeatable)");
}

static void add_wrapped(struct buf *out, size_t column, const char *help)
{
    bool first = true;
    for (struct span rest = span_of(help), word; span_split(&rest, ' ', &word); first = false) {
        if (first ? column + 2 > HELP_COLUMN : column + 1 + word.size > HELP_WIDTH) {
            buf_add_char(out, '\n');
            column = 0;
        }
        size_t gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        buf_printf(out, "%*s%.*s", (int)gap, "", SPAN_ARG(word));
        column += gap + word.size;
    }
    buf_add_char(out, '\n');
}

static bool is_hidden(const struct flag_group *groups, const struct flag *wanted)
{
    FLAG_FOREACH (group, flag, groups)
        if (same(flag->name, wanted->name))
            return flag != wanted;
    return false;
}

void flags_visit(const struct flag_group *groups,
                 void (*visit)(const struct flag *flag, const char *help, void *arg), void *arg)
{
    FLAG_FOREACH (group, flag, groups) {
        if (!flag->help || is_hidden(groups, flag))
            continue;
        AUTO_BUF struct buf help = { 0 };
        buf_add_text(&help, flag->help);
        add_default(&help, flag, field(group, flag));
        visit(flag, buf_text(&help), arg);
    }
}

static void describe(const struct flag *flag, const char *help, void *arg)
{
    struct buf *out = arg;
    size_t start = out->size;
    if (flag->letter)
        buf_printf(out, "  -%c, --%s", flag->letter, flag->name);
    else
        buf_printf(out, "      --%s", flag->name);
    if (flag->placeholder)
        buf_printf(out, " %s", flag->placeholder);
    add_wrapped(out, out->size - start, help);
}

void flags_describe(const struct flag_group *groups, struct buf *out)
{
    flags_visit(groups, describe, out);
}

static void format_flag(const struct flag *flag, const void *slot, const void *usual,
                        struct vec *words)
{
    switch (flag->type) {
    case FLAG_STRING:
    case FLAG_CHOICE:
        if (!same(*(const char *const *)slot, *(const char *const *)usual))
            vec_push(words, format("--%s=%s", flag->name, or_empty(*(const char *const *)slot)));
        break;
    case FLAG_BOOL:
        if (*(const bool *)slot != *(const bool *)usual)
            vec_push(words, format("--%s%s", flag->name, *(const bool *)slot ? "" : "=false"));
        break;
    case FLAG_INTEGER:
        if (*(const int64_t *)slot != *(const int64_t *)usual)
            vec_push(words, format("--%s=%" PRId64, flag->name, *(const int64_t *)slot));
        break;
    case FLAG_DURATION:
        if (*(const int64_t *)slot != *(const int64_t *)usual)
            vec_push(words,
                     format("--%s=%s", flag->name, format_duration(*(const int64_t *)slot).text));
        break;
    case FLAG_LIST:
    case FLAG_COMMA_LIST:
        VEC_FOREACH (const char *, item, (const struct vec *)slot)
            vec_push(words, format("--%s=%s", flag->name, item));
        break;
    }
}

void flags_to_arguments(const struct flag_group *groups, const struct flag_group *group,
                        const void *defaults, struct vec *words)
{
    for (const struct flag *flag = group->flags; flag->name; flag++)
        if (!is_hidden(groups, flag))
            format_flag(flag, field(group, flag), (const char *)defaults + flag->offset, words);
}
