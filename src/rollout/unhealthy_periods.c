#include "rollout/unhealthy_periods.h"

#include <stdio.h>

#include "base/duration.h"
#include "base/text.h"
#include "rollout/settle.h"

/* The limit is above the largest health.maxUnhealthy, so a failure is certain to be noticed. */
#define MAX_ENTRIES 128
/* With this many periods in one soak, a resource or check counts as flapping. */
#define FLAPPING_COUNT 3

static struct unhealthy_periods *find(const struct rollout_pass *pass, const char *name)
{
    return map_get(&pass->status->unhealthy_periods, name);
}

void unhealthy_periods_forget(struct rollout_pass *pass, const char *name)
{
    map_remove(&pass->status->unhealthy_periods, name);
}

static bool is_shorter(const struct unhealthy_periods *a, const struct unhealthy_periods *b)
{
    return a->ended_ms.value != b->ended_ms.value ? a->ended_ms.value < b->ended_ms.value
                                                  : strcmp(a->name, b->name) < 0;
}

/* Among the entries that are healthy now, forgets the one that was unhealthy for the shortest time.
 * Returns false if no entry is healthy. */
static bool make_room(struct rollout_pass *pass)
{
    const struct unhealthy_periods *shortest = NULL;
    MAP_FOREACH (const struct unhealthy_periods *, periods, &pass->status->unhealthy_periods)
        if (!periods->since && (!shortest || is_shorter(periods, shortest)))
            shortest = periods;
    if (shortest)
        unhealthy_periods_forget(pass, shortest->name);
    return shortest != NULL;
}

/* Returns NULL if the status has no room for another entry. */
static struct unhealthy_periods *begin_period(struct rollout_pass *pass, const char *name)
{
    struct rollout_status *status = pass->status;
    struct unhealthy_periods *periods = find(pass, name);
    if (!periods) {
        if (status->unhealthy_periods.count >= MAX_ENTRIES && !make_room(pass))
            return NULL;
        periods = rollout_status_alloc(status, sizeof *periods);
        periods->name = name;
        map_put(&status->unhealthy_periods, name, periods);
    }
    periods->since = pass->wall;
    periods->count++;
    return periods;
}

/* Decides on the share of the soak that was unhealthy, which is `total` milliseconds.
 *
 * One or two periods in a short soak prove little, and neither do brief periods that a slow API
 * server has drawn out. So a share above a fifth first only extends the soak, until the share has
 * fallen to a fifth. It is a failure once the total exceeds health.tolerance, or exceeds
 * health.settle while the resource or check is flapping. */
static void evaluate_share(struct rollout_pass *pass, const struct wave *wave,
                           const struct unhealthy_periods *periods, int64_t total,
                           struct period_decision *decision)
{
    int64_t wall = pass->wall, began = pass->status->soak_started_at;
    int64_t fifth = MAX(wave->soak, wall - began) / 5;
    if (total <= fifth) {
        if (periods->since)
            rollout_wake_at(pass, wall + MAX(fifth - total, SECOND / 5) + 1);
        return;
    }
    decision->holds_soak = true;
    rollout_wake_at(pass, periods->since ? wall + SECOND : began + 5 * total);
    bool flapping = periods->count >= FLAPPING_COUNT && total > pass->spec->settle;
    if (!*decision->failure && (flapping || total > pass->spec->tolerance))
        text_copy(decision->failure, sizeof decision->failure, "for a fifth of the soak");
}

struct period_decision unhealthy_periods_track(struct rollout_pass *pass, const struct wave *wave,
                                               const char *name, const char *why)
{
    struct period_decision decision = { 0 };
    struct unhealthy_periods *periods = find(pass, name);
    if (why && !(periods && periods->since) && !(periods = begin_period(pass, name)))
        return (struct period_decision){ .lasting = true, .holds_soak = true };
    if (!periods)
        return decision;
    int64_t wall = pass->wall, since = periods->since;
    int64_t soak_began = pass->status->stage == WAVE_SOAKING ? pass->status->soak_started_at : 0;
    /* A period that lasts from one soak into the next does not bring along the periods that ended
     * in the first soak. */
    if (!soak_began && periods->ended_ms.present) {
        periods->ended_ms = (struct optional_count){ 0 };
        periods->count = 1;
    }
    /* Time during which no controller was watching does not count as unhealthy. */
    int64_t counted_from = MAX(MAX(since, soak_began), pass->view->known_since);
    /* Nor does the time by which a slow write has delayed the pass that sees a recovery. */
    int64_t until = why ? wall : MAX(earlier(pass->input->changed_at, wall), counted_from);
    int64_t total = periods->ended_ms.value + (since ? until - counted_from : 0);
    if (why) {
        int64_t longest = soak_began ? pass->spec->tolerance : pass->spec->timeout;
        char shortened[240];
        text_copy(shortened, sizeof shortened, why);
        periods->message = rollout_status_copy(pass->status, shortened);
        decision.lasting = wall >= since + brief_period_limit(pass->spec);
        decision.holds_soak = soak_began && since <= soak_end(pass, wave);
        rollout_wake_at(pass, since + brief_period_limit(pass->spec));
        rollout_wake_at(pass, counted_from + longest + 1);
        if (wall > counted_from + longest)
            snprintf(decision.failure, sizeof decision.failure, "for more than %s",
                     format_duration(longest).text);
    } else if (soak_began) {
        periods->since = 0;
        periods->ended_ms = (struct optional_count){ true, total };
    } else {
        unhealthy_periods_forget(pass, name);
    }
    if (soak_began)
        evaluate_share(pass, wave, periods, total, &decision);
    return decision;
}

int64_t unhealthy_period_since(const struct rollout_pass *pass, const char *name)
{
    const struct unhealthy_periods *periods = find(pass, name);
    return periods ? periods->since : 0;
}

const char *unhealthy_period_message(const struct rollout_pass *pass, const char *name)
{
    const struct unhealthy_periods *periods = find(pass, name);
    return periods ? or_empty(periods->message) : "";
}

/* The key of a resource contains a space, and the name of a check cannot. */
bool unhealthy_periods_are_of_check(const struct unhealthy_periods *periods)
{
    return !strchr(periods->name, ' ');
}

void unhealthy_periods_prune_resources(struct rollout_pass *pass)
{
    MAP_FOREACH (const struct unhealthy_periods *, periods, &pass->status->unhealthy_periods) {
        const struct member *member = map_get(&pass->view->members, periods->name);
        if (!unhealthy_periods_are_of_check(periods) &&
            (!member || member_side(member, pass->spec, pass->view) != SIDE_NEW))
            unhealthy_periods_forget(pass, periods->name);
    }
}

void unhealthy_periods_prune_checks(struct rollout_pass *pass)
{
    const struct check_results *checks = &pass->view->checks;
    MAP_FOREACH (const struct unhealthy_periods *, periods, &pass->status->unhealthy_periods) {
        bool kept = map_get(&pass->view->members, periods->name) != NULL;
        for (size_t i = 0; i < checks->count; i++)
            kept |= same(periods->name, checks->items[i].name);
        if (!kept)
            unhealthy_periods_forget(pass, periods->name);
    }
}
