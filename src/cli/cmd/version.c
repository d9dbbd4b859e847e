/* `baton version`. */
#include "cli/common/flag_groups.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"

static const char *output;

static int run(const struct arguments *arguments UNUSED, struct error *err UNUSED)
{
    json_auto_t *document = json_build("{s:s}", "version", BATON_VERSION);
    if (output)
        print_document(document, output);
    else
        print_line("baton " BATON_VERSION);
    return 0;
}

const struct command command_version = {
    .name = "version",
    .summary = "Print Baton's version",
    .example = "baton version",
    .groups = (const struct flag_group[]){ { output_flags, &output }, { 0 } },
    .run = run,
};
