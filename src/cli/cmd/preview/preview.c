/* `baton preview`. */
#include "preview/preview.h"

#include "base/text.h"
#include "baton/ownership.h"
#include "cli/cmd/preview/report.h"
#include "cli/common/flag_groups.h"
#include "cli/common/input.h"
#include "cli/common/session.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"
#include "cli/ui/progress.h"
#include "yaml/yaml.h"

#define MAX_MANIFEST (64 * MIB)
#define AT(field) offsetof(struct preview_flags, field)

static struct preview_flags {
    struct preview_options preview;
    struct kube_options kube;
    const char *file, *output;
    struct vec fail_on;
    bool diff;
} options = {
    .preview = { .quiet_period = 10 * SECOND, .start_timeout = 2 * MINUTE, .timeout = 15 * MINUTE }
};

static const struct flag flags[] = {
    { "filename", 'f', FLAG_STRING, AT(file), "FILE", "The new version's manifest" },
    { "image", 0, FLAG_STRING, AT(preview.image), "IMAGE",
      "Baton's container image, for the preview's pods" },
    { "workload", 0, FLAG_STRING, AT(preview.workload), "NAME",
      "The operator's Deployment or StatefulSet, if there are several" },
    { "container", 0, FLAG_STRING, AT(preview.container), "NAME",
      "The operator's container, if there are several" },
    { "crds-only", 0, FLAG_BOOL, AT(preview.crds_only), NULL,
      "Only compare the CRDs, and do not run the operator" },
    { "diff", 0, FLAG_BOOL, AT(diff), NULL,
      "Show the changed fields of one resource of each group" },
    { "fail-on", 0, FLAG_COMMA_LIST, AT(fail_on), "VERDICT",
      "Exit 1 if a resource has this verdict: Changes, Restarts, Deletes, Rejected or Unknown" },
    { "quiet-period", 0, FLAG_DURATION, AT(preview.quiet_period), "DURATION",
      "The operator has finished once it has done nothing new for this long" },
    { "start-timeout", 0, FLAG_DURATION, AT(preview.start_timeout), "DURATION",
      "The time limit for each pod to start, and for the operator to list its resources" },
    { "timeout", 0, FLAG_DURATION, AT(preview.timeout), "DURATION",
      "The time limit for the operator to finish" },
    { "key-prefix", 0, FLAG_STRING, AT(preview.key_prefix), "PREFIX",
      "The prefix of the ownership keys (default " BATON_KEY_PREFIX ")" },
    { 0 },
};

static int check_flags(const struct arguments *arguments, struct error *err)
{
    const struct preview_options *preview = &options.preview;
    if (arguments->words.count)
        return misuse(err, "put \"--\" before the program and its arguments");
    if (!options.file && (!arguments->rest.count || preview->crds_only))
        return misuse(err, "give the new version's manifest with -f FILE, or its program after --");
    if (preview->crds_only && arguments->rest.count)
        return misuse(err, "--crds-only runs no program; leave out one of the two");
    if (!arguments->rest.count && !preview->crds_only && is_empty(preview->image))
        return misuse(err, "--image is required: Baton's image, which isolates the operator's pod. "
                           "--crds-only and a local program need none");
    if (arguments->rest.count && !preview->rules.resources.count && !preview->rules.profile)
        return misuse(err, "--resource is required: the kind that the operator reconciles; or name "
                           "its profile with --profile");
    if (!preview->quiet_period || !preview->start_timeout ||
        preview->timeout <= preview->quiet_period)
        return misuse(err, "--quiet-period and --start-timeout must be more than 0, and --timeout "
                           "more than --quiet-period");
    VEC_FOREACH (const char *, name, &options.fail_on)
        if (preview_verdict_named(name) == VERDICT_COUNT)
            return misuse(err,
                          "--fail-on: \"%s\" is not Changes, Restarts, Deletes, Rejected or "
                          "Unknown",
                          name);
    return profile_flags_check(&preview->rules, err) < 0 ? MISUSE : 0;
}

static int read_manifest(json_t *objects, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
    const char *name = input_name(options.file);
    if (input_read_text(options.file, MAX_MANIFEST, &text, err) < 0 ||
        yaml_read_all(buf_span(&text), name, &stream, err) < 0)
        return -1;
    VEC_FOREACH (struct yaml_document *, document, &stream.documents)
        if (yaml_flatten(document->value, objects, err) < 0)
            return fail_in(err, "%s:%zu", name, document->line);
    return json_array_size(objects) ? 0 : fail(err, "%s has no object", name);
}

static void show_progress(const char *step, const json_t *state, void *arg)
{
    struct progress *progress = arg;
    AUTO_BUF struct buf line = { 0 };
    size_t count = (size_t)json_integer_at(state, "resources");
    buf_add_text(&line, step);
    if (count)
        buf_printf(&line, ": %zu resource%s read, %lld written to", count, plural(count),
                   (long long)json_integer_at(state, "written"));
    if (count && progress->terminal)
        buf_printf(&line, ", quiet for %s", format_age(json_integer_at(state, "idle")).text);
    buf_add_char(&line, '\n');
    progress_show_text(progress, buf_text(&line), false);
}

/* With --crds-only, a resource that the new CRDs affect counts as Unknown, as in a whole preview.
 */
static size_t count_verdict(const json_t *result, enum preview_verdict verdict)
{
    size_t index, count = 0;
    json_t *item;
    json_array_foreach (json_object_get(result, "resources"), index, item)
        count += preview_verdict_named(json_string_at(item, "verdict")) == verdict;
    json_array_foreach (json_object_get(result, "otherChanges"), index, item)
        count += preview_verdict_named(json_string_at(item, "verdict")) == verdict;
    json_array_foreach (json_object_get(result, "crds"), index, item)
        if (verdict == VERDICT_REJECTED)
            count += same(json_string_at(item, "type"), "Refused");
        else if (verdict == VERDICT_UNKNOWN && options.preview.crds_only)
            count +=
                json_array_size(json_object_get(item, "resources")) || json_at(item, "unchecked");
    return count;
}

static int report(const json_t *result, struct error *err)
{
    size_t index;
    json_t *line;
    if (options.output)
        print_document(result, options.output);
    else if (!json_object_get(result, "failure"))
        report_print(result, options.diff, output_has_colour());
    json_array_foreach (json_object_get(result, "notes"), index, line)
        tell("note", "%s", json_string_value(line));
    json_array_foreach (json_object_get(result, "output"), index, line)
        tell("operator", "%s", json_string_value(line));
    if (json_object_get(result, "failure"))
        return fail(err, "%s", json_text_at(result, "failure"));
    VEC_FOREACH (const char *, name, &options.fail_on)
        if (count_verdict(result, preview_verdict_named(name)))
            return fail(err, "the preview has the verdict %s, which --fail-on names",
                        preview_verdict_names[preview_verdict_named(name)]);
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    json_auto_t *manifest = json_array();
    if (check_flags(arguments, err) < 0)
        return MISUSE;
    if ((options.file && read_manifest(manifest, err) < 0) ||
        session_open(&session, &options.kube, err) < 0)
        return -1;
    AUTO(progress_free) struct progress progress;
    progress_init_on_stderr(&progress);
    struct preview_options preview = options.preview;
    preview.manifest = manifest;
    preview.command = &arguments->rest;
    preview.progress = show_progress;
    preview.arg = &progress;
    json_auto_t *result = preview_run(session.kube, session.discovery, &preview, err);
    progress_erase(&progress);
    return result ? report(result, err) : -1;
}

const struct command command_preview = {
    .name = "preview",
    .summary = "Show what a new version of an operator would do to each resource",
    .usage = "(-f FILE --image IMAGE | --resource RESOURCE -- PROGRAM [ARGUMENT...])",
    .details = "The new version runs isolated, and each of its writes is a dry run. The running "
               "version needs\nno sidecar, and is not disturbed. A local program gets KUBECONFIG.",
    .example =
        "baton preview -f next.yaml --image IMAGE --diff\n"
        "baton preview -f next.yaml --crds-only\n"
        "baton preview --resource widgets.example.com --fail-on Restarts,Deletes -- ./operator",
    .groups = (const struct flag_group[]){ { flags, &options },
                                           { profile_flags, &options.preview.rules },
                                           { output_flags, &options.output },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .takes_rest = true,
    .run = run,
};
