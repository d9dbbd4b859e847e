#include "cli/framework/command.h"

#include "base/text.h"

const struct flag_group *command_groups(const struct command *command)
{
    static const struct flag_group none[] = { { 0 } };
    return command->groups ? command->groups : none;
}

char *command_synopsis(const struct command *command)
{
    return format("%s%s%s%s", command->name, command->groups ? " [flags]" : "",
                  command->usage ? " " : "", or_empty(command->usage));
}

size_t words_matching_name(const char *name, const struct vec *words, size_t first)
{
    size_t at = first;
    for (struct span rest = span_of(name), word; span_split(&rest, ' ', &word); at++)
        if (at >= words->count || !span_is(word, words->items[at]))
            return 0;
    return at - first;
}

size_t help_words(const struct arguments *arguments)
{
    return words_matching_name("help", &arguments->words, 0);
}

const struct command *command_find(const struct command *const *commands, char *const *argv,
                                   bool *ret_help)
{
    /* Flags may come before the command's name, and only a command's own table says which of them
     * take a value. So the line is parsed once with each command's flags. */
    for (size_t i = 0; commands[i]; i++) {
        AUTO(arguments_free) struct arguments arguments = { 0 };
        *ret_help =
            flags_skim(command_groups(commands[i]), argv, &arguments) || help_words(&arguments);
        if (words_matching_name(commands[i]->name, &arguments.words, help_words(&arguments)))
            return commands[i];
    }
    return NULL;
}
