#include <signal.h>

#include "base/text.h"
#include "cli/command.h"

#define ADDRESS(name) &command_##name,

int main(int argc, char **argv)
{
    static const struct command *const commands[] = { COMMANDS(ADDRESS) NULL };
    if (argc < 1)
        return 2;
    if (argc == 2 && same(argv[1], "--version"))
        argv[1] = "version";
    /* A peer that hangs up is an error to handle, and no reason to die. */
    signal(SIGPIPE, SIG_IGN);
    return dispatch(has_suffix(argv[0], "kubectl-baton") ? "kubectl baton" : "baton", commands,
                    argv + 1);
}
