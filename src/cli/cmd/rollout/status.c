/* `baton rollout status` and `history`. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/cmd/rollout/rollouts.h"
#include "cli/ui/output.h"
#include "cli/ui/table.h"

static struct status_options options;

static int run_status(const struct arguments *arguments, struct error *err)
{
    return baton_kind_status(&baton_kind_rollout, arguments, &options, err);
}

static void print_history(const json_t *runs)
{
    AUTO_TABLE struct table table = { 0 };
    json_t *run;
    size_t index;
    table_row(&table, "NAME", "FROM", "TO", "PHASE", "STARTED", "TOOK", "MESSAGE", NULL);
    json_array_foreach (runs, index, run) {
        int64_t started = status_time(run, "startedAt"), finished = status_time(run, "finishedAt");
        table_row(&table, json_text_at(run, "name"), json_text_at(run, "from"),
                  json_text_at(run, "to"), json_text_at(run, "phase"),
                  started ? format_time(started).text : "-",
                  started && finished ? format_age(finished - started).text : "-", NULL);
        table_cell(&table, "%s%s%s", json_text_at(run, "reason"),
                   json_at(run, "reason") ? ": " : "", json_text_at(run, "message"));
    }
    table_print(&table);
}

static int run_history(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    const char *name;
    if (baton_kind_parse_name(&baton_kind_rollout, arguments, true, &name, err) < 0)
        return MISUSE;
    json_auto_t *rollouts = baton_kind_open(&baton_kind_rollout, &session, &options.kube, err) < 0
                                ? NULL
                                : baton_kind_read(&baton_kind_rollout, &session, name, NULL, err);
    if (!rollouts)
        return -1;
    json_auto_t *document = json_object();
    json_t *runs = json_ensure_array(document, "runs"), *object, *run;
    size_t i, j;
    json_array_foreach (rollouts, i, object) {
        json_array_foreach (json_at(object, "status.history"), j, run) {
            json_t *entry =
                json_build("{s:o}", "name", json_printable(json_text_at(object, "metadata.name")));
            json_object_update_new(entry, json_printable_copy(run));
            json_array_append_new(runs, entry);
        }
    }
    if (options.output)
        print_document(document, options.output);
    else if (json_array_size(runs))
        print_history(runs);
    else
        tell("note", "no rollout has begun yet");
    return 0;
}

const struct command command_rollout_status = {
    .name = "rollout status",
    .summary = "Show a rollout's waves and what it waits for, or list all rollouts",
    .usage = "[NAME]",
    .example = "baton rollout status\nbaton rollout status pg --watch",
    .groups = (const struct flag_group[]){ { watch_flags, &options.watch },
                                           { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_status,
};

const struct command command_rollout_history = {
    .name = "rollout history",
    .summary = "List the last ten runs of one rollout, or of every rollout",
    .usage = "[NAME]",
    .example = "baton rollout history pg",
    .groups = (const struct flag_group[]){ { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_history,
};
