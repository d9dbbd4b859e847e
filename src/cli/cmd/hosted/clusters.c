#include "cli/cmd/hosted/clusters.h"

#include "base/encode.h"
#include "base/text.h"
#include "cli/common/installation.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"
#include "cli/ui/progress.h"
#include "cli/ui/table.h"
#include "hosted/hosted.h"
#include "yaml/yaml.h"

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
    const char *phase = object_phase(object),
               *observed = text_or_none(object, "status.observedVersion");
    const char *target = text_or_none(object, "status.targetVersion");
    bool degraded = object_is_observed(object) && condition_is_true(object, "Degraded");
    screen_field(out, "Cluster:", "%s/%s", json_text_at(object, "metadata.namespace"),
                 json_text_at(object, "metadata.name"));
    screen_phase(screen, out, phase, degraded);
    screen_field(out, "Version:", "%s%s%s", observed, same(observed, target) ? "" : ", to become ",
                 same(observed, target) ? "" : target);
    if (condition_is_true(object, "Available"))
        screen_field(out, "Available:", "yes");
    else
        screen_field(out, "Available:", "no: %s",
                     or_empty(condition_text(object, "Available", "message")));
    if (!same(phase, "Blocked"))
        screen_field(out, "Message:", "%s", object_progress_message(object));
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
    buf_printf(out, "%s: %s", object_phase(object), object_progress_message(object));
    if (object_is_observed(object) && condition_is_true(object, "Degraded"))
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
                  text_or_none(object, "status.observedVersion"),
                  text_or_none(object, "status.targetVersion"), object_phase(object),
                  condition_is_true(object, "Available") ? "True" : "False",
                  object_progress_message(object), NULL);
    table_print(&table);
}

const struct baton_kind baton_kind_hosted_cluster = {
    .kind = &kind_hosted_cluster,
    .noun = "hosted cluster",
    .command = "hosted",
    .no_crd = "the CRD of HostedCluster is not installed; apply the output of `baton install "
              "--parts hosted --image IMAGE --release-repository HOST/PATH`" KEEP_PARTS,
    .none = "there are no hosted clusters in this namespace; -A looks in every namespace",
    .phase = object_phase,
    .has_ended = object_is_completed_or_blocked,
    .render = render,
    .summarise = summarise,
    .print_all = print_all,
};

int hosted_cluster_read(const struct arguments *arguments, const struct kube_options *options,
                        struct session *session, json_t **ret, struct error *err)
{
    const char *name;
    if (baton_kind_parse_name(&baton_kind_hosted_cluster, arguments, false, &name, err) < 0)
        return MISUSE;
    if (baton_kind_open(&baton_kind_hosted_cluster, session, options, err) < 0)
        return -1;
    *ret =
        object_get(session->kube, &kind_hosted_cluster, kube_namespace(session->kube), name, err);
    return *ret ? 0 : -1;
}

json_t *hosted_cluster_kubeconfig(const struct session *session, const json_t *cluster,
                                  struct error *err)
{
    const char *name = json_string_at(cluster, "status.kubeconfig.name");
    if (!name) {
        error_set(err, "the kubeconfig is not published yet; `baton hosted status %s` says why",
                  json_text_at(cluster, "metadata.name"));
        return NULL;
    }
    json_auto_t *secret =
        object_get(session->kube, &kind_secret, kube_namespace(session->kube), name, err);
    if (!secret)
        return NULL;
    AUTO_BUF struct buf text = { 0 };
    buf_add_from_base64(&text, span_of(json_text_at(secret, "data." PUBLISHED_KEY)));
    json_auto_t *config = yaml_read(span_of(buf_text(&text)), name, err);
    if (json_is_object(config))
        return take(&config);
    error_set(err, "the Secret %s holds no kubeconfig; the controller will restore it", name);
    return NULL;
}
