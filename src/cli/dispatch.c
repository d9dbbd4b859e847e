/* Finds the command, and answers for help. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/groups.h"
#include "cli/output.h"
#include "cli/suggest.h"

static const struct flag_group *groups_of(const struct command *command)
{
    static const struct flag_group none[] = { { 0 } };
    return command->groups ? command->groups : none;
}

/* How many words, from `first` on, spell the name; 0 if they do not. */
static size_t spelled(const char *name, const struct vec *words, size_t first)
{
    size_t at = first;
    for (struct span rest = span_of(name), word; span_split(&rest, ' ', &word); at++)
        if (at >= words->count || !span_is(word, words->items[at]))
            return 0;
    return at - first;
}

static bool in_family(const struct command *command, const char *family)
{
    const char *rest = after_prefix(command->name, or_empty(family));
    return !family || (rest && *rest == ' ');
}

static void print_command_help(const char *program, const struct command *command)
{
    AUTO_BUF struct buf out = { 0 };
    buf_printf(&out, "%s.\n\n", command->summary);
    if (command->details)
        buf_printf(&out, "%s\n\n", command->details);
    buf_printf(&out, "Usage:\n  %s %s%s%s%s\n\nExamples:\n", program, command->name,
               command->groups ? " [flags]" : "", command->usage ? " " : "",
               or_empty(command->usage));
    for (struct span rest = span_of(command->example), line; span_split(&rest, '\n', &line);) {
        const char *tail = after_prefix(line.data, "baton");
        buf_printf(&out, "%s%s", line.size ? "  " : "", tail ? program : "");
        buf_add_span(&out, tail ? span_between(tail, span_end(line)) : line);
        buf_add_char(&out, '\n');
    }
    if (command->groups) {
        buf_add_text(&out, "\nFlags:\n");
        flags_describe(command->groups, &out);
    }
    print_buf(&out);
}

/* `family` is the first word of some sub-commands, or NULL for all commands. */
static void print_overview(const char *program, const struct command *const *commands,
                           const char *family)
{
    AUTO_BUF struct buf out = { 0 };
    size_t width = 0;
    for (size_t i = 0; commands[i]; i++)
        width = MAX(width, strlen(commands[i]->name));
    if (!family)
        buf_add_text(&out, "Baton upgrades Kubernetes operators one resource at a time, so that "
                           "two versions never fight.\n\n");
    buf_printf(&out, "Usage:\n  %s COMMAND [flags]\n\nCommands:\n", program);
    for (size_t i = 0; commands[i]; i++)
        if (in_family(commands[i], family))
            buf_printf(&out, "  %-*s   %s\n", (int)width, commands[i]->name, commands[i]->summary);
    buf_printf(&out, "\nRun \"%s help COMMAND\" for a command's flags and examples.\n", program);
    print_buf(&out);
}

static int unknown_command(const char *program, const struct command *const *commands,
                           const char *family, const char *word, struct error *err)
{
    AUTO_FREE char *typed = family ? format("%s %s", family, word) : xstrdup(word);
    AUTO_STRINGS struct vec names = { 0 };
    struct suggestion suggestion = { .typed = typed };
    for (size_t i = 0; commands[i]; i++) {
        const char *name = commands[i]->name;
        if (in_family(commands[i], family))
            vec_push(&names, xstrndup(name, family ? strlen(name) : strcspn(name, " ")));
    }
    VEC_FOREACH (const char *, name, &names)
        suggest(&suggestion, name);
    if (suggestion.best)
        return misuse(err, "unknown command \"%s\"; did you mean \"%s\"?", typed, suggestion.best);
    return misuse(err, "unknown command \"%s\"; \"%s help\" lists the commands", typed, program);
}

static size_t help_words(const struct arguments *arguments)
{
    return spelled("help", &arguments->words, 0);
}

static int run_no_command(const char *program, const struct command *const *commands,
                          char *const *argv, struct error *err)
{
    struct kube_options unused = { 0 };
    const struct flag_group common[] = { { kube_flags, &unused }, { 0 } };
    AUTO(arguments_free) struct arguments arguments = { 0 }, again = { 0 };
    bool help = flags_skim(common, argv, &arguments) || help_words(&arguments);
    size_t at = help_words(&arguments);
    const char *family = NULL;
    for (size_t i = 0; commands[i] && !family && at < arguments.words.count; i++)
        if (in_family(commands[i], arguments.words.items[at]))
            family = arguments.words.items[at++];
    if (at < arguments.words.count)
        return unknown_command(program, commands, family, arguments.words.items[at], err);
    if (!help && flags_parse(common, argv, &again, err) < 0)
        return MISUSE;
    print_overview(program, commands, family);
    return 0;
}

static int run_command(const struct command *command, char *const *argv, struct error *err)
{
    AUTO(arguments_free) struct arguments parsed = { 0 }, own = { 0 };
    if (flags_parse(groups_of(command), argv, &parsed, err) < 0)
        return MISUSE;
    for (size_t i = spelled(command->name, &parsed.words, 0); i < parsed.words.count; i++)
        vec_push(&own.words, parsed.words.items[i]);
    VEC_FOREACH (char *, word, &parsed.rest)
        vec_push(command->takes_rest ? &own.rest : &own.words, word);
    if (!command->usage && own.words.count)
        return misuse(err, "%s takes no arguments, but got \"%s\"", command->name,
                      (const char *)own.words.items[0]);
    return command->run(&own, err);
}

static int run(const char *program, const struct command *const *commands, char *const *argv,
               struct error *err)
{
    /* Flags may come first, and only a command's own table tells which of them take a value. */
    for (size_t i = 0; commands[i]; i++) {
        AUTO(arguments_free) struct arguments arguments = { 0 };
        bool help = flags_skim(groups_of(commands[i]), argv, &arguments) || help_words(&arguments);
        if (!spelled(commands[i]->name, &arguments.words, help_words(&arguments)))
            continue;
        if (help) {
            print_command_help(program, commands[i]);
            return 0;
        }
        int result = run_command(commands[i], argv, err);
        flags_free(groups_of(commands[i]));
        return result;
    }
    return run_no_command(program, commands, argv, err);
}

int dispatch(const char *program, const struct command *const *commands, char *const *argv)
{
    struct error err = { "" };
    int result = run(program, commands, argv, &err);
    if (result == 0)
        result = output_finish(&err);
    if (result < 0)
        tell("error", "%s", err.message);
    return abs(result);
}
