#include "cli/command.h"
#include "cli/output.h"

static int run(const struct arguments *arguments UNUSED, struct error *err UNUSED)
{
    print_line("baton " BATON_VERSION);
    return 0;
}

const struct command command_version = {
    .name = "version",
    .summary = "Print Baton's version",
    .example = "baton version",
    .run = run,
};
