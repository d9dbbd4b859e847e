/* `baton hosted status`, `history` and `kubeconfig`. */
#include "hosted/hosted.h"
#include "base/duration.h"
#include "base/text.h"
#include "cli/cmd/hosted/clusters.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"
#include "cli/ui/table.h"

static struct status_options options;

static int run_status(const struct arguments *arguments, struct error *err)
{
    return baton_kind_status(&baton_kind_hosted_cluster, arguments, &options, err);
}

static void print_history(const json_t *history)
{
    AUTO_TABLE struct table table = { 0 };
    json_t *entry;
    size_t index;
    table_row(&table, "VERSION", "STATE", "STARTED", "TOOK", "IMAGE", NULL);
    json_array_foreach (history, index, entry) {
        int64_t started = status_time(entry, "startedTime");
        int64_t completed = status_time(entry, "completionTime");
        const char *snapshot = json_string_at(entry, "restoredFrom");
        AUTO_FREE char *state = format("%s%s%s", json_text_at(entry, "state"),
                                       snapshot ? ", from snapshot " : "", or_empty(snapshot));
        table_row(&table, json_text_at(entry, "version"), state, json_text_at(entry, "startedTime"),
                  completed ? format_age(completed - started).text : "-",
                  json_text_at(entry, "image"), NULL);
    }
    table_print(&table);
}

static int run_history(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    json_auto_t *cluster = NULL;
    int result = hosted_cluster_read(arguments, &options.kube, &session, &cluster, err);
    if (result < 0)
        return result;
    const json_t *history = json_at(cluster, "status.version.history");
    json_auto_t *document =
        json_build("{s:o}", "history", history ? json_printable_copy(history) : json_array());
    if (options.output)
        print_document(document, options.output);
    else if (json_array_size(history))
        print_history(history);
    else
        tell("note", "no release has begun yet; `baton hosted status %s` says why",
             json_text_at(cluster, "metadata.name"));
    return 0;
}

static int run_kubeconfig(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    json_auto_t *cluster = NULL;
    int result = hosted_cluster_read(arguments, &options.kube, &session, &cluster, err);
    if (result < 0)
        return result;
    json_auto_t *config = hosted_cluster_kubeconfig(&session, cluster, err);
    if (!config)
        return -1;
    print_object(config, options.output ? options.output : "yaml");
    return 0;
}

static const struct flag_group one_cluster[] = { { output_flags, &options.output },
                                                 { kube_flags, &options.kube },
                                                 { 0 } };

const struct command command_hosted_status = {
    .name = "hosted status",
    .summary = "Show a hosted cluster's release and components, or list hosted clusters",
    .usage = "[NAME]",
    .example = "baton hosted status -A\nbaton hosted status prod -n tenants --watch",
    .groups = (const struct flag_group[]){ { watch_flags, &options.watch },
                                           { scope_flags, &options.scope },
                                           { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_status,
};

const struct command command_hosted_history = {
    .name = "hosted history",
    .summary = "List the releases that a hosted cluster has run, newest first",
    .usage = "NAME",
    .example = "baton hosted history prod -n tenants",
    .groups = one_cluster,
    .run = run_history,
};

const struct command command_hosted_kubeconfig = {
    .name = "hosted kubeconfig",
    .summary = "Print the administrator's kubeconfig of a hosted cluster",
    .usage = "NAME",
    .details = "The kubeconfig holds a private key, and grants every RBAC permission in the hosted "
               "cluster.",
    .example = "baton hosted kubeconfig prod -n tenants > prod.kubeconfig",
    .groups = one_cluster,
    .run = run_kubeconfig,
};
