/* `baton doctor`: runs the checks in order, and prints their findings. */
#include "base/text.h"
#include "cli/cmd/doctor/checks.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"
#include "cli/ui/table.h"

static struct {
    struct kube_options kube;
    const char *output;
} options;

/* The order matters: "crds" finds the installed parts, and "leases" finds the operators, for the
 * checks after them. */
static const struct {
    const char *name;
    int (*run)(struct doctor *doctor, struct error *err);
    /* The message to show if the check passes without adding a finding. */
    const char *well;
} checks[] = {
    { "server", check_server, NULL },
    { "kubelets", check_kubelets, "no kubelet is known to mishandle an injected pod" },
    { "crds", check_crds, NULL },
    { "controller", check_controller, NULL },
    { "leases", check_leases, "no operator has a sidecar yet" },
    { "owners", check_owners, "no resource has an owner that is not running" },
    { "ties", check_ties, "no sidecar has seen a write that it cannot attribute" },
    { "pods", check_pods, "every operator pod is behind its sidecar" },
    { "nodes", check_nodes, "no agent or node update needs attention" },
    { "hosted", check_hosted, "no hosted control plane needs attention" },
    { "rights", check_rbac, "no part of the controller is installed" },
    { "webhooks", check_webhooks, "no webhook can block a rollback" },
    { "gates", check_gates, "no upgrade is held back by a gate that nobody will open" },
};

static void doctor_free(struct doctor *doctor)
{
    json_decref(doctor->findings);
    operators_free(&doctor->operators);
    vec_free(&doctor->kinds);
    vec_free_all(&doctor->parts);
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
        table_cell(&table, "To fix it: %s", json_text_at(finding, "fix"));
    }
    table_print(&table);
}

static int run(const struct arguments *arguments UNUSED, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    if (session_open(&session, &options.kube, err) < 0)
        return -1;
    AUTO(doctor_free) struct doctor doctor = { &session, .findings = json_array() };
    for (size_t i = 0; i < COUNT(checks); i++) {
        size_t before = json_array_size(doctor.findings);
        struct error failure;
        doctor.check = checks[i].name;
        if (checks[i].run(&doctor, &failure) < 0)
            findings_add_error(&doctor, &failure);
        else if (json_array_size(doctor.findings) == before)
            findings_add(&doctor, FINDING_OK, NULL, "%s", or_empty(checks[i].well));
    }
    json_auto_t *document = json_build("{s:O}", "findings", doctor.findings);
    if (options.output)
        print_document(document, options.output);
    else
        print_findings(doctor.findings);
    size_t problems = doctor.counts[FINDING_PROBLEM], skipped = doctor.counts[FINDING_SKIPPED];
    if (skipped)
        tell("warning", "%zu check%s could not be made", skipped, plural(skipped));
    return problems ? fail(err, "found %zu problem%s", problems, plural(problems)) : 0;
}

const struct command command_doctor = {
    .name = "doctor",
    .summary = "Check the cluster and Baton's installation, and say how to fix what is wrong",
    .details = "The command changes nothing, and exits 1 if it finds a problem.\n"
               "A check that your RBAC permissions do not allow is skipped.",
    .example = "baton doctor\nbaton doctor -o json",
    .groups = (const struct flag_group[]){ { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run,
};
