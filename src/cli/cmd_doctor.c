#include "base/text.h"
#include "cli/checkup.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/table.h"

static struct {
    struct kube_options kube;
    const char *output;
} options;

static const struct {
    const char *name;
    int (*run)(struct checkup *checkup, struct error *err);
    const char *well;
} checks[] = {
    { "server", check_server, NULL },
    { "crds", check_crds, NULL },
    { "controller", check_controller, NULL },
    { "leases", check_leases, "no operator has a sidecar yet" },
    { "owners", check_owners, "no resource has an owner that is not running" },
    { "rights", check_rights, "no part of the controller is installed" },
    { "webhooks", check_webhooks, "none can block a rollback" },
};

void checkup_note(struct checkup *checkup, enum severity severity, const char *fix,
                  const char *template, ...)
{
    static const char *const names[] = { "ok", "skipped", "warning", "problem" };
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *message = vformat(template, arguments);
    va_end(arguments);
    checkup->counts[severity]++;
    json_array_append_new(checkup->findings,
                          json_build("{s:s,s:s,s:o,s:o}", "check", checkup->check, "result",
                                     names[severity], "message", json_printable(message), "fix",
                                     json_optional(fix)));
}

void checkup_failed(struct checkup *checkup, const struct error *failure)
{
    checkup_note(checkup, failure->status == 403 ? FINDING_SKIPPED : FINDING_PROBLEM, NULL, "%s",
                 failure->message);
}

static void checkup_free(struct checkup *checkup)
{
    json_decref(checkup->findings);
    operators_free(&checkup->operators);
    vec_free(&checkup->kinds);
    vec_free_all(&checkup->parts);
}

static void print_findings(const json_t *findings)
{
    AUTO_TABLE struct table table = { 0 };
    json_t *finding;
    size_t index;
    table_row(&table, "CHECK", "RESULT", "MESSAGE", NULL);
    json_array_foreach (findings, index, finding) {
        table_row(&table, json_text_at(finding, "check"), json_text_at(finding, "result"),
                  json_text_at(finding, "message"), NULL);
        if (!json_string_at(finding, "fix"))
            continue;
        table_row(&table, "", "", NULL);
        table_cell(&table, "To mend it: %s", json_text_at(finding, "fix"));
    }
    table_print(&table);
}

static int run(const struct arguments *arguments UNUSED, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    if (session_open(&session, &options.kube, err) < 0)
        return -1;
    AUTO(checkup_free) struct checkup checkup = { &session, .findings = json_array() };
    for (size_t i = 0; i < COUNT(checks); i++) {
        size_t before = json_array_size(checkup.findings);
        struct error failure;
        checkup.check = checks[i].name;
        if (checks[i].run(&checkup, &failure) < 0)
            checkup_failed(&checkup, &failure);
        else if (json_array_size(checkup.findings) == before)
            checkup_note(&checkup, FINDING_OK, NULL, "%s", or_empty(checks[i].well));
    }
    json_auto_t *document = json_build("{s:O}", "findings", checkup.findings);
    if (options.output)
        print_document(document, options.output);
    else
        print_findings(checkup.findings);
    size_t problems = checkup.counts[FINDING_PROBLEM], skipped = checkup.counts[FINDING_SKIPPED];
    if (skipped)
        tell("warning", "%zu check%s could not be made", skipped, plural(skipped));
    return problems ? fail(err, "found %zu problem%s", problems, plural(problems)) : 0;
}

const struct command command_doctor = {
    .name = "doctor",
    .summary = "Check the cluster and Baton's installation, and say how to mend what is wrong",
    .details = "It changes nothing, and exits 1 if it finds a problem.\n"
               "A check that your rights do not allow is skipped.",
    .example = "baton doctor\nbaton doctor -o json",
    .groups = (const struct flag_group[]){ { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run,
};
