/* `baton remove`, which removes one version of an operator, or removes Baton from the operator. */
#include "base/duration.h"
#include "cli/common/session.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"

static struct remove_options {
    struct kube_options kube;
    const char *owner_id;
    bool dry_run;
    int64_t timeout;
} options = { .timeout = 5 * MINUTE };

#define AT(field) offsetof(struct remove_options, field)

static const struct flag flags[] = {
    { "owner-id", 0, FLAG_STRING, AT(owner_id), "ID",
      "Remove only this version, which must own nothing" },
    { "dry-run", 0, FLAG_BOOL, AT(dry_run), NULL,
      "Run the checks and list the changes, but change nothing" },
    { "timeout", 0, FLAG_DURATION, AT(timeout), "DURATION",
      "Give up after this long; 0 means never" },
    { 0 },
};

static void say(const char *label, const char *message, void *arg UNUSED)
{
    if (label)
        tell(label, "%s", message);
    else
        print_line("%s%s", message, options.dry_run ? " (dry run)" : "");
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    const char *name = arguments->words.count == 1 ? arguments->words.items[0] : NULL;
    if (!is_dns_label(name))
        return misuse(err,
                      "name one operator, as `baton status` shows it, and its namespace with -n");
    if (options.owner_id && owner_id_check(options.owner_id, "--owner-id", err) < 0)
        return MISUSE;
    if (session_open(&session, &options.kube, err) < 0)
        return -1;
    struct removal_request request = { .operator_name = name,
                                       .namespace = kube_namespace(session.kube),
                                       .owner_id = options.owner_id,
                                       .dry_run = options.dry_run,
                                       .timeout_ms = options.timeout,
                                       .say = say };
    int found = removal_run(session.kube, session.discovery, &request, err);
    if (found < 0)
        return -1;
    if (!found)
        tell("warning",
             "the namespace %s has nothing of %s%s%s: it is removed already, or a name is wrong",
             request.namespace, name, options.owner_id ? " " : "",
             options.owner_id ? options.owner_id : "");
    else if (options.dry_run)
        print_line("Nothing was changed.");
    else if (options.owner_id)
        print_line("Removed %s of %s.", options.owner_id, name);
    else
        print_line("Removed Baton from %s, which is now stopped. Apply its plain manifest to start "
                   "it again.",
                   name);
    return 0;
}

const struct command command_remove = {
    .name = "remove",
    .summary = "Remove an old version of an operator, or remove Baton from the operator",
    .usage = "OPERATOR [--owner-id ID]",
    .details =
        "The command deletes the workload, its RBAC objects, its copies of the configuration and "
        "its\n"
        "Leases, and keeps whatever else the workload owns. Without --owner-id it first removes "
        "Baton's\n"
        "labels and annotations from every resource, while the operator still runs. It is safe to\n"
        "interrupt the command, and to run it again.",
    .example = "# After an upgrade, remove the old version\n"
               "baton remove pg -n ops --owner-id 1.15.0\n"
               "\n"
               "# Stop using Baton for this operator\n"
               "baton remove pg -n ops && kubectl apply -f pg-1.16.yaml",
    .groups =
        (const struct flag_group[]){ { flags, &options }, { kube_flags, &options.kube }, { 0 } },
    .run = run,
};
