#include "cli/cmd/rollout/screen.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/text.h"
#include "cli/cmd/rollout/phase.h"
#include "cli/common/installation.h"
#include "cli/common/object.h"
#include "cli/ui/progress.h"
#include "cli/ui/table.h"
#include "kube/object/selector.h"
#include "managed/managed.h"
#include "runtime/plan.h"

#define FLIGHTS_SHOWN 5

static const json_t *entry_at(const json_t *object, const char *path, int64_t number)
{
    return json_array_get(json_at(object, path), (size_t)(number - 1));
}

static int64_t wave_count(const json_t *object)
{
    return (int64_t)json_array_size(json_at(object, "spec.waves"));
}

static int64_t soak_of(const json_t *object, int64_t number)
{
    int64_t soak = 0;
    parse_duration(json_text_at(entry_at(object, "spec.waves", number), "soak"), &soak);
    return soak;
}

static bool pauses_after(const json_t *object, int64_t number)
{
    return json_is_true(json_at(entry_at(object, "spec.waves", number), "pause"));
}

static bool stage_is(const json_t *object, const char *stage)
{
    return same(json_string_at(object, "status.stage"), stage);
}

/* Returns how many batches of maxInFlight resources it takes to move the first `moved` resources. A
 * small wave takes as long as a full batch, so a rate per resource, measured on the small first
 * wave, would greatly overestimate the time left. */
static double rounds_for(const json_t *object, int64_t moved)
{
    int64_t slots = MAX(json_integer_at(object, "spec.maxInFlight"), 1), before = 0;
    double rounds = 0;
    for (int64_t number = 1; number <= wave_count(object) && before < moved; number++) {
        int64_t adds = json_integer_at(entry_at(object, "status.waves", number), "size") - before;
        if (adds <= 0)
            continue;
        int64_t whole = (adds + slots - 1) / slots;
        rounds += (double)whole * (double)MIN(moved - before, adds) / (double)adds;
        before += adds;
    }
    return rounds;
}

/* Returns the time that the rollout has spent on moves so far. Returns 0 if the rollout has ever
 * paused, because the status does not record for how long. */
static int64_t past_moving_time(const json_t *object, int64_t wall)
{
    const json_t *status = json_at(object, "status");
    int64_t started = status_time(entry_at(object, "status.history", 1), "startedAt");
    int64_t soaking = status_time(status, "soakStartedAt");
    int64_t unpaused =
        status_time(status_find_condition(status, "Progressing"), "lastTransitionTime");
    if (!started || unpaused > started + SECOND)
        return 0;
    int64_t spent = (soaking ? soaking : wall) - started;
    for (int64_t number = 1; number < json_integer_at(status, "wave"); number++)
        spent -= soak_of(object, number);
    return spent;
}

void rollout_update_pace(struct pace *pace, const json_t *object, int64_t wall)
{
    double rounds = rounds_for(object, json_integer_at(object, "status.counts.moved"));
    if (!pace->seen_at && past_moving_time(object, wall) > 0) {
        pace->moving_ms = past_moving_time(object, wall);
        pace->rounds = rounds;
    } else if (pace->moving) {
        pace->moving_ms += wall - pace->seen_at;
        pace->rounds += rounds - pace->rounds_seen;
    }
    pace->seen_at = wall;
    pace->rounds_seen = rounds;
    pace->moving = same(rollout_phase(object), "Progressing") && stage_is(object, "Moving");
}

static const char *message_of(const json_t *object)
{
    return object_is_observed(object) || rollout_has_ended(object)
               ? or_empty(condition_text(object, "Progressing", "message"))
               : NOT_OBSERVED;
}

static void add_heading(const struct screen *screen, struct buf *out)
{
    const json_t *object = screen->object;
    const char *phase = rollout_phase(object);
    screen_field(out, "Rollout:", "%s, from %s to %s", json_text_at(object, "metadata.name"),
                 json_text_at(object, "spec.from"), json_text_at(object, "spec.to"));
    screen_phase(screen, out, phase,
                 same(phase, "RollingBack") || same(phase, "RolledBack") || same(phase, "Halted"));
    screen_field(out, "Message:", "%s", message_of(object));
    const char *managed_by = annotation_of(object, MANAGED_BY_ANNOTATION);
    const char *preview = annotation_of(object, PREVIEW_ANNOTATION);
    if (managed_by) {
        screen_field(out, "Managed by:", "the ManagedOperator %s", managed_by);
        screen_field(out, "Preview:", "%s", preview ? preview : "not finished");
    }
    if (rollout_has_begun(object) && condition_is_true(object, "Degraded"))
        screen_field(out, "Degraded:", "%s: %s",
                     or_empty(condition_text(object, "Degraded", "reason")),
                     or_empty(condition_text(object, "Degraded", "message")));
    if (json_string_at(object, "status.request"))
        screen_field(out, "Request:", "%s, not yet acted on",
                     json_string_at(object, "status.request"));
    if (screen->outage)
        screen_field(out, "Out of date:", "%s", screen->outage);
}

static void add_estimate(const struct screen *screen, struct buf *out)
{
    const json_t *object = screen->object, *status = json_at(object, "status");
    int64_t now = MAX(json_integer_at(status, "wave"), 1), left = 0;
    int64_t soaking = status_time(status, "soakStartedAt");
    size_t pauses = 0;
    for (int64_t number = now; number <= wave_count(object) && !stage_is(object, "Finishing");
         number++) {
        int64_t soak = soak_of(object, number);
        if (number == now && stage_is(object, "AwaitingPromotion"))
            soak = 0;
        else if (number == now && soaking)
            soak = MAX(soaking + soak - screen->wall, 0);
        left += soak;
        pauses += pauses_after(object, number);
    }
    double rounds = rounds_for(object, json_integer_at(status, "counts.total")) -
                    rounds_for(object, json_integer_at(status, "counts.moved"));
    bool timed = screen->pace->rounds > 0;
    if (timed)
        left += (int64_t)(rounds * (double)screen->pace->moving_ms / screen->pace->rounds);
    if (!left)
        return;
    buf_printf(out, "; %s %s left", timed || rounds <= 0 ? "about" : "at least",
               format_age(left + SECOND - 1).text);
    if (pauses)
        buf_printf(out, ", and %zu promotion%s", pauses, plural(pauses));
}

static void add_times(const struct screen *screen, struct buf *out)
{
    const json_t *object = screen->object, *run = entry_at(object, "status.history", 1);
    const char *phase = rollout_phase(object);
    int64_t started = status_time(run, "startedAt"), finished = status_time(run, "finishedAt");
    int64_t deadline = status_time(json_at(object, "status"), "deadline");
    if (!started)
        return;
    AUTO_BUF struct buf text = { 0 };
    AUTO_FREE char *when =
        relative_time(MIN(finished ? finished : started, screen->wall), screen->wall);
    if (finished)
        buf_printf(&text, "took %s, and ended %s", format_age(finished - started).text, when);
    else
        buf_printf(&text, "started %s", when);
    if (!json_at(run, "reason") && (same(phase, "Progressing") || same(phase, "Paused")))
        add_estimate(screen, &text);
    screen_field(out, "Time:", "%s", text.data);
    if (deadline > screen->wall && !finished) {
        bool soak = stage_is(object, "Soaking") && json_at(object, "status.soakStartedAt");
        AUTO_FREE char *until = relative_time(deadline, screen->wall);
        screen_field(out, "This wait:", "%s %s", soak ? "the soak ends" : "times out", until);
    }
}

static const char *wave_state(const json_t *object, int64_t number, const char **ret_colour)
{
    int64_t now = json_integer_at(object, "status.wave");
    const char *phase = rollout_phase(object);
    const char *failure = json_string_at(entry_at(object, "status.history", 1), "reason");
    *ret_colour = GREEN;
    if (number < now || same(phase, "Completed") || stage_is(object, "Finishing"))
        return failure ? "passed" : "done";
    *ret_colour = failure ? RED : same(phase, "Paused") ? YELLOW : CYAN;
    if (number > now)
        return "";
    if (failure)
        return same(failure, "Aborted") ? "aborted" : "failed";
    return same(phase, "Paused") ? "paused" : stage_is(object, "Soaking") ? "soaking" : "moving";
}

static void add_waves(const struct screen *screen, struct buf *out)
{
    const json_t *object = screen->object;
    int64_t total = json_integer_at(object, "status.counts.total");
    for (int64_t number = 1; number <= wave_count(object); number++) {
        const json_t *wave = entry_at(object, "status.waves", number);
        const char *colour, *state = wave_state(object, number, &colour);
        AUTO_FREE char *selector =
            selector_text(json_at(entry_at(object, "spec.waves", number), "selector"));
        AUTO_FREE char *padded = format("  %-7s", state);
        buf_printf(out, "Wave %-8" PRId64, number);
        screen_bar(screen, out, colour, json_integer_at(wave, "moved"),
                   json_integer_at(wave, "size"), total);
        screen_paint(screen, out, colour, padded);
        buf_printf(out, "  soak %s%s%s", format_duration(soak_of(object, number)).text,
                   pauses_after(object, number) ? ", pause" : "", selector ? ", " : "");
        buf_add_printable(out, or_empty(selector));
        buf_add_char(out, '\n');
    }
    const json_t *rollback = json_at(object, "status.rollback");
    static const char *const bars[][2] = { { "returned", "returned" },
                                           { "healthy again", "healthyAgain" } };
    for (size_t i = 0; rollback && i < COUNT(bars); i++) {
        buf_printf(out, "%-13s", i ? "" : "Rollback");
        screen_bar(screen, out, i ? GREEN : YELLOW, json_integer_at(rollback, bars[i][1]),
                   json_integer_at(rollback, "total"), total);
        buf_printf(out, "  %s\n", bars[i][0]);
    }
}

static void add_owners(const json_t *status, struct buf *out)
{
    AUTO_TABLE struct table table = { 0 };
    json_t *owner;
    size_t index;
    table_row(&table, "OWNER", "STATE", "RESOURCES", "HEALTHY", "UNHEALTHY", NULL);
    json_array_foreach (json_at(status, "owners"), index, owner) {
        int64_t all = json_integer_at(owner, "resources"), well = json_integer_at(owner, "healthy");
        table_row(&table, json_text_at(owner, "id"), json_text_at(owner, "state"), NULL);
        table_cell(&table, "%" PRId64, all);
        table_cell(&table, "%" PRId64, well);
        table_cell(&table, "%" PRId64, all - well);
    }
    table_render(&table, out);
}

char *first_names(const json_t *names, int64_t count)
{
    struct buf text = { 0 };
    for (size_t i = 0; i < json_array_size(names); i++, count--) {
        const char *name = or_empty(json_string_value(json_array_get(names, i)));
        buf_separate(&text, ", ");
        /* Each entry is "KIND NAME", and only the name is shown. */
        buf_add_text(&text, strchr(name, ' ') ? strchr(name, ' ') + 1 : name);
    }
    if (count > 0)
        buf_printf(&text, " and %" PRId64 " more", count);
    return buf_take(&text);
}

static void add_left_out(const json_t *status, struct buf *out)
{
    int64_t pinned = json_integer_at(status, "counts.pinned");
    int64_t other = json_integer_at(status, "counts.other");
    int64_t unhealthy = json_integer_at(status, "sickBefore.count");
    AUTO_FREE char *names = first_names(json_at(status, "sickBefore.names"), unhealthy);
    if (pinned || other || unhealthy)
        buf_add_char(out, '\n');
    if (pinned || other)
        screen_field(out, "Left out:", "%" PRId64 " pinned, %" PRId64 " of other owners", pinned,
                     other);
    if (unhealthy)
        screen_field(out, "Unhealthy:", "%s", names);
}

static int by_age(const void *a, const void *b)
{
    const json_t *first = *(json_t *const *)a, *second = *(json_t *const *)b;
    int64_t order = status_time(first, "since") - status_time(second, "since");
    return order ? (order > 0) - (order < 0)
                 : strcmp(json_text_at(first, "resource"), json_text_at(second, "resource"));
}

/* Appends the table of resources in flight. The oldest come first, because they are what the
 * rollout waits for. */
static void add_flights(const struct screen *screen, struct buf *out)
{
    AUTO(vec_free) struct vec flights = { 0 };
    AUTO_TABLE struct table table = { 0 };
    json_t *flight;
    size_t index;
    json_array_foreach (json_at(screen->object, "status.inFlight"), index, flight)
        vec_push(&flights, flight);
    if (!flights.count)
        return;
    vec_sort(&flights, by_age);
    bool one_kind = json_array_size(json_at(screen->object, "spec.resources")) == 1;
    bool ended = rollout_has_ended(screen->object);
    table_row(&table, ended ? "UNSETTLED" : "IN FLIGHT", "STATE", "FOR", "WAITING FOR", NULL);
    for (size_t i = 0; i < MIN(flights.count, FLIGHTS_SHOWN); i++) {
        flight = flights.items[i];
        const char *name = json_text_at(flight, "resource"), *space = strchr(name, ' ');
        table_row(&table, one_kind && space ? space + 1 : name, json_text_at(flight, "state"),
                  format_age(MAX(screen->wall - status_time(flight, "since"), 0)).text,
                  json_text_at(flight, "message"), NULL);
    }
    buf_add_char(out, '\n');
    table_render(&table, out);
    if (flights.count > FLIGHTS_SHOWN)
        buf_printf(out, "and %zu more\n", flights.count - FLIGHTS_SHOWN);
}

void rollout_render(const struct screen *screen, struct buf *out)
{
    const json_t *status = json_at(screen->object, "status");
    add_heading(screen, out);
    if (!rollout_has_begun(screen->object) || !json_at(status, "counts"))
        return;
    add_times(screen, out);
    buf_add_char(out, '\n');
    add_waves(screen, out);
    buf_add_char(out, '\n');
    add_owners(status, out);
    add_left_out(status, out);
    add_flights(screen, out);
}

void rollout_summarise(const struct screen *screen, struct buf *out)
{
    const json_t *object = screen->object;
    buf_add_text(out, rollout_phase(object));
    if (rollout_has_begun(object) && json_at(object, "status.counts"))
        buf_printf(out, " %" PRId64 "/%" PRId64, json_integer_at(object, "status.counts.moved"),
                   json_integer_at(object, "status.counts.total"));
    buf_printf(out, ": %s", message_of(object));
}

void rollouts_print(const json_t *rollouts)
{
    AUTO_TABLE struct table table = { 0 };
    json_t *object;
    size_t index;
    table_row(&table, "NAME", "FROM", "TO", "PHASE", "WAVE", "MOVED", "MESSAGE", NULL);
    json_array_foreach (rollouts, index, object) {
        const json_t *status = rollout_has_begun(object) ? json_at(object, "status") : NULL;
        table_row(&table, json_text_at(object, "metadata.name"), json_text_at(object, "spec.from"),
                  json_text_at(object, "spec.to"), rollout_phase(object), NULL);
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
