#include "cli/framework/manual.h"

#include "cli/ui/output.h"

static const char opening[] =
    ".TH BATON 1 \"\" \"Baton " BATON_VERSION "\"\n"
    ".nh\n"
    ".ad l\n"
    ".SH NAME\n"
    "baton, kubectl\\-baton \\- upgrade Kubernetes operators and what they run\n"
    ".SH SYNOPSIS\n"
    "\\fBbaton\\fR \\fICOMMAND\\fR [flags]\n"
    ".br\n"
    "\\fBkubectl baton\\fR \\fICOMMAND\\fR [flags]\n"
    ".SH DESCRIPTION\n" BATON_PURPOSE "\n"
    "All its state is in the cluster.\n"
    ".PP\n"
    "Flags parse as kubectl's do, anywhere on the line until \\fB\\-\\-\\fR.\n"
    "Durations are Go's, such as 500ms or 1h30m.\n"
    ".SH COMMANDS\n";

static const char closing[] =
    ".SH EXIT STATUS\n"
    "0 when done, 1 on a failure or time-out, and 2 for wrong usage.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n"
    ".B KUBECONFIG\n"
    "The kubeconfig files, separated by colons.\n"
    ".TP\n"
    ".B NO_COLOR\n"
    "Turns colour off.\n"
    ".SH SEE ALSO\n"
    ".BR kubectl (1),\n"
    "and the guides in \\fIshare/doc/baton/docs\\fR under the installation's prefix.\n";

/* Escapes text for roff, so that no line is read as a roff request, and a command that is copied
 * from the page works in a shell. */
static void add_escaped(struct buf *out, const char *text)
{
    static const char special[] = "\\-'`^~\n";
    static const char *const escapes[] = {
        "\\e", "\\-", "\\(aq", "\\(ga", "\\(ha", "\\(ti", "\n\\&"
    };
    buf_add_text(out, "\\&");
    for (; *text; text++) {
        const char *found = strchr(special, *text);
        if (found)
            buf_add_text(out, escapes[found - special]);
        else
            buf_add_char(out, *text);
    }
}

static void add_between(struct buf *out, const char *before, const char *text, const char *after)
{
    buf_add_text(out, before);
    add_escaped(out, text);
    buf_add_text(out, after);
}

static void add_flag(const struct flag *flag, const char *help, void *arg)
{
    struct buf *out = arg;
    buf_add_text(out, ".TP\n");
    if (flag->letter)
        buf_printf(out, "\\fB\\-%c\\fR, ", flag->letter);
    add_between(out, "\\fB\\-\\-", flag->name, "\\fR");
    if (flag->placeholder)
        add_between(out, " \\fI", flag->placeholder, "\\fR");
    add_between(out, "\n", help, "\n");
}

int print_manual(const struct command *const *commands)
{
    AUTO_BUF struct buf out = { 0 };
    buf_add_text(&out, opening);
    for (; *commands; commands++) {
        const struct command *command = *commands;
        AUTO_FREE char *synopsis = command_synopsis(command);
        add_between(&out, ".SS \"baton ", synopsis, "\"\n");
        add_between(&out, "", command->summary, ".\n");
        if (command->details)
            add_between(&out, ".PP\n", command->details, "\n");
        add_between(&out, ".PP\n.RS 4\n.EX\n", command->example, "\n.EE\n.RE\n");
        flags_visit(command_groups(command), add_flag, &out);
    }
    buf_add_text(&out, closing);
    print_buf(&out);
    return 0;
}
