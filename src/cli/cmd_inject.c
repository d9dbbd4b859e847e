#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/groups.h"
#include "cli/output.h"
#include "sidecar/sidecar.h"

#define MAX_MANIFEST (64 * MIB)
#define AT(field) offsetof(struct inject_options, field)

static const struct flag file_flags[] = {
    { "filename", 'f', FLAG_STRING, 0, "FILE",
      "The operator's manifest (default: standard input)" },
    { 0 },
};

static const struct flag inject_flags[] = {
    { "image", 0, FLAG_STRING, AT(image), "IMAGE", "Baton's image" },
    { "workload", 0, FLAG_STRING, AT(workload), "NAME",
      "The operator's Deployment or StatefulSet, if there are several" },
    { "container", 0, FLAG_STRING, AT(container), "NAME",
      "The operator's container, if there are several" },
    { "suffix", 0, FLAG_STRING, AT(suffix), "SUFFIX",
      "Make a second workload, NAME-SUFFIX, to run beside the first" },
    { "namespace", 'n', FLAG_STRING, AT(namespace), "NAME",
      "The workload's namespace, if the manifest names none" },
    /* These hide the sidecar's, as in a pod they have other defaults or are not a choice. */
    { "operator", 0, FLAG_STRING, AT(sidecar.operator), "NAME",
      "A name that all versions of the operator share (default: the workload's)" },
    { "owner-id", 0, FLAG_STRING, AT(sidecar.owner_id), "ID",
      "A name for this version (default: the tag of the operator's image)" },
    { "listen", 0, FLAG_STRING, AT(sidecar.listen), "127.0.0.1:PORT",
      "Serve the operator on this port (default " INJECT_LISTEN ")" },
    { "metrics-address", 0, FLAG_STRING, AT(sidecar.daemon.metrics_address), "HOST:PORT",
      "Serve /metrics and the start-up probe here (default :" INJECT_METRICS_PORT ")" },
    { "write-kubeconfig", 0, FLAG_STRING, AT(sidecar.write_kubeconfig), "FILE", NULL },
    { "write-service-account", 0, FLAG_STRING, AT(sidecar.write_service_account), "DIR", NULL },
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
    bool piped = !file || same(file, "-");
    const char *name = piped ? "standard input" : file;
    if (inject_check(&options, err) < 0)
        return MISUSE;
    if (!file && isatty(STDIN_FILENO))
        return misuse(err, "name the operator's manifest with -f FILE, or pipe it in");
    AUTO_BUF struct buf manifest = { 0 }, out = { 0 };
    if ((piped ? file_read_fd(STDIN_FILENO, name, MAX_MANIFEST, &manifest, err)
               : file_read(file, MAX_MANIFEST, &manifest, err)) < 0)
        return -1;

    AUTO_STRINGS struct vec passed = { 0 }, warnings = { 0 };
    flags_spell(groups, &groups[2], &(struct sidecar_options)SIDECAR_DEFAULTS, &passed);
    flags_spell(groups, &groups[3], &(struct log_options){ 0 }, &passed);
    options.arguments = passed;
    if (inject(&options, buf_span(&manifest), name, &out, &warnings, err) < 0)
        return -1;
    VEC_FOREACH (const char *, warning, &warnings)
        tell("warning", "%s", warning);
    print_buf(&out);
    return 0;
}

const struct command command_inject = {
    .name = "inject",
    .summary = "Add the sidecar and its rights to an operator's manifest",
    .details = "It prints the manifest and needs no cluster. On its own output, it replaces the "
               "sidecar's flags\nwith those given.",
    .example = "# Put the running operator behind the sidecar\n"
               "baton inject -f operator.yaml --image IMAGE --resource postgresqls.acid.zalan.do "
               "\\\n    | kubectl apply -f -\n"
               "# Start the next version beside it\n"
               "baton inject -f next.yaml --image IMAGE --resource postgresqls.acid.zalan.do "
               "--suffix green \\\n    | kubectl apply -f -",
    .groups = groups,
    .run = run,
};
