/* `baton inject`, which adds the sidecar to an operator's manifest. */
#include <unistd.h>

#include "base/text.h"
#include "cli/common/flag_groups.h"
#include "cli/common/input.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"
#include "inject/inject.h"

#define MAX_MANIFEST (64 * MIB)
#define AT(field) offsetof(struct inject_options, field)

static const struct flag file_flags[] = {
    { "filename", 'f', FLAG_STRING, 0, "FILE",
      "The operator's manifest (default: standard input)" },
    { 0 },
};

static const struct flag inject_flags[] = {
    { "image", 0, FLAG_STRING, AT(image), "IMAGE",
      "Baton's container image, which the sidecar runs" },
    { "workload", 0, FLAG_STRING, AT(workload), "NAME",
      "The operator's Deployment or StatefulSet, if there are several" },
    { "container", 0, FLAG_STRING, AT(container), "NAME",
      "The operator's container, if there are several" },
    { "suffix", 0, FLAG_STRING, AT(suffix), "SUFFIX",
      "Make a second workload, NAME-SUFFIX, with its own copy of the configuration" },
    { "namespace", 'n', FLAG_STRING, AT(namespace), "NAME",
      "The workload's namespace, if the manifest names none" },
    /* The rows below hide the sidecar's flags of the same names. In a pod those flags have other
     * defaults, or inject sets them itself. */
    { "operator", 0, FLAG_STRING, AT(sidecar.operator_name), "NAME",
      "A name that all versions of the operator share (default: the workload's)" },
    { "owner-id", 0, FLAG_STRING, AT(sidecar.owner_id), "ID",
      "A name for this version (default: the tag of the operator's image)" },
    { "listen", 0, FLAG_STRING, AT(sidecar.listen), "127.0.0.1:PORT",
      "The loopback address on which to serve the operator (default " INJECT_LISTEN ")" },
    { "metrics-address", 0, FLAG_STRING, AT(sidecar.daemon.metrics_address), "HOST:PORT",
      "Serve /metrics and the startup probe on this address (default :" INJECT_METRICS_PORT ")" },
    { "write-kubeconfig", 0, FLAG_STRING, AT(sidecar.write_kubeconfig), "FILE", NULL },
    { "write-service-account", 0, FLAG_STRING, AT(sidecar.write_service_account), "DIR", NULL },
    { "write-profile", 0, FLAG_STRING, AT(sidecar.write_profile), "FILE", NULL },
    { "restart-command", 0, FLAG_STRING, AT(sidecar.restart_command), "COMMAND", NULL },
    { "config-copy", 0, FLAG_LIST, AT(sidecar.config_copies), "RESOURCE/NAME=COPY", NULL },
    { "profile", 0, FLAG_STRING, AT(sidecar.rules.profile), "NAME|FILE",
      "The operator's profile: a built-in name, a file, or none (default: the built-in profile for "
      "its image or kind)" },
    { 0 },
};

static const char *file;
static struct inject_options options = { .sidecar = SIDECAR_DEFAULTS };
static struct log_options logging;

static const struct flag_group groups[] = {
    { file_flags, (void *)&file },
    { inject_flags, &options },
    { sidecar_flags, &options.sidecar },
    { log_flags, &logging },
    { 0 },
};

static int run(const struct arguments *arguments UNUSED, struct error *err)
{
    const char *path = file ? file : "-";
    if (inject_check(&options, err) < 0)
        return MISUSE;
    if (!file && isatty(STDIN_FILENO))
        return misuse(err, "name the operator's manifest with -f FILE, or pipe it in");
    AUTO_BUF struct buf manifest = { 0 }, out = { 0 };
    if (input_read_text(path, MAX_MANIFEST, &manifest, err) < 0)
        return -1;

    AUTO_STRINGS struct vec passed = { 0 }, warnings = { 0 };
    flags_to_arguments(groups, &groups[2], &(struct sidecar_options)SIDECAR_DEFAULTS, &passed);
    flags_to_arguments(groups, &groups[3], &(struct log_options){ 0 }, &passed);
    options.arguments = passed;
    if (inject(&options, buf_span(&manifest), input_name(path), &out, &warnings, err) < 0)
        return -1;
    VEC_FOREACH (const char *, warning, &warnings)
        tell("warning", "%s", warning);
    print_buf(&out);
    return 0;
}

const struct command command_inject = {
    .name = "inject",
    .summary = "Add the sidecar and its RBAC permissions to an operator's manifest",
    .details = "The command prints the changed manifest, and needs no cluster. If the manifest "
               "already has the\n"
               "sidecar, the sidecar's flags are replaced with the ones given.",
    .example = "# Put the running operator behind the sidecar\n"
               "baton inject -f operator.yaml --image IMAGE --resource postgresqls.acid.zalan.do "
               "\\\n    | kubectl apply -f -\n"
               "# Start the next version beside it\n"
               "baton inject -f next.yaml --image IMAGE --resource postgresqls.acid.zalan.do "
               "--suffix green \\\n    | kubectl apply -f -",
    .groups = groups,
    .run = run,
};
