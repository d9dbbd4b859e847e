#include "cli/cmd/why/status.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/cmd/hosted/plane_pods.h"
#include "cli/common/installation.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"
#include "cli/ui/table.h"
#include "runtime/plan.h"

static json_t *describe(struct kube *kube, const struct kind *kind, const json_t *object)
{
    json_t *notes = json_array();
    if (!object_is_observed(object))
        json_array_append_new(notes, json_string(NOT_OBSERVED));
    if (controller_is_absent(kube))
        json_array_append_new(notes, json_string(NO_CONTROLLER));
    control_plane_add_unready_pods(kube, object, notes);
    AUTO_FREE char *resource = report_name(kind, json_string_at(object, "metadata.namespace"),
                                           json_string_at(object, "metadata.name"));
    json_t *why = json_build("{s:o}", "resource", json_printable(resource));
    static const char *const texts[] = { "phase", "request", "deadline" };
    static const char *const lists[] = { "conditions", "inFlight", "obstacles", "active",
                                         "setbacks" };
    const json_t *status = json_at(object, "status");
    for (size_t i = 0; i < COUNT(texts); i++)
        json_object_set_new(why, texts[i], json_optional(json_string_at(status, texts[i])));
    for (size_t i = 0; i < COUNT(lists); i++) {
        const json_t *list = json_at(status, lists[i]);
        json_object_set_new(why, lists[i], list ? json_printable_copy(list) : json_array());
    }
    json_object_set_new(why, "notes", notes);
    return why;
}

static void add_nodes(struct table *table, const json_t *why, int64_t wall)
{
    json_t *entry;
    size_t index;
    json_array_foreach (json_at(why, "active"), index, entry) {
        table_row(table, index ? "" : "Under way:", NULL);
        table_cell(table, "%s: %s for %s: %s", json_text_at(entry, "node"),
                   json_text_at(entry, "stage"),
                   format_age(MAX(wall - status_time(entry, "since"), 0)).text,
                   json_text_at(entry, "message"));
    }
    json_array_foreach (json_at(why, "setbacks"), index, entry) {
        int64_t retry_at = status_time(entry, "retryAt");
        AUTO_FREE char *when = retry_at ? relative_time(retry_at, wall) : NULL;
        table_row(table, index ? "" : "Setbacks:", NULL);
        table_cell(table, "%s (%s, %s%s): %s", json_text_at(entry, "node"),
                   json_text_at(entry, "reason"), when ? "due again " : "failed", or_empty(when),
                   json_text_at(entry, "message"));
    }
}

static void print_status(const json_t *why)
{
    AUTO_TABLE struct table table = { 0 };
    const char *phase = json_string_at(why, "phase");
    int64_t wall = clock_wall();
    json_t *entry;
    size_t index;
    table_row(&table, "Resource:", json_string_at(why, "resource"), NULL);
    table_row(&table, "Phase:", phase ? phase : "<none>", NULL);
    json_array_foreach (json_at(why, "conditions"), index, entry) {
        const char *message = json_string_at(entry, "message");
        AUTO_FREE char *title = format("%s:", json_text_at(entry, "type"));
        table_row(&table, title, NULL);
        table_cell(&table, "%s (%s)%s%s", json_text_at(entry, "status"),
                   json_text_at(entry, "reason"), is_empty(message) ? "" : ": ", or_empty(message));
    }
    if (json_string_at(why, "request")) {
        table_row(&table, "Request:", NULL);
        table_cell(&table, "%s, not yet acted on", json_string_at(why, "request"));
    }
    if (json_string_at(why, "deadline")) {
        int64_t deadline = status_time(why, "deadline");
        AUTO_FREE char *when = relative_time(deadline, wall);
        table_row(&table, "Deadline:", NULL);
        table_cell(&table, "%s (%s)", format_time(deadline).text, when);
    }
    json_array_foreach (json_at(why, "inFlight"), index, entry) {
        const char *message = json_string_at(entry, "message");
        table_row(&table, index ? "" : "In flight:", NULL);
        table_cell(&table, "%s: %s for %s%s%s", json_text_at(entry, "resource"),
                   json_text_at(entry, "state"),
                   format_age(MAX(wall - status_time(entry, "since"), 0)).text, message ? ": " : "",
                   or_empty(message));
    }
    json_array_foreach (json_at(why, "obstacles"), index, entry) {
        table_row(&table, index ? "" : "Obstacles:", NULL);
        table_cell(&table, "%s (%s): %s", json_text_at(entry, "object"),
                   json_text_at(entry, "reason"), json_text_at(entry, "message"));
    }
    add_nodes(&table, why, wall);
    json_array_foreach (json_at(why, "notes"), index, entry)
        table_row(&table, "Note:", json_string_value(entry), NULL);
    table_print(&table);
}

int explain_status(const struct session *session, const struct kind *kind, const char *name,
                   const char *output, struct error *err)
{
    json_auto_t *object =
        object_get(session->kube, kind, session_namespace(session, kind, NULL), name, err);
    if (!object)
        return -1;
    json_auto_t *why = describe(session->kube, kind, object);
    if (output)
        print_document(why, output);
    else
        print_status(why);
    return 0;
}
