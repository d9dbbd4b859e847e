/* `baton hosted status`, `history` and `kubeconfig`. */
#include "base/duration.h"
#include "base/encode.h"
#include "base/text.h"
#include "cli/hosted_clusters.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/table.h"
#include "hosted/hosted.h"
#include "kube/yaml.h"

static struct status_options options;

static int run_status(const struct arguments *arguments, struct error *err)
{
    return own_status(&own_hosted_cluster, arguments, &options, err);
}

static int read_cluster(const struct arguments *arguments, struct session *session, json_t **ret,
                        struct error *err)
{
    const char *name;
    if (own_name(&own_hosted_cluster, arguments, false, &name, err) < 0)
        return MISUSE;
    if (own_open(&own_hosted_cluster, session, &options.kube, err) < 0)
        return -1;
    *ret =
        object_get(session->kube, &kind_hosted_cluster, kube_namespace(session->kube), name, err);
    return *ret ? 0 : -1;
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
        table_row(&table, json_text_at(entry, "version"), json_text_at(entry, "state"),
                  json_text_at(entry, "startedTime"),
                  completed ? format_age(completed - started).text : "-",
                  json_text_at(entry, "image"), NULL);
    }
    table_print(&table);
}

static int run_history(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    json_auto_t *cluster = NULL;
    int result = read_cluster(arguments, &session, &cluster, err);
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
    int result = read_cluster(arguments, &session, &cluster, err);
    if (result < 0)
        return result;
    const char *name = json_string_at(cluster, "status.kubeconfig.name");
    if (!name)
        return fail(err, "the kubeconfig is not published yet; `baton hosted status %s` says why",
                    json_text_at(cluster, "metadata.name"));
    json_auto_t *secret =
        object_get(session.kube, &kind_secret, kube_namespace(session.kube), name, err);
    if (!secret)
        return -1;
    AUTO_BUF struct buf text = { 0 };
    buf_add_from_base64(&text, span_of(json_text_at(secret, "data." PUBLISHED_KEY)));
    json_auto_t *config = yaml_read(span_of(buf_text(&text)), name, err);
    if (!json_is_object(config))
        return fail(err, "the Secret %s holds no kubeconfig; the controller puts it back", name);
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
    .details = "It holds a private key, and every right in that cluster.",
    .example = "baton hosted kubeconfig prod -n tenants > prod.kubeconfig",
    .groups = one_cluster,
    .run = run_kubeconfig,
};
