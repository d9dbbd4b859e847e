/* Draws the status of GroupMigrations, using nothing but those objects. */
#include "cli/cmd/migrate/migrations.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/common/installation.h"
#include "cli/common/object.h"
#include "cli/ui/progress.h"
#include "cli/ui/table.h"
#include "runtime/plan.h"

char *migration_route(const json_t *object)
{
    const json_t *from = json_at(object, "spec.from"), *to = json_at(object, "spec.to");
    bool renamed = !same(json_text_at(from, "kind"), json_text_at(to, "kind"));
    return format("%s from %s/%s to %s/%s%s%s", json_text_at(from, "kind"),
                  json_text_at(from, "group"), json_text_at(from, "version"),
                  json_text_at(to, "group"), json_text_at(to, "version"), renamed ? " as " : "",
                  renamed ? json_text_at(to, "kind") : "");
}

static void add_bars(const struct screen *screen, struct buf *out)
{
    static const char *const bars[][2] = { { "Migrated", "migrated" }, { "Retired", "retired" } };
    const json_t *counts = json_at(screen->object, "status.counts");
    int64_t total = json_integer_at(counts, "total");
    bool keeps = same(json_text_at(screen->object, "spec.retire"), "Keep");
    for (size_t i = 0; total && i < COUNT(bars); i++) {
        int64_t done = json_integer_at(counts, bars[i][1]);
        buf_printf(out, "%s%-13s", i ? "" : "\n", bars[i][0]);
        screen_bar(screen, out, done == total ? GREEN : CYAN, done, total, total);
        buf_add_text(out, i && keeps ? "  spec.retire is Keep\n" : "\n");
    }
}

static void add_obstacles(const json_t *status, struct buf *out)
{
    const json_t *obstacles = json_at(status, "obstacles");
    int64_t more =
        json_integer_at(status, "counts.obstacles") - (int64_t)json_array_size(obstacles);
    json_t *obstacle;
    size_t index;
    json_array_foreach (obstacles, index, obstacle) {
        buf_add_text(out, index ? "" : "\n");
        screen_field(out, index ? "" : "Obstacles:", "%s (%s): %s",
                     json_text_at(obstacle, "object"), json_text_at(obstacle, "reason"),
                     json_text_at(obstacle, "message"));
    }
    if (more > 0)
        screen_field(out, "", "and %" PRId64 " more, which `baton migrate plan` lists", more);
}

static void render(const struct screen *screen, struct buf *out)
{
    const json_t *object = screen->object, *status = json_at(object, "status");
    const char *phase = object_phase(object);
    bool degraded = object_is_observed(object) && condition_is_true(object, "Degraded");
    AUTO_FREE char *route = migration_route(object);
    screen_field(out, "Migration:", "%s, of %s", json_text_at(object, "metadata.name"), route);
    screen_phase(screen, out, phase, degraded);
    screen_field(out, "Message:", "%s", object_progress_message(object));
    if (degraded)
        screen_field(out, "Degraded:", "%s",
                     or_empty(condition_text(object, "Degraded", "reason")));
    if (screen->outage)
        screen_field(out, "Out of date:", "%s", screen->outage);
    int64_t deadline = status_time(status, "deadline");
    if (deadline) {
        AUTO_FREE char *when = relative_time(deadline, screen->wall);
        screen_field(out, "This wait:", "%" PRId64 " not yet approved by the new operator; due %s",
                     json_integer_at(status, "counts.waiting"), when);
    }
    add_bars(screen, out);
    add_obstacles(status, out);
}

static void summarise(const struct screen *screen, struct buf *out)
{
    buf_printf(out, "%s: %s", object_phase(screen->object),
               object_progress_message(screen->object));
}

static void print_all(const json_t *migrations)
{
    AUTO_TABLE struct table table = { 0 };
    json_t *object;
    size_t index;
    table_row(&table, "NAME", "KIND", "TO", "PHASE", "MIGRATED", "RETIRED", "MESSAGE", NULL);
    json_array_foreach (migrations, index, object) {
        const json_t *counts = json_at(object, "status.counts");
        table_row(&table, json_text_at(object, "metadata.name"),
                  json_text_at(object, "spec.from.kind"), json_text_at(object, "spec.to.group"),
                  object_phase(object), NULL);
        table_cell(&table, "%" PRId64 "/%" PRId64, json_integer_at(counts, "migrated"),
                   json_integer_at(counts, "total"));
        table_cell(&table, "%" PRId64, json_integer_at(counts, "retired"));
        table_cell(&table, "%s", object_progress_message(object));
    }
    table_print(&table);
}

const struct baton_kind baton_kind_migration = {
    .kind = &kind_migration,
    .noun = "migration",
    .command = "migrate",
    .no_crd = "the CRD of GroupMigration is not installed; " INSTALL_MIGRATION,
    .none = "there are no migrations; begin one with `baton migrate start`",
    .phase = object_phase,
    .has_ended = object_is_completed_or_blocked,
    .render = render,
    .summarise = summarise,
    .print_all = print_all,
};
