#include "cli/cmd/rollout/draft.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/common/input.h"
#include "cli/common/object.h"
#include "cli/common/schema.h"
#include "cli/common/selector_flag.h"
#include "preview/preview.h"
#include "rollout/rollout.h"
#include "runtime/window.h"
#include "yaml/yaml.h"

#define AT(field) offsetof(struct draft_options, field)
#define MAX_PREVIEW (256 * MIB)
#define DEFAULT_WAVES "1,25%,100%"

const struct flag draft_flags[] = {
    { "to", 0, FLAG_STRING, AT(to), "ID", "The owner id of the new version" },
    { "from", 0, FLAG_STRING, AT(from), "ID",
      "The owner id of the old version (default: the default owner)" },
    { "resource", 0, FLAG_COMMA_LIST, AT(resources), "RESOURCE",
      "A kind to move (default: those that the sidecars hand off)" },
    { "waves", 0, FLAG_STRING, AT(waves), "LIST",
      "The total count or percentage of resources that has moved after each wave "
      "(default " DEFAULT_WAVES ")" },
    { "selector", 'l', FLAG_STRING, AT(selector), "SELECTOR",
      "Take the first wave from resources with these labels" },
    { "soak", 0, FLAG_STRING, AT(soak), "DURATION",
      "How long the moved resources must stay healthy after each wave (default 10s)" },
    { "pause-after", 0, FLAG_COMMA_LIST, AT(pause_after), "N",
      "Wait for `baton rollout promote` after the wave with this number" },
    { "max-in-flight", 0, FLAG_STRING, AT(max_in_flight), "N",
      "How many resources may be moving, or not yet healthy, at once (default 10)" },
    { "health", 0, FLAG_LIST, AT(healthy), "EXPRESSION",
      "An expression that a healthy resource must satisfy (default: the profile's, or "
      "Ready=True)" },
    { "failed", 0, FLAG_LIST, AT(failed), "EXPRESSION",
      "An expression that marks a resource as failed at once (default: the profile's)" },
    { "health-timeout", 0, FLAG_STRING, AT(health_timeout), "DURATION",
      "How long a resource may take to become healthy (default 10m)" },
    { "settle", 0, FLAG_STRING, AT(settle), "DURATION",
      "How long a moved resource is watched before it counts as healthy (default 10s)" },
    { "tolerance", 0, FLAG_STRING, AT(tolerance), "DURATION",
      "How long a resource or check may be unhealthy during a soak (default 30s)" },
    { "max-unhealthy", 0, FLAG_STRING, AT(max_unhealthy), "N",
      "How many moved resources may stay unhealthy (default 0)" },
    { "on-failure", 0, FLAG_CHOICE, AT(on_failure), "Rollback|Halt",
      "After a failure, move the resources back or leave them where they are (default Rollback)" },
    { "preview", 0, FLAG_STRING, AT(preview), "FILE",
      "The result of `baton preview -o json`; what it found unchanged moves outside the window" },
    { "window", 0, FLAG_STRING, AT(window), "WINDOW",
      "When a move may start, such as \"Sat,Sun 22:00-04:00 Europe/Berlin\"" },
    { 0 },
};

static int set_number(json_t *holder, const char *name, const char *flag, const char *text,
                      struct error *err)
{
    int64_t number;
    if (!text)
        return 0;
    if (!parse_integer(span_of(text), &number) || number < 0)
        return fail(err, "%s: \"%s\" is not a count; write a whole number", flag, text);
    return json_object_set_new(holder, name, json_integer(number));
}

static int set_duration(json_t *holder, const char *name, const char *flag, const char *text,
                        struct error *err)
{
    int64_t ms;
    if (!text)
        return 0;
    if (!parse_duration(text, &ms))
        return fail(err, "%s: \"%s\" is not a duration; write it as 30s, 15m or 1h30m", flag, text);
    return json_object_set_new(holder, name, json_string(format_duration(ms).text));
}

static int add_wave(json_t *waves, struct span word, struct error *err)
{
    bool percent = word.size && word.data[word.size - 1] == '%';
    int64_t number;
    if (!parse_integer((struct span){ word.data, word.size - percent }, &number) || number < 1 ||
        number > (percent ? 100 : INT32_MAX))
        return fail(err, "--waves: \"%.*s\" is neither a count nor a percentage; write them as %s",
                    SPAN_ARG(word), DEFAULT_WAVES);
    return json_array_append_new(
        waves, json_build("{s:I}", percent ? "percent" : "count", (json_int_t)number));
}

static int set_waves(json_t *spec, const struct draft_options *options, struct error *err)
{
    json_t *waves = json_ensure_array(spec, "waves"), *wave = NULL;
    for (struct span rest = span_of(options->waves ? options->waves : DEFAULT_WAVES), word;
         span_split(&rest, ',', &word);) {
        if (add_wave(waves, span_trim(word), err) < 0)
            return -1;
        wave = json_array_get(waves, json_array_size(waves) - 1);
        if (set_duration(wave, "soak", "--soak", options->soak, err) < 0)
            return -1;
    }
    if (json_integer_at(wave, "percent") != 100)
        return fail(err, "--waves: end with 100%%, and use --pause-after to stop earlier");
    VEC_FOREACH (const char *, text, &options->pause_after) {
        int64_t number;
        if (!parse_integer(span_of(text), &number) || number < 1 ||
            (size_t)number > json_array_size(waves))
            return fail(err, "--pause-after: there is no wave \"%s\"; give 1 to %zu", text,
                        json_array_size(waves));
        json_object_set_new(json_array_get(waves, (size_t)number - 1), "pause", json_true());
    }
    if (!options->selector)
        return 0;
    if (json_array_size(waves) == 1)
        return fail(err, "--selector narrows the first wave, and the last must take everything; "
                         "give two waves or more");
    json_t *selector = selector_parse(options->selector, err);
    return selector ? json_object_set_new(json_array_get(waves, 0), "selector", selector) : -1;
}

static int set_health(json_t *health, const struct draft_options *options, struct error *err)
{
    if (set_expressions(health, "healthy", "--health", &options->healthy, err) < 0 ||
        set_expressions(health, "failed", "--failed", &options->failed, err) < 0 ||
        set_duration(health, "timeout", "--health-timeout", options->health_timeout, err) < 0 ||
        set_duration(health, "settle", "--settle", options->settle, err) < 0 ||
        set_duration(health, "tolerance", "--tolerance", options->tolerance, err) < 0)
        return -1;
    return set_number(health, "maxUnhealthy", "--max-unhealthy", options->max_unhealthy, err);
}

static int set_window(json_t *spec, const char *text, struct error *err)
{
    bool open;
    if (!text)
        return 0;
    json_auto_t *window = window_parse(text, err);
    if (!window || window_is_open_at(window, clock_wall(), &open, err) < 0)
        return fail_in(err, "--window");
    return json_object_set(spec, "window", window);
}

static int set_unchanged(json_t *spec, const char *path, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    if (!path)
        return 0;
    json_auto_t *result = input_read_text(path, MAX_PREVIEW, &text, err) < 0
                              ? NULL
                              : yaml_read(buf_span(&text), input_name(path), err);
    if (!result)
        return fail_in(err, "--preview");
    if (!json_is_array(json_at(result, "resources")) || !json_is_array(json_at(result, "crds")))
        return fail(err, "--preview: %s is not a result of `baton preview -o json`",
                    input_name(path));
    if (json_at(result, "failure"))
        return fail(err, "--preview: that preview failed: %s", json_text_at(result, "failure"));
    json_t *unchanged = result_unchanged(result);
    json_object_set_new(spec, "unchanged", unchanged);
    if (json_array_size(unchanged) > ROLLOUT_MAX_UNCHANGED)
        return fail(err,
                    "--preview: a rollout holds at most %d unchanged resources, and the preview "
                    "has %zu",
                    ROLLOUT_MAX_UNCHANGED, json_array_size(unchanged));
    return 0;
}

static int check_names(const char *name, const struct draft_options *options, struct error *err)
{
    if (!is_dns_label(name))
        return fail(err, "\"%s\" is not a valid operator name; " DNS_LABEL_RULE, name);
    if (!options->to)
        return fail(err, "name the new version with --to ID");
    if (owner_id_check(options->to, "--to", err) < 0 ||
        (options->from && owner_id_check(options->from, "--from", err) < 0))
        return -1;
    if (same(options->from, options->to))
        return fail(err, "--from and --to are the same; give --to the id of the new version");
    return 0;
}

json_t *draft_settings(const struct draft_options *options, struct error *err)
{
    json_auto_t *spec = json_build("{s:s*}", "onFailure", options->on_failure);
    if (set_waves(spec, options, err) < 0 ||
        set_number(spec, "maxInFlight", "--max-in-flight", options->max_in_flight, err) < 0 ||
        set_health(json_ensure_object(spec, "health"), options, err) < 0 ||
        set_window(spec, options->window, err) < 0 || set_checks(spec, &options->checks, err) < 0)
        return NULL;
    return take(&spec);
}

json_t *draft_from_flags(const char *name, const struct draft_options *options, struct error *err)
{
    if (check_names(name, options, err) < 0)
        return NULL;
    AUTO_FREE char *api_version = kind_api_version(&kind_rollout);
    json_auto_t *draft =
        json_build("{s:s,s:s,s:{s:s},s:{s:{s:s},s:[],s:s*,s:s}}", "apiVersion", api_version, "kind",
                   kind_rollout.kind, "metadata", "name", name, "spec", "operator", "name", name,
                   "resources", "from", options->from, "to", options->to);
    json_t *spec = json_at(draft, "spec");
    VEC_FOREACH (const char *, resource, &options->resources)
        json_array_append_new(json_at(spec, "resources"), json_printable(resource));
    if (json_object_update_new(spec, draft_settings(options, err)) < 0 ||
        set_unchanged(spec, options->preview, err) < 0)
        return NULL;
    return take(&draft);
}

static const char *operator_of(const json_t *lease)
{
    return label_of(lease, OPERATOR_LABEL);
}

/* Finds the operator's namespace from its Leases. If the operator is installed in several
 * namespaces, the one in the current namespace is chosen. */
static int choose_namespace(struct operator_view *view, const json_t *leases, const char *here,
                            struct error *err)
{
    AUTO_STRINGS struct vec namespaces = { 0 }, others = { 0 };
    json_t *lease;
    size_t index;
    json_array_foreach (leases, index, lease) {
        bool its_own = same(operator_of(lease), view->name);
        strings_add(
            its_own ? &namespaces : &others,
            or_empty(its_own ? json_string_at(lease, "metadata.namespace") : operator_of(lease)));
    }
    AUTO_FREE char *names = strings_join(namespaces.count ? &namespaces : &others, ", ");
    if (!namespaces.count)
        return fail(err, "no sidecar of an operator \"%s\" has a Lease; %s%s", view->name,
                    others.count ? "there are: " : "add the sidecar with `baton inject`", names);
    if (namespaces.count > 1 && !strings_have(&namespaces, here))
        return fail(err, "the operator %s runs in several namespaces; choose one with -n: %s",
                    view->name, names);
    view->namespace = xstrdup(namespaces.count > 1 ? here : namespaces.items[0]);
    return 0;
}

static int read_operator(struct kube *kube, const char *namespace, struct operator_view *view,
                         struct error *err)
{
    struct watch_options list = { &kind_lease, namespace, .label_selector = OPERATOR_LABEL };
    json_auto_t *leases = object_list(kube, &list, err);
    if (!leases && err->status == 403 && !namespace) {
        list.namespace = kube_namespace(kube);
        leases = object_list(kube, &list, err);
    }
    if (!leases)
        return fail_in(err, "give -n, --from and --resource, as the Leases cannot be read");
    if (choose_namespace(view, leases, kube_namespace(kube), err) < 0)
        return list.namespace ? fail_in(err, "in the namespace %s", list.namespace) : -1;
    json_t *lease;
    size_t index;
    json_array_foreach (leases, index, lease) {
        AUTO_FREE char *text = json_text(lease);
        if (same(operator_of(lease), view->name) &&
            same(json_string_at(lease, "metadata.namespace"), view->namespace))
            operator_observe(view, span_of(text), false, clock_now(), clock_wall());
    }
    return operator_use_prefix(view, NULL, err);
}

int draft_complete(json_t *draft, const struct session *session, const char *namespace,
                   struct error *err)
{
    json_t *spec = json_at(draft, "spec"), *resources = json_at(spec, "resources"), *entry;
    AUTO(operator_view_free)
    struct operator_view view = { .name = xstrdup(json_string_at(spec, "operator.name")) };
    bool all_given = namespace && json_at(spec, "from") && json_array_size(resources);
    if (!all_given && read_operator(session->kube, namespace, &view, err) < 0)
        return -1;
    json_object_set_new(json_at(spec, "operator"), "namespace",
                        json_printable(all_given ? namespace : view.namespace));

    if (!json_at(spec, "from")) {
        const char *owner = view.default_ownership.owner;
        if (is_empty(owner))
            return fail(err, "%s has no default owner; name the old version with --from",
                        view.name);
        if (same(owner, json_string_at(spec, "to")))
            return fail(err,
                        "%s is the default owner already; if another version still has "
                        "resources, name it with --from",
                        owner);
        json_object_set_new(spec, "from", json_printable(owner));
    }

    AUTO_STRINGS struct vec names = { 0 };
    size_t index;
    json_array_foreach (resources, index, entry) {
        /* A kind that discovery does not know stays as it was typed. The dry run reports it as an
         * obstacle. */
        struct error unknown;
        const char *typed = json_string_value(entry);
        const struct kind *kind = discovery_resolve(session->discovery, typed, &unknown);
        AUTO_FREE char *name = kind ? kind_name(kind) : xstrdup(typed);
        strings_add(&names, name);
    }
    if (!names.count)
        operator_reported(&view, "resources", &names);
    if (!names.count)
        return fail(err, "the sidecars of %s report no kind; name one with --resource", view.name);
    json_array_clear(resources);
    VEC_FOREACH (const char *, name, &names)
        json_array_append_new(resources, json_printable(name));
    return 0;
}

static int check_object(const json_t *object, const json_t *earlier, struct buf *path,
                        struct error *err)
{
    if (json_array_size(earlier))
        return fail(err,
                    "the file must hold one OperatorRollout; put this one in a file of its own");
    return schema_check(part_rollout.name, object, path, err);
}

json_t *draft_from_file(const char *path, struct error *err)
{
    json_auto_t *objects = input_objects(path, &kind_rollout, check_object, err);
    return json_incref(json_array_get(objects, 0));
}
