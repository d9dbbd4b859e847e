/* `baton rollout status` and `history`. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/installation.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/rollout_screen.h"
#include "cli/rollouts.h"
#include "cli/table.h"

static struct {
    struct kube_options kube;
    const char *output;
    bool watch;
} options;

static const struct flag watch_flags[] = {
    { "watch", 'w', FLAG_BOOL, 0, NULL, "Follow it to its end, and exit 0 only if it completes" },
    { 0 },
};

/* An array of the one that is named, or of all. */
static json_t *read_rollouts(struct session *session, const char *name, struct error *err)
{
    if (rollout_session_open(session, &options.kube, err) < 0)
        return NULL;
    if (!name)
        return object_list(session->kube, &(struct watch_options){ .kind = &kind_rollout }, NULL,
                           err);
    json_t *object = object_get(session->kube, &kind_rollout, NULL, name, err);
    return object ? json_build("[o]", object) : NULL;
}

static const char *text_at(const json_t *holder, const char *path)
{
    return or_empty(json_string_at(holder, path));
}

static void print_table(const json_t *rollouts)
{
    AUTO_TABLE struct table table = { 0 };
    json_t *object;
    size_t index;
    table_row(&table, "NAME", "FROM", "TO", "PHASE", "WAVE", "MOVED", "MESSAGE", NULL);
    json_array_foreach (rollouts, index, object) {
        const json_t *status = rollout_has_begun(object) ? json_at(object, "status") : NULL;
        table_row(&table, text_at(object, "metadata.name"), text_at(object, "spec.from"),
                  text_at(object, "spec.to"), rollout_phase(object), NULL);
        table_cell(&table, "%" PRId64 "/%zu", json_integer_at(status, "wave"),
                   json_array_size(json_at(object, "spec.waves")));
        if (json_at(status, "counts"))
            table_cell(&table, "%" PRId64 "/%" PRId64, json_integer_at(status, "counts.moved"),
                       json_integer_at(status, "counts.total"));
        else
            table_cell(&table, "-");
        table_cell(&table, "%s",
                   status ? or_empty(condition_text(object, "Progressing", "message"))
                          : NOT_OBSERVED);
    }
    table_print(&table);
}

static void print_screen(const json_t *object)
{
    AUTO_BUF struct buf text = { 0 };
    struct progress progress;
    struct pace pace = { 0 };
    progress_init(&progress);
    struct screen screen = { object, &pace, clock_wall(), .colour = progress.colour };
    pace_see(&pace, object, screen.wall);
    screen_render(&screen, &text);
    print_buf(&text);
}

static int run_status(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    const char *name;
    if (rollout_name(arguments, !options.watch, &name, err) < 0)
        return MISUSE;
    json_auto_t *rollouts = read_rollouts(&session, name, err);
    if (!rollouts)
        return -1;
    bool open = false;
    for (size_t i = 0; i < json_array_size(rollouts); i++)
        open |= !rollout_has_ended(json_array_get(rollouts, i));
    if (open && controller_is_absent(session.kube))
        tell("warning", NO_CONTROLLER);
    if (options.watch)
        return rollout_watch(session.kube, name, options.output, err);

    if (options.output) {
        json_auto_t *list =
            json_build("{s:s,s:s,s:O}", "apiVersion", "v1", "kind", "List", "items", rollouts);
        json_auto_t *document = json_printable_copy(name ? json_array_get(rollouts, 0) : list);
        print_document(document, options.output);
    } else if (name) {
        print_screen(json_array_get(rollouts, 0));
    } else if (json_array_size(rollouts)) {
        print_table(rollouts);
    } else {
        tell("note", "there are no rollouts; begin one with `baton rollout start`");
    }
    return 0;
}

static void print_history(const json_t *runs)
{
    AUTO_TABLE struct table table = { 0 };
    json_t *run;
    size_t index;
    table_row(&table, "NAME", "FROM", "TO", "PHASE", "STARTED", "TOOK", "MESSAGE", NULL);
    json_array_foreach (runs, index, run) {
        int64_t started = status_time(run, "startedAt"), finished = status_time(run, "finishedAt");
        table_row(&table, text_at(run, "name"), text_at(run, "from"), text_at(run, "to"),
                  text_at(run, "phase"), started ? format_time(started).text : "-",
                  started && finished ? format_age(finished - started).text : "-", NULL);
        table_cell(&table, "%s%s%s", text_at(run, "reason"), json_at(run, "reason") ? ": " : "",
                   text_at(run, "message"));
    }
    table_print(&table);
}

static int run_history(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    const char *name;
    if (rollout_name(arguments, true, &name, err) < 0)
        return MISUSE;
    json_auto_t *rollouts = read_rollouts(&session, name, err);
    if (!rollouts)
        return -1;
    json_auto_t *document = json_object();
    json_t *runs = json_ensure_array(document, "runs"), *object, *run;
    size_t i, j;
    json_array_foreach (rollouts, i, object) {
        json_array_foreach (json_at(object, "status.history"), j, run) {
            json_t *entry =
                json_build("{s:o}", "name", json_printable(text_at(object, "metadata.name")));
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
    .summary = "List the last ten runs of a rollout, or of each",
    .usage = "[NAME]",
    .example = "baton rollout history pg",
    .groups = (const struct flag_group[]){ { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run_history,
};
