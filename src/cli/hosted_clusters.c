/* A HostedCluster, drawn from its object alone. */
#include "cli/hosted_clusters.h"

#include "base/text.h"
#include "cli/installation.h"
#include "cli/object.h"
#include "cli/progress.h"
#include "cli/table.h"
#include "hosted/hosted.h"

static const char *phase_of(const json_t *object)
{
    return object_is_observed(object) ? json_text_at(object, "status.phase") : "Pending";
}

static bool has_ended(const json_t *object)
{
    return same(phase_of(object), "Completed") || same(phase_of(object), "Blocked");
}

static bool holds(const json_t *object, const char *type)
{
    return same(condition_text(object, type, "status"), "True");
}

static const char *message_of(const json_t *object)
{
    return object_is_observed(object) ? or_empty(condition_text(object, "Progressing", "message"))
                                      : NOT_OBSERVED;
}

static const char *version_at(const json_t *object, const char *path)
{
    const char *version = json_string_at(object, path);
    return version ? version : "<none>";
}

static void add_components(const json_t *components, struct buf *out)
{
    AUTO_TABLE struct table table = { 0 };
    json_t *component;
    size_t index;
    if (!json_array_size(components))
        return;
    table_row(&table, "LEVEL", "COMPONENT", "STATE", NULL);
    json_array_foreach (components, index, component) {
        AUTO_FREE char *level = format("%02lld", (long long)json_integer_at(component, "level"));
        const char *message = json_string_at(component, "message");
        table_row(&table, level, json_text_at(component, "name"), NULL);
        table_cell(&table, "%s%s%s", json_text_at(component, "state"), message ? ": " : "",
                   or_empty(message));
    }
    buf_add_char(out, '\n');
    table_render(&table, out);
}

static void render(const struct screen *screen, struct buf *out)
{
    const json_t *object = screen->object;
    const char *phase = phase_of(object), *observed = version_at(object, "status.observedVersion");
    const char *target = version_at(object, "status.targetVersion");
    bool degraded = object_is_observed(object) && holds(object, "Degraded");
    screen_field(out, "Cluster:", "%s/%s", json_text_at(object, "metadata.namespace"),
                 json_text_at(object, "metadata.name"));
    screen_phase(screen, out, phase, degraded);
    screen_field(out, "Version:", "%s%s%s", observed, same(observed, target) ? "" : ", to become ",
                 same(observed, target) ? "" : target);
    if (holds(object, "Available"))
        screen_field(out, "Available:", "yes");
    else
        screen_field(out, "Available:", "no: %s",
                     or_empty(condition_text(object, "Available", "message")));
    if (!same(phase, "Blocked"))
        screen_field(out, "Message:", "%s", message_of(object));
    if (degraded)
        screen_field(out, "Degraded:", "%s: %s",
                     or_empty(condition_text(object, "Degraded", "reason")),
                     or_empty(condition_text(object, "Degraded", "message")));
    if (screen->outage)
        screen_field(out, "Out of date:", "%s", screen->outage);
    if (json_string_at(object, "status.namespace"))
        screen_field(out, "Runs in:", "%s", json_string_at(object, "status.namespace"));
    add_components(json_at(object, "status.components"), out);
}

static void summarise(const struct screen *screen, struct buf *out)
{
    const json_t *object = screen->object;
    buf_printf(out, "%s: %s", phase_of(object), message_of(object));
    if (object_is_observed(object) && holds(object, "Degraded"))
        buf_printf(out, " (%s)", or_empty(condition_text(object, "Degraded", "reason")));
}

static void print_all(const json_t *clusters)
{
    AUTO_TABLE struct table table = { 0 };
    json_t *object;
    size_t index;
    table_row(&table, "NAMESPACE", "NAME", "VERSION", "TARGET", "PHASE", "AVAILABLE", "MESSAGE",
              NULL);
    json_array_foreach (clusters, index, object)
        table_row(&table, json_text_at(object, "metadata.namespace"),
                  json_text_at(object, "metadata.name"),
                  version_at(object, "status.observedVersion"),
                  version_at(object, "status.targetVersion"), phase_of(object),
                  holds(object, "Available") ? "True" : "False", message_of(object), NULL);
    table_print(&table);
}

const struct own_kind own_hosted_cluster = {
    .kind = &kind_hosted_cluster,
    .noun = "hosted cluster",
    .command = "hosted",
    .no_crd = "the CRD of HostedCluster is not installed; apply the output of `baton install "
              "--parts hosted --image IMAGE --release-repository HOST/PATH`" KEEP_PARTS,
    .none = "there are no hosted clusters here; -A looks in every namespace",
    .phase = phase_of,
    .has_ended = has_ended,
    .render = render,
    .summarise = summarise,
    .print_all = print_all,
};
