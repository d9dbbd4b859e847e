/* `baton node status` and `retry`. */
#include "base/clock.h"
#include "base/duration.h"
#include "base/loop.h"
#include "base/text.h"
#include "cli/installation.h"
#include "cli/nodes.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "kube/cache.h"
#include "kube/rights.h"

#define TICK (SECOND / 4)

static struct status_options options;

static const struct flag follow_flags[] = {
    { "watch", 'w', FLAG_BOOL, 0, NULL, "Follow it; exit 0 when up to date, and 1 when halted" },
    { 0 },
};

struct watcher {
    struct cache *rollouts, *records;
    struct timer *tick;
    struct progress progress;
    json_t *fleet; /* as last seen */
    char *phases;  /* as last shown */
    bool changed, done;
    int result;
    struct error *err;
};

static void print_fleet(const json_t *fleet, bool colour)
{
    AUTO_BUF struct buf text = { 0 };
    fleet_render(&(struct screen){ fleet, .colour = colour }, &text);
    print_buf(&text);
}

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
    if (!options.output || json_equal(before, watcher->fleet))
        return;
    if (before && same(options.output, "yaml"))
        print_line("---");
    print_document(watcher->fleet, options.output);
}

static void on_tick(void *arg)
{
    struct watcher *watcher = arg;
    const char *outage = cache_problem(watcher->rollouts);
    outage = outage ? outage : cache_problem(watcher->records);
    timer_at(watcher->tick, clock_now() + TICK);
    if (watcher->changed && cache_listed(watcher->rollouts) && cache_listed(watcher->records))
        refresh(watcher);
    if (!watcher->fleet)
        return;
    watcher->result = judge(watcher->fleet, watcher->err);
    watcher->done = watcher->result != FOLLOW_ON;
    if (options.output)
        return;
    if (watcher->done) {
        progress_erase(&watcher->progress);
        print_fleet(watcher->fleet, watcher->progress.colour);
    } else if (watcher->progress.terminal) {
        AUTO_BUF struct buf text = { 0 };
        fleet_render(&(struct screen){ watcher->fleet, .colour = watcher->progress.colour,
                                       .outage = outage },
                     &text);
        progress_show_text(&watcher->progress, buf_text(&text), false);
    } else {
        show_lines(watcher, outage);
    }
}

static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    ((struct watcher *)arg)->changed = true;
}

static int watch_fleet(struct kube *kube, const char *name, struct error *err)
{
    if (rights_check(kube, "list,watch", &kind_node_rollout, NULL, name, err) < 0 ||
        rights_check(kube, "list,watch", &kind_node_update, NULL, NULL, err) < 0)
        return -1;
    static const struct cache_handler handler = { .changed = on_changed };
    AUTO_FREE char *field = name ? format("metadata.name=%s", name) : NULL;
    struct watcher watcher = { .err = err };
    progress_init(&watcher.progress);
    watcher.rollouts =
        cache_new(kube, &(struct watch_options){ &kind_node_rollout, .field_selector = field },
                  &handler, &watcher);
    watcher.records =
        cache_new(kube, &(struct watch_options){ .kind = &kind_node_update }, &handler, &watcher);
    watcher.tick = timer_new(kube_loop(kube), on_tick, &watcher);
    on_tick(&watcher);
    loop_run_until(kube_loop(kube), &watcher.done);
    timer_free(watcher.tick);
    cache_free(watcher.rollouts);
    cache_free(watcher.records);
    progress_free(&watcher.progress);
    json_decref(watcher.fleet);
    free(watcher.phases);
    return watcher.result < 0 ? -1 : 0;
}

static int run_status(const struct arguments *arguments, struct error *err)
{
    static const char none[] = "there is no NodeRollout; create one, and its nodes appear here";
    AUTO_SESSION struct session session = { 0 };
    const char *name;
    if (own_name(&own_node_rollout, arguments, true, &name, err) < 0)
        return MISUSE;
    if (own_open(&own_node_rollout, &session, &options.kube, err) < 0)
        return -1;
    json_auto_t *rollouts = own_read(&own_node_rollout, &session, name, NULL, err);
    if (!rollouts)
        return -1;
    if (!json_array_size(rollouts) && options.watch)
        return fail(err, "%s", none);
    if (!json_array_size(rollouts))
        tell("note", "%s", none);
    else if (controller_is_absent(session.kube))
        tell("warning", NO_CONTROLLER);
    if (options.watch)
        return watch_fleet(session.kube, name, err);

    json_auto_t *records =
        object_list(session.kube, &(struct watch_options){ .kind = &kind_node_update }, NULL, err);
    if (!records)
        return -1;
    json_auto_t *fleet = fleet_describe(rollouts, records);
    AUTO(progress_free) struct progress progress = { 0 };
    progress_init(&progress);
    if (options.output)
        print_document(fleet, options.output);
    else
        print_fleet(fleet, progress.colour);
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
    .groups = (const struct flag_group[]){ { follow_flags, &options.watch },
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
