/* The program's entry point, for both `baton` and `kubectl baton`. */
#include <signal.h>

#include "base/text.h"
#include "cli/framework/command.h"

#define ADDRESS(name) &command_##name,

int main(int argc, char **argv)
{
    static const struct command *const commands[] = { COMMANDS(ADDRESS) NULL };
    if (argc < 1)
        return 2;
    if (argc == 2 && same(argv[1], "--version"))
        argv[1] = "version";
    /* A write to a closed socket or pipe must return an error instead of killing the process. */
    signal(SIGPIPE, SIG_IGN);
    return dispatch(has_suffix(argv[0], "kubectl-baton") ? "kubectl baton" : "baton", commands,
                    argv + 1);
}
