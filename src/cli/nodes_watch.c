/* `baton node status --watch`. */
#include "base/duration.h"
#include "base/text.h"
#include "cli/follow.h"
#include "cli/nodes.h"
#include "cli/output.h"
#include "cli/progress.h"

struct watcher {
    const char *output;
    const struct cache *rollouts, *records;
    struct progress progress;
    json_t *fleet; /* as last seen */
    char *phases;  /* as last shown */
    bool changed;
};

static json_t *objects_in(const struct cache *cache)
{
    json_t *objects = json_array();
    MAP_FOREACH (const struct cached *, entry, cache_entries(cache))
        json_array_append_new(objects, json_parse(span_of(entry->data)));
    return objects;
}

/* Returns FOLLOW_ON, FOLLOW_DONE or fail(). */
static int judge(const json_t *fleet, struct error *err)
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
            result = FOLLOW_ON;
    }
    return json_array_size(rollouts) ? result : fail(err, "the node rollout was deleted");
}

static void show_lines(struct watcher *watcher, const char *outage)
{
    AUTO_BUF struct buf text = { 0 }, phases = { 0 };
    json_t *rollout;
    size_t index;
    json_array_foreach (json_at(watcher->fleet, "rollouts"), index, rollout) {
        AUTO_FREE char *line = format(
            "%s: %s, %lld/%lld up to date: %s%s%s", json_string_at(rollout, "name"),
            json_string_at(rollout, "phase"), (long long)json_integer_at(rollout, "upToDate"),
            (long long)json_integer_at(rollout, "selected"), json_text_at(rollout, "message"),
            outage ? "; this may be out of date: " : "", or_empty(outage));
        buf_add_printable(&text, line);
        buf_add_char(&text, '\n');
        buf_add_text(&phases, json_string_at(rollout, "phase"));
    }
    progress_show_text(&watcher->progress, buf_text(&text), !same(phases.data, watcher->phases));
    set_string(&watcher->phases, phases.data);
}

static void refresh(struct watcher *watcher)
{
    json_auto_t *rollouts = objects_in(watcher->rollouts), *records = objects_in(watcher->records);
    json_auto_t *before = watcher->fleet;
    watcher->fleet = fleet_describe(rollouts, records);
    watcher->changed = false;
    if (!watcher->output || json_equal(before, watcher->fleet))
        return;
    if (before && same(watcher->output, "yaml"))
        print_line("---");
    print_document(watcher->fleet, watcher->output);
}

static int look(const char *outage, void *arg, struct error *err)
{
    struct watcher *watcher = arg;
    if (watcher->changed && cache_listed(watcher->rollouts) && cache_listed(watcher->records))
        refresh(watcher);
    if (!watcher->fleet)
        return FOLLOW_ON;
    int result = judge(watcher->fleet, err);
    if (watcher->output)
        return result;
    if (result != FOLLOW_ON) {
        progress_erase(&watcher->progress);
        fleet_print(watcher->fleet, watcher->progress.colour);
    } else if (watcher->progress.terminal) {
        AUTO_BUF struct buf text = { 0 };
        fleet_render(&(struct screen){ watcher->fleet, .colour = watcher->progress.colour,
                                       .outage = outage },
                     &text);
        progress_show_text(&watcher->progress, buf_text(&text), false);
    } else {
        show_lines(watcher, outage);
    }
    return result;
}

static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    ((struct watcher *)arg)->changed = true;
}

int fleet_watch(struct kube *kube, const char *name, const struct status_options *options,
                struct error *err)
{
    struct watcher watcher = { .output = options->output };
    struct follower follower = { look, &watcher, .timeout = options->watch.timeout };
    progress_init(&watcher.progress);
    watcher.rollouts =
        follower_add(&follower, kube, &kind_node_rollout, NULL, name, on_changed, err);
    if (watcher.rollouts)
        watcher.records =
            follower_add(&follower, kube, &kind_node_update, NULL, NULL, on_changed, err);
    int result = watcher.records ? follower_run(&follower, kube, err) : -1;
    follower_free(&follower);
    progress_free(&watcher.progress);
    json_decref(watcher.fleet);
    free(watcher.phases);
    if (result == FOLLOW_ON)
        return fail(err,
                    "timed out after %s, and the updates go on; `baton node status` says what they "
                    "wait for",
                    format_duration(follower.timeout).text);
    return result < 0 ? -1 : 0;
}
