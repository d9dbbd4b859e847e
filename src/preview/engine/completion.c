/* Decides when the previewed operator has finished. No operator says so, and one that has nothing
 * to change looks like one that is stuck. So it must go quiet, and answer a test resource. */
#include "base/clock.h"
#include "base/text.h"
#include "preview/engine/state.h"

/* The operator counts as busy while it uses more than this share of one core. */
#define BUSY_CPU_PERCENT 5
#define CPU_WINDOW SECOND
/* A test resource may go unanswered for this many quiet periods. */
#define TEST_PERIODS 3
/* An operator that repeats this many reads while it is quiet may be waiting for something. */
#define POLLING_READS 3

/* The test resource has a real resource's spec and labels, so that the operator selects it. */
static void show_test_resource(struct engine *engine, size_t index)
{
    struct test_resource *test = &engine->tests[index];
    json_auto_t *object = json_parse(span_of(engine->resources.kinds[index].sample));
    const json_t *old = json_object_get(object, "metadata");
    const struct kind *kind = engine->resources.served[index];
    char random[7];
    random_hex(random, sizeof random);
    AUTO_FREE char *name = format("baton-test-%s", random), *api_version = kind_api_version(kind);
    text_copy(test->name, sizeof test->name, name);
    json_t *metadata = json_build(
        "{s:s,s:O*,s:o,s:i,s:s,s:O*,s:O*}", "name", name, "namespace",
        json_object_get(old, "namespace"), "uid",
        json_sprintf("00000000-0000-4000-8000-000000%s", random), "generation", 1,
        "creationTimestamp", format_time(clock_wall()).text, "labels",
        json_object_get(old, "labels"), "annotations", json_object_get(old, "annotations"));
    json_object_set_new(object, "metadata", metadata);
    json_object_del(object, "status");
    /* The items of a list of a built-in kind have no type. */
    json_object_update_missing_new(
        object, json_build("{s:s,s:s}", "apiVersion", api_version, "kind", kind->kind));

    struct overlay_entry *entry =
        overlay_ensure(&engine->overlay, engine->profile.kinds[index].resource,
                       json_string_at(metadata, "namespace"), name);
    AUTO_FREE char *text = json_text(object);
    entry->unreported = true;
    overlay_set(&engine->overlay, entry, span_of(text));
    publish_change(engine, entry, span_of(NULL));
    engine->active_at = clock_now();
}

void engine_sample(struct engine *engine, const struct activity_sample *sample)
{
    int64_t now = clock_now(), elapsed = now - engine->sampled_at;
    if (!engine->started_at) {
        engine->started_at = engine->active_at = engine->sampled_at = now;
        engine->first_sample = engine->last_sample = *sample;
        return;
    }
    if (sample->blocked > engine->first_sample.blocked)
        note_problem(&engine->problem,
                     xstrdup("the operator tried to connect to something other than the API "
                             "server, which a preview blocks"));
    if (elapsed < CPU_WINDOW)
        return;
    if ((sample->cpu_ms - engine->last_sample.cpu_ms) * 100 > elapsed * BUSY_CPU_PERCENT)
        note_activity(engine, "kept using the CPU");
    engine->last_sample = *sample;
    engine->sampled_at = now;
}

struct resource_counts {
    size_t total, written;
    size_t kinds_listed, tests_open;
};

static struct resource_counts count_resources(const struct engine *engine)
{
    struct resource_counts counts = { 0 };
    for (size_t i = 0; i < engine->profile.kind_count; i++) {
        const struct previewed_kind *kind = &engine->resources.kinds[i];
        if (engine->profile.kinds[i].follower || !engine->resources.served[i])
            continue;
        counts.kinds_listed += kind->listed;
        counts.tests_open += kind->sample && !engine->tests[i].answered;
        MAP_FOREACH (const struct previewed_resource *, resource, &kind->resources) {
            counts.total++;
            counts.written += resource->written;
        }
    }
    return counts;
}

/* One worker may be waiting for the effect of a change, with resources queued behind it, while
 * another worker answers the test resource. */
static void note_polling(struct engine *engine)
{
    if (!engine->has_changes || engine->repeated_reads < POLLING_READS)
        return;
    for (size_t i = 0; i < engine->profile.kind_count; i++)
        MAP_FOREACH (struct previewed_resource *, resource, &engine->resources.kinds[i].resources)
            if (!resource->written)
                note_problem(&resource->problem,
                             xstrdup("the operator was still polling after a change, so it may not "
                                     "have reached this resource"));
}

static void finish(struct engine *engine, char *failure)
{
    engine->done = true;
    engine->failure = failure;
    note_polling(engine);
    for (size_t i = 0; i < engine->profile.kind_count; i++)
        if (!engine->tests[i].answered)
            note_problem(&engine->resources.kinds[i].problem,
                         xstrdup("the operator did not act on a new test resource of this kind, so "
                                 "it may not have reconciled any"));
}

static char *explain_no_start(const struct engine *engine, int64_t timeout)
{
    if (!json_object_size(engine->seen_requests))
        return format("the operator did not connect within %s; it must use KUBECONFIG or its "
                      "in-cluster configuration. If it starts slowly, raise --start-timeout",
                      format_duration(timeout).text);
    return format("the operator listed no %s within %s%s%s; check --resource, or raise "
                  "--start-timeout",
                  engine->profile.kinds[0].resource, format_duration(timeout).text,
                  engine->problem ? ", and " : "", or_empty(engine->problem));
}

static void advance(struct engine *engine, const struct resource_counts *counts, int64_t idle)
{
    int64_t quiet = json_integer_at(engine->settings, "quietPeriod");
    int64_t start_timeout = json_integer_at(engine->settings, "startTimeout");
    int64_t timeout = json_integer_at(engine->settings, "timeout");
    int64_t now = clock_now(), elapsed = now - engine->started_at;
    bool showed = false;
    for (size_t i = 0; idle >= MIN(quiet, SECOND) && i < engine->profile.kind_count; i++)
        if (engine->resources.kinds[i].sample && engine->resources.served[i] &&
            !*engine->tests[i].name) {
            show_test_resource(engine, i);
            showed = true;
        }
    /* A blocked connection shows only in a sample, so one must follow the last activity. */
    bool is_quiet = !showed && engine->sampled_at > engine->active_at &&
                    idle >= (counts->tests_open ? TEST_PERIODS * quiet : quiet);
    if (counts->kinds_listed && is_quiet)
        finish(engine, NULL);
    else if (!counts->kinds_listed && elapsed >= MIN(start_timeout, timeout))
        finish(engine, explain_no_start(engine, MIN(start_timeout, timeout)));
    else if (elapsed >= timeout)
        finish(engine, format("the operator did not go quiet within %s (it last %s); raise "
                              "--timeout, or lower --quiet-period",
                              format_duration(timeout).text, or_empty(engine->last_activity)));
}

json_t *engine_poll(struct engine *engine)
{
    struct resource_counts counts = count_resources(engine);
    int64_t idle =
        engine->new_in_flight || !engine->started_at ? 0 : clock_now() - engine->active_at;
    if (engine->started_at && !engine->done)
        advance(engine, &counts, idle);
    return json_build("{s:I,s:I,s:I,s:b}", "resources", (json_int_t)counts.total, "written",
                      (json_int_t)counts.written, "idle", (json_int_t)idle, "done", engine->done);
}

void engine_abort(struct engine *engine, const char *failure)
{
    if (!engine->done)
        finish(engine, xstrdup(failure));
}
