/* `baton node status` and `retry`. */
#include "base/text.h"
#include "cli/installation.h"
#include "cli/nodes.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/progress.h"

static struct status_options options;

static const struct flag follow_flags[] = {
    { "watch", 'w', FLAG_BOOL, 0, NULL, "Follow it; exit 0 when up to date, and 1 when halted" },
    { 0 },
};

static int run_status(const struct arguments *arguments, struct error *err)
{
    static const char none[] = "there is no NodeRollout; create one, and its nodes appear here";
    AUTO_SESSION struct session session = { 0 };
    const char *name;
    if (own_name(&own_node_rollout, arguments, true, &name, err) < 0 ||
        watching_check(&options.watch, err) < 0)
        return MISUSE;
    if (own_open(&own_node_rollout, &session, &options.kube, err) < 0)
        return -1;
    json_auto_t *rollouts = own_read(&own_node_rollout, &session, name, NULL, err);
    if (!rollouts)
        return -1;
    if (!json_array_size(rollouts) && options.watch.on)
        return fail(err, "%s", none);
    if (!json_array_size(rollouts))
        tell("note", "%s", none);
    else if (controller_is_absent(session.kube))
        tell("warning", NO_CONTROLLER);
    if (options.watch.on)
        return fleet_watch(session.kube, name, &options, err);

    json_auto_t *records =
        object_list(session.kube, &(struct watch_options){ .kind = &kind_node_update }, err);
    if (!records)
        return -1;
    json_auto_t *fleet = fleet_describe(rollouts, records);
    AUTO(progress_free) struct progress progress = { 0 };
    progress_init(&progress);
    if (options.output)
        print_document(fleet, options.output);
    else
        fleet_print(fleet, progress.colour);
    return 0;
}

/* A merge patch replaces the whole list, so it must not land on one that has changed. */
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
    if (own_open(&own_node_rollout, &session, &options.kube, err) < 0)
        return -1;
    for (int conflicts = 0;; conflicts++) {
        json_auto_t *rollouts = own_read(&own_node_rollout, &session, NULL, NULL, err);
        if (!rollouts)
            return -1;
        const json_t *rollout;
        for (size_t i = 0; (rollout = json_array_get(rollouts, i)); i++)
            if (node_entry(rollout, "setbacks", node))
                break;
        if (!rollout)
            return fail(err,
                        "no node \"%s\" has failed or is put off; `baton node status` lists them",
                        node);
        const struct kube_reply *reply = ask_retry(session.kube, rollout, node);
        if (reply->status == 409 && conflicts < MAX_CONFLICTS)
            continue;
        if (!kube_ok(reply))
            return kube_explain(reply, err);
        print_line("node %s will be tried again by the rollout %s", node,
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
    .summary = "Show the node rollouts, and where each of their nodes stands",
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
    .summary = "Try a node again that has failed or is put off",
    .usage = "NODE",
    .example = "baton node retry worker-3",
    .groups = (const struct flag_group[]){ { kube_flags, &options.kube }, { 0 } },
    .run = run_retry,
};
