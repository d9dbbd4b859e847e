/* `baton node status --watch`. */
#include "base/duration.h"
#include "base/text.h"
#include "cli/cmd/node/nodes.h"
#include "cli/common/follow.h"
#include "cli/ui/output.h"
#include "cli/ui/progress.h"

struct node_report_watch {
    const char *output;
    const struct cache *rollouts, *records;
    struct progress progress;
    json_t *fleet; /* the latest report */
    char *phases;  /* the rollouts' phases in the last printed lines */
    bool changed;
};

static json_t *objects_in(const struct cache *cache)
{
    json_t *objects = json_array();
    MAP_FOREACH (const struct cached *, entry, cache_entries(cache))
        json_array_append_new(objects, json_parse(span_of(entry->data)));
    return objects;
}

/* Returns FOLLOW_DONE if every rollout is up to date, fails if one has halted or none is left, and
 * otherwise returns FOLLOW_CONTINUE. */
static int evaluate(const json_t *fleet, struct error *err)
{
    const json_t *rollouts = json_at(fleet, "rollouts");
    int result = FOLLOW_DONE;
    json_t *rollout;
    size_t index;
    json_array_foreach (rollouts, index, rollout) {
        if (same(json_string_at(rollout, "phase"), "Halted"))
            return fail(err, "the node rollout %s has halted: %s", json_string_at(rollout, "name"),
                        json_text_at(rollout, "message"));
        if (!same(json_string_at(rollout, "phase"), "UpToDate"))
            result = FOLLOW_CONTINUE;
    }
    return json_array_size(rollouts) ? result : fail(err, "the node rollout was deleted");
}

static void show_lines(struct node_report_watch *watch, const char *outage)
{
    AUTO_BUF struct buf text = { 0 }, phases = { 0 };
    json_t *rollout;
    size_t index;
    json_array_foreach (json_at(watch->fleet, "rollouts"), index, rollout) {
        AUTO_FREE char *line = format(
            "%s: %s, %lld/%lld up to date: %s%s%s", json_string_at(rollout, "name"),
            json_string_at(rollout, "phase"), (long long)json_integer_at(rollout, "upToDate"),
            (long long)json_integer_at(rollout, "selected"), json_text_at(rollout, "message"),
            outage ? "; this may be out of date: " : "", or_empty(outage));
        buf_add_printable(&text, line);
        buf_add_char(&text, '\n');
        buf_add_text(&phases, json_string_at(rollout, "phase"));
    }
    progress_show_text(&watch->progress, buf_text(&text), !same(phases.data, watch->phases));
    set_string(&watch->phases, phases.data);
}

static void refresh(struct node_report_watch *watch)
{
    json_auto_t *rollouts = objects_in(watch->rollouts), *records = objects_in(watch->records);
    json_auto_t *before = watch->fleet;
    watch->fleet = node_report_describe(rollouts, records);
    watch->changed = false;
    if (!watch->output || json_equal(before, watch->fleet))
        return;
    if (before && same(watch->output, "yaml"))
        print_line("---");
    print_document(watch->fleet, watch->output);
}

static int check(const char *outage, void *arg, struct error *err)
{
    struct node_report_watch *watch = arg;
    if (watch->changed && cache_listed(watch->rollouts) && cache_listed(watch->records))
        refresh(watch);
    if (!watch->fleet)
        return FOLLOW_CONTINUE;
    int result = evaluate(watch->fleet, err);
    if (watch->output)
        return result;
    if (result != FOLLOW_CONTINUE) {
        progress_erase(&watch->progress);
        node_report_print(watch->fleet, watch->progress.colour);
    } else if (watch->progress.terminal) {
        AUTO_BUF struct buf text = { 0 };
        node_report_render(
            &(struct screen){ watch->fleet, .colour = watch->progress.colour, .outage = outage },
            &text);
        progress_show_text(&watch->progress, buf_text(&text), false);
    } else {
        show_lines(watch, outage);
    }
    return result;
}

static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    ((struct node_report_watch *)arg)->changed = true;
}

int node_report_watch(struct kube *kube, const char *name, const struct status_options *options,
                      struct error *err)
{
    struct node_report_watch watch = { .output = options->output };
    struct follow_loop follow = { check, &watch, .timeout = options->watch.timeout };
    progress_init(&watch.progress);
    watch.rollouts =
        follow_loop_watch(&follow, kube, &kind_node_rollout, NULL, name, on_changed, err);
    if (watch.rollouts)
        watch.records =
            follow_loop_watch(&follow, kube, &kind_node_update, NULL, NULL, on_changed, err);
    int result = watch.records ? follow_loop_run(&follow, kube, err) : -1;
    follow_loop_free(&follow);
    progress_free(&watch.progress);
    json_decref(watch.fleet);
    free(watch.phases);
    if (result == FOLLOW_CONTINUE)
        return fail(err,
                    "timed out after %s, and the updates are still in progress; `baton node "
                    "status` says what they wait for",
                    format_duration(follow.timeout).text);
    return result < 0 ? -1 : 0;
}
