#include "cli/cmd/node/nodes.h"

#include "base/text.h"
#include "cli/common/installation.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"
#include "cli/ui/progress.h"
#include "cli/ui/table.h"

const struct baton_kind baton_kind_node_rollout = {
    .kind = &kind_node_rollout,
    .noun = "node rollout",
    .command = "node",
    .no_crd = "the CRD of NodeRollout is not installed; apply the output of `baton install --parts "
              "node --agent PROVIDER --image IMAGE`" KEEP_PARTS,
};

bool node_was_left_cordoned(const json_t *node)
{
    return json_is_true(json_at(node, "spec.unschedulable")) &&
           json_object_get(json_at(node, "metadata.annotations"), LEFT_CORDONED_ANNOTATION);
}

const json_t *node_entry(const json_t *rollout, const char *list, const char *node)
{
    json_t *entry;
    size_t index;
    json_array_foreach (json_at(json_at(rollout, "status"), list), index, entry)
        if (same(json_string_at(entry, "node"), node))
            return entry;
    return NULL;
}

/* Summarises one rollout. It is shown as Pending while its status is stale: the status is of an
 * older spec, or the controller has not yet acted on a retry. */
static json_t *describe_rollout(const json_t *rollout)
{
    const json_t *counts = json_at(rollout, "status.counts");
    const char *phase = json_string_at(rollout, "status.phase"),
               *message = condition_text(rollout, "Progressing", "message"),
               *trouble = condition_is_true(rollout, "Degraded")
                              ? condition_text(rollout, "Degraded", "message")
                              : NULL;
    if (!object_is_observed(rollout))
        phase = NULL, message = NOT_OBSERVED;
    else if (json_array_size(json_at(rollout, "status.retry")))
        phase = NULL, message = "the controller has not acted on a retry yet";
    int64_t selected = json_integer_at(counts, "selected");
    return json_build(
        "{s:o,s:o,s:o,s:o,s:I,s:I}", "name", json_printable(json_text_at(rollout, "metadata.name")),
        "phase", json_printable(phase ? phase : "Pending"), "message", json_optional(message),
        "degraded", json_optional(trouble), "selected", (json_int_t)selected, "upToDate",
        (json_int_t)(selected - json_integer_at(counts, "due") -
                     json_integer_at(counts, "unknown")));
}

static json_t *describe_node(const json_t *rollout, const json_t *record)
{
    const char *name = json_text_at(record, "metadata.name");
    const json_t *slot = node_entry(rollout, "active", name),
                 *setback = node_entry(rollout, "setbacks", name),
                 *status = json_at(record, "status");
    const json_t *spec = json_at(rollout, "spec"), *checked_for = json_at(status, "checkedFor");
    bool current =
        same(json_string_at(spec, "targetVersion"), json_string_at(checked_for, "targetVersion"));
    json_t *due = current ? json_at(status, "updateAvailable") : NULL;
    const char *stage = slot                          ? json_string_at(slot, "stage")
                        : json_at(setback, "retryAt") ? "PutOff"
                        : setback                     ? "Failed"
                                                      : NULL;
    const char *message = json_string_at(slot ? slot : setback ? setback : status, "message");
    if (!stage && is_empty(message) && !due)
        message = "its agent has not reported; is it running?";
    return json_build("{s:o,s:o,s:o,s:o,s:O?,s:o,s:o,s:o}", "name", json_printable(name), "rollout",
                      json_printable(json_text_at(rollout, "metadata.name")), "currentVersion",
                      json_optional(json_string_at(status, "currentVersion")), "targetVersion",
                      json_optional(json_string_at(status, "targetVersion")), "due", due, "stage",
                      json_optional(stage), "reason",
                      json_optional(json_string_at(setback, "reason")), "message",
                      json_optional(message));
}

/* Sorts the nodes that have a stage first, because a terminal may not have room for every node. */
static int by_interest(const void *a, const void *b)
{
    const json_t *first = *(json_t *const *)a, *second = *(json_t *const *)b;
    int order = !json_string_at(first, "stage") - !json_string_at(second, "stage");
    return order ? order : strcmp(json_text_at(first, "name"), json_text_at(second, "name"));
}

static json_t *sorted(struct vec *entries)
{
    json_t *array = json_array();
    vec_sort(entries, by_interest);
    VEC_FOREACH (json_t *, entry, entries)
        json_array_append_new(array, entry);
    return array;
}

json_t *node_report_describe(const json_t *rollouts, const json_t *records)
{
    AUTO(vec_free) struct vec summaries = { 0 }, nodes = { 0 };
    json_t *rollout, *record;
    size_t i, j;
    json_array_foreach (rollouts, i, rollout) {
        vec_push(&summaries, describe_rollout(rollout));
        json_array_foreach (records, j, record)
            if (same(json_text_at(record, "spec.rollout"), json_text_at(rollout, "metadata.name")))
                vec_push(&nodes, describe_node(rollout, record));
    }
    return json_build("{s:o,s:o}", "rollouts", sorted(&summaries), "nodes", sorted(&nodes));
}

static void add_rollout(const struct screen *screen, const json_t *rollout, struct buf *out)
{
    const char *phase = json_text_at(rollout, "phase"),
               *trouble = json_string_at(rollout, "degraded");
    const char *colour = trouble                   ? RED
                         : same(phase, "UpToDate") ? GREEN
                         : same(phase, "Updating") ? CYAN
                                                   : YELLOW;
    int64_t selected = json_integer_at(rollout, "selected");
    screen_field(out, "Rollout:", "%s", json_text_at(rollout, "name"));
    buf_printf(out, "%-13s", "Up to date:");
    screen_bar(screen, out, colour, json_integer_at(rollout, "upToDate"), selected, selected);
    buf_add_text(out, "  ");
    screen_paint(screen, out, colour, phase);
    buf_add_char(out, '\n');
    screen_field(out, "Message:", "%s", json_text_at(rollout, "message"));
    if (trouble && !same(trouble, json_text_at(rollout, "message")))
        screen_field(out, "Degraded:", "%s", trouble);
}

static void add_node(struct table *table, const json_t *node)
{
    const char *version = json_string_at(node, "currentVersion"),
               *target = json_string_at(node, "targetVersion"),
               *stage = json_string_at(node, "stage"), *reason = json_string_at(node, "reason");
    const json_t *due = json_at(node, "due");
    table_row(table, json_text_at(node, "name"), json_text_at(node, "rollout"),
              version ? version : "-",
              json_is_true(due)    ? (target ? target : "yes")
              : json_is_false(due) ? "no"
                                   : "unknown",
              stage ? stage : "-", NULL);
    if (reason || json_string_at(node, "message"))
        table_cell(table, "%s%s%s", or_empty(reason), reason ? ": " : "",
                   json_text_at(node, "message"));
}

void node_report_render(const struct screen *screen, struct buf *out)
{
    AUTO_TABLE struct table table = { 0 };
    json_t *entry;
    size_t index;
    if (screen->outage)
        screen_field(out, "Out of date:", "%s", screen->outage);
    json_array_foreach (json_at(screen->object, "rollouts"), index, entry) {
        buf_add_text(out, index ? "\n" : "");
        add_rollout(screen, entry, out);
    }
    json_array_foreach (json_at(screen->object, "nodes"), index, entry) {
        if (!index)
            table_row(&table, "NODE", "ROLLOUT", "VERSION", "DUE", "STAGE", "MESSAGE", NULL);
        add_node(&table, entry);
    }
    buf_add_text(out, table.rows.count ? "\n" : "");
    table_render(&table, out);
}

void node_report_print(const json_t *fleet, bool colour)
{
    AUTO_BUF struct buf text = { 0 };
    node_report_render(&(struct screen){ fleet, .colour = colour }, &text);
    print_buf(&text);
}
