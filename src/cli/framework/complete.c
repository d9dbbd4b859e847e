#include "cli/framework/complete.h"

#include "base/text.h"
#include "cli/framework/kube_flags.h"
#include "cli/ui/output.h"
#include "kube/config/kubeconfig.h"

/* Tells the shell what to offer besides the printed candidates. The numbers are those of Cobra,
 * kubectl's command-line library. */
enum directive {
    ADD_FILES = 0,
    ADD_NOTHING = 4,
    ADD_FOLDERS = 16,
};

struct completion {
    const char *partial;
    struct buf out;
};

static void offer(struct completion *completion, const char *candidate, const char *description)
{
    if (!after_prefix(candidate, completion->partial))
        return;
    buf_add_printable(&completion->out, candidate);
    if (description)
        buf_printf(&completion->out, "\t%s", description);
    buf_add_char(&completion->out, '\n');
}

static void offer_flag(const struct flag *flag, const char *help UNUSED, void *arg)
{
    AUTO_FREE char *word = format("--%s", flag->name);
    offer(arg, word, flag->help);
}

/* Returns the value of the last --kubeconfig on the command line, or NULL. */
static const char *typed_kubeconfig(char *const *argv)
{
    const char *path = NULL;
    for (; *argv; argv++) {
        const char *value =
            same(*argv, "--kubeconfig") ? argv[1] : after_prefix(*argv, "--kubeconfig=");
        if (value)
            path = value;
    }
    return path;
}

static void offer_contexts(struct completion *completion, char *const *argv)
{
    AUTO(kubeconfig_free) struct kubeconfig kubeconfig = { 0 };
    AUTO_STRINGS struct vec names = { 0 };
    struct error ignored;
    if (kubeconfig_load(typed_kubeconfig(argv), &kubeconfig, &ignored) < 0)
        return;
    MAP_FOREACH (const struct kubeconfig_entry *, context, &kubeconfig.contexts)
        strings_add(&names, context->name);
    strings_sort(&names);
    VEC_FOREACH (const char *, name, &names)
        offer(completion, name, NULL);
}

static enum directive offer_values(struct completion *completion, const struct flag *flag,
                                   char *const *argv)
{
    if (same(flag->placeholder, "FILE"))
        return ADD_FILES;
    if (same(flag->placeholder, "DIR"))
        return ADD_FOLDERS;
    if (same(flag->name, "context"))
        offer_contexts(completion, argv);
    if (flag->type == FLAG_CHOICE)
        for (struct span rest = span_of(flag->placeholder), choice;
             span_split(&rest, '|', &choice);) {
            AUTO_FREE char *word = xstrndup(choice.data, choice.size);
            offer(completion, word, NULL);
        }
    return ADD_NOTHING;
}

/* Offers the next word of each command name that starts with `typed`. `typed` is empty or ends with
 * a space. */
static void offer_commands(struct completion *completion, const struct command *const *commands,
                           const char *typed)
{
    AUTO_STRINGS struct vec seen = { 0 };
    for (size_t i = 0; commands[i]; i++) {
        const char *rest = after_prefix(commands[i]->name, typed);
        if (!rest)
            continue;
        AUTO_FREE char *word = xstrndup(rest, strcspn(rest, " "));
        if (strings_add(&seen, word))
            offer(completion, word, same(word, rest) ? commands[i]->summary : NULL);
    }
}

static enum directive complete(struct completion *completion, const struct command *const *commands,
                               char *const *argv)
{
    struct kube_options unused = { 0 };
    const struct flag_group common[] = { { kube_flags, &unused }, { 0 } };
    bool help;
    const struct command *command = command_find(commands, argv, &help);
    const struct flag_group *groups = command ? command_groups(command) : common;
    const struct flag *pending = flags_pending(groups, argv);
    if (pending)
        return offer_values(completion, pending, argv);
    for (size_t i = 0; argv[i]; i++)
        if (same(argv[i], "--"))
            return ADD_FILES;

    const char *equals = strchr(completion->partial, '=');
    if (completion->partial[0] == '-' && equals) {
        AUTO_FREE char *name =
            xstrndup(completion->partial, (size_t)(equals - completion->partial));
        pending = flags_pending(groups, (char *[]){ name, NULL });
        completion->partial = equals + 1;
        return pending ? offer_values(completion, pending, argv) : ADD_NOTHING;
    }
    if (completion->partial[0] == '-' || (command && !command->usage && !help)) {
        flags_visit(groups, offer_flag, completion);
        offer(completion, "--help", "Show the flags and examples");
        return ADD_NOTHING;
    }

    AUTO(arguments_free) struct arguments arguments = { 0 };
    AUTO_BUF struct buf typed = { 0 };
    flags_skim(groups, argv, &arguments);
    if (command) {
        bool first =
            arguments.words.count == words_matching_name(command->name, &arguments.words, 0);
        return first && after_prefix(command->usage, "DIR ") ? ADD_FOLDERS : ADD_NOTHING;
    }
    for (size_t i = help_words(&arguments); i < arguments.words.count; i++)
        buf_printf(&typed, "%s ", (const char *)arguments.words.items[i]);
    offer_commands(completion, commands, buf_text(&typed));
    if (!arguments.words.count)
        offer(completion, "help", "Show a command's flags and examples");
    return ADD_NOTHING;
}

int print_completions(const struct command *const *commands, char *const *argv)
{
    size_t finished = 0;
    while (argv[finished] && argv[finished + 1])
        finished++;
    AUTO_FREE char **before = xcalloc(finished + 1, sizeof *before);
    for (size_t i = 0; i < finished; i++)
        before[i] = argv[i];
    struct completion completion = { .partial = or_empty(argv[finished]) };
    enum directive directive = complete(&completion, commands, before);
    buf_printf(&completion.out, ":%d\n", directive);
    print_buf(&completion.out);
    buf_free(&completion.out);
    return 0;
}
