/* `baton node status` and `retry`. */
#include "base/text.h"
#include "cli/cmd/node/nodes.h"
#include "cli/common/installation.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"
#include "cli/ui/progress.h"

static struct status_options options;

static const struct flag follow_flags[] = {
    { "watch", 'w', FLAG_BOOL, 0, NULL,
      "Show the progress; exit 0 when all nodes are up to date, and 1 when a rollout halts" },
    { 0 },
};

static int run_status(const struct arguments *arguments, struct error *err)
{
    static const char none[] = "there is no NodeRollout; create one, and its nodes appear here";
    AUTO_SESSION struct session session = { 0 };
    const char *name;
    if (baton_kind_parse_name(&baton_kind_node_rollout, arguments, true, &name, err) < 0 ||
        watching_check(&options.watch, err) < 0)
        return MISUSE;
    if (baton_kind_open(&baton_kind_node_rollout, &session, &options.kube, err) < 0)
        return -1;
    json_auto_t *rollouts = baton_kind_read(&baton_kind_node_rollout, &session, name, NULL, err);
    if (!rollouts)
        return -1;
    if (!json_array_size(rollouts) && options.watch.on)
        return fail(err, "%s", none);
    if (!json_array_size(rollouts))
        tell("note", "%s", none);
    else if (controller_is_absent(session.kube))
        tell("warning", NO_CONTROLLER);
    if (options.watch.on)
        return node_report_watch(session.kube, name, &options, err);

    json_auto_t *records =
        object_list(session.kube, &(struct watch_options){ .kind = &kind_node_update }, err);
    if (!records)
        return -1;
    json_auto_t *fleet = node_report_describe(rollouts, records);
    AUTO(progress_free) struct progress progress = { 0 };
    progress_init(&progress);
    if (options.output)
        print_document(fleet, options.output);
    else
        node_report_print(fleet, progress.colour);
    return 0;
}

/* Adds the node to status.retry. A merge patch replaces the whole list, so the patch carries the
 * resourceVersion as a precondition. */
static const struct kube_reply *ask_retry(struct kube *kube, const json_t *rollout,
                                          const char *node)
{
    AUTO_FREE char *base =
        kind_path(&kind_node_rollout, NULL, json_string_at(rollout, "metadata.name"));
    AUTO_FREE char *path = format("%s/status", base);
    json_t *nodes = json_array();
    json_array_extend(nodes, json_at(rollout, "status.retry"));
    if (!json_array_has(nodes, node))
        json_array_append_new(nodes, json_string(node));
    json_auto_t *patch =
        json_build("{s:{s:O?},s:{s:o}}", "metadata", "resourceVersion",
                   json_at(rollout, "metadata.resourceVersion"), "status", "retry", nodes);
    return object_send(kube, "PATCH", path, patch, false);
}

static int run_retry(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    if (arguments->words.count != 1)
        return misuse(err, "name one node; `baton node status` lists them");
    const char *node = arguments->words.items[0];
    if (baton_kind_open(&baton_kind_node_rollout, &session, &options.kube, err) < 0)
        return -1;
    for (int conflicts = 0;; conflicts++) {
        json_auto_t *rollouts =
            baton_kind_read(&baton_kind_node_rollout, &session, NULL, NULL, err);
        if (!rollouts)
            return -1;
        const json_t *rollout;
        for (size_t i = 0; (rollout = json_array_get(rollouts, i)); i++)
            if (node_entry(rollout, "setbacks", node))
                break;
        if (!rollout)
            return fail(err,
                        "no node \"%s\" has failed or is postponed; `baton node status` lists them",
                        node);
        const struct kube_reply *reply = ask_retry(session.kube, rollout, node);
        if (reply->status == 409 && conflicts < MAX_CONFLICTS)
            continue;
        if (!kube_ok(reply))
            return kube_explain(reply, err);
        const char *reason = json_string_at(node_entry(rollout, "setbacks", node), "reason");
        print_line("node %s will be %s by the rollout %s", node,
                   same(reason, PODS_NOT_READY) ? "accepted as it is" : "tried again",
                   json_string_at(rollout, "metadata.name"));
        if (json_is_true(json_at(rollout, "spec.paused")))
            tell("note", "the rollout has spec.paused set, so it starts no node yet");
        if (controller_is_absent(session.kube))
            tell("warning", NO_CONTROLLER);
        return 0;
    }
}

const struct command command_node_status = {
    .name = "node status",
    .summary = "Show the node rollouts, and the state of each of their nodes",
    .usage = "[NAME]",
    .example = "baton node status\nbaton node status workers --watch",
    .groups = (const struct flag_group[]){ { follow_flags, &options.watch.on },
                                           { watch_flags, &options.watch },
                                           { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_status,
};

const struct command command_node_retry = {
    .name = "node retry",
    .summary = "Retry the update of a node that has failed or is postponed",
    .usage = "NODE",
    .example = "baton node retry worker-3",
    .groups = (const struct flag_group[]){ { kube_flags, &options.kube }, { 0 } },
    .run = run_retry,
};
