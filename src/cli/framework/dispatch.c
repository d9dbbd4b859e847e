/* Finds the command that the command line names, and runs it or prints its help. */
#include "base/text.h"
#include "cli/framework/command.h"
#include "cli/framework/complete.h"
#include "cli/framework/kube_flags.h"
#include "cli/framework/manual.h"
#include "cli/framework/suggest.h"
#include "cli/ui/output.h"

static bool in_group(const struct command *command, const char *group)
{
    const char *rest = after_prefix(command->name, or_empty(group));
    return !group || (rest && *rest == ' ');
}

static void print_command_help(const char *program, const struct command *command)
{
    AUTO_BUF struct buf out = { 0 };
    buf_printf(&out, "%s.\n\n", command->summary);
    if (command->details)
        buf_printf(&out, "%s\n\n", command->details);
    AUTO_FREE char *synopsis = command_synopsis(command);
    buf_printf(&out, "Usage:\n  %s %s\n\nExamples:\n", program, synopsis);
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

/* Lists the commands whose first word is `group`, such as "rollout", or all of them if `group` is
 * NULL. */
static void print_overview(const char *program, const struct command *const *commands,
                           const char *group)
{
    AUTO_BUF struct buf out = { 0 };
    size_t width = 0;
    for (size_t i = 0; commands[i]; i++)
        width = MAX(width, strlen(commands[i]->name));
    if (!group)
        buf_add_text(&out, BATON_PURPOSE "\n\n");
    buf_printf(&out, "Usage:\n  %s COMMAND [flags]\n\nCommands:\n", program);
    for (size_t i = 0; commands[i]; i++)
        if (in_group(commands[i], group))
            buf_printf(&out, "  %-*s   %s\n", (int)width, commands[i]->name, commands[i]->summary);
    buf_printf(&out, "\nRun \"%s help COMMAND\" for a command's flags and examples.\n", program);
    print_buf(&out);
}

static int unknown_command(const char *program, const struct command *const *commands,
                           const char *group, const char *word, struct error *err)
{
    AUTO_FREE char *typed = group ? format("%s %s", group, word) : xstrdup(word);
    AUTO_STRINGS struct vec names = { 0 };
    struct suggestion suggestion = { .typed = typed };
    for (size_t i = 0; commands[i]; i++) {
        const char *name = commands[i]->name;
        if (in_group(commands[i], group))
            vec_push(&names, xstrndup(name, group ? strlen(name) : strcspn(name, " ")));
    }
    VEC_FOREACH (const char *, name, &names)
        suggest(&suggestion, name);
    if (suggestion.best)
        return misuse(err, "unknown command \"%s\"; did you mean \"%s\"?", typed, suggestion.best);
    if (group) {
        AUTO_BUF struct buf verbs = { 0 };
        VEC_FOREACH (const char *, name, &names)
            buf_printf(&verbs, "%s%s", verbs.size ? ", " : "", name + strlen(group) + 1);
        return misuse(err, "unknown command \"%s\"; choose from %s", typed, buf_text(&verbs));
    }
    return misuse(err, "unknown command \"%s\"; \"%s help\" lists the commands", typed, program);
}

static int run_no_command(const char *program, const struct command *const *commands,
                          char *const *argv, struct error *err)
{
    struct kube_options unused = { 0 };
    const struct flag_group common[] = { { kube_flags, &unused }, { 0 } };
    AUTO(arguments_free) struct arguments arguments = { 0 }, again = { 0 };
    bool help = flags_skim(common, argv, &arguments) || help_words(&arguments);
    size_t at = help_words(&arguments);
    const char *group = NULL;
    for (size_t i = 0; commands[i] && !group && at < arguments.words.count; i++)
        if (in_group(commands[i], arguments.words.items[at]))
            group = arguments.words.items[at++];
    if (at < arguments.words.count)
        return unknown_command(program, commands, group, arguments.words.items[at], err);
    if (!help && flags_parse(common, argv, &again, err) < 0)
        return MISUSE;
    print_overview(program, commands, group);
    return 0;
}

static int run_command(const struct command *command, char *const *argv, struct error *err)
{
    AUTO(arguments_free) struct arguments parsed = { 0 }, own = { 0 };
    if (flags_parse(command_groups(command), argv, &parsed, err) < 0)
        return MISUSE;
    for (size_t i = words_matching_name(command->name, &parsed.words, 0); i < parsed.words.count;
         i++)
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
    /* Only the shells and the build run these two commands, so the help does not list them. */
    if (same(argv[0], "__complete"))
        return print_completions(commands, argv + 1);
    if (same(argv[0], "__manual"))
        return print_manual(commands);

    bool help;
    const struct command *command = command_find(commands, argv, &help);
    if (!command)
        return run_no_command(program, commands, argv, err);
    if (help) {
        print_command_help(program, command);
        return 0;
    }
    int result = run_command(command, argv, err);
    flags_free(command_groups(command));
    return result;
}

int dispatch(const char *program, const struct command *const *commands, char *const *argv)
{
    struct error err = { 0 };
    int result = run(program, commands, argv, &err);
    if (result == 0)
        result = output_finish(&err);
    if (result < 0)
        tell("error", "%s", err.message);
    return abs(result);
}
