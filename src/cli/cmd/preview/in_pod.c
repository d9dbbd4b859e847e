/* The commands that `baton preview` runs in its pods. */
#include "cli/framework/command.h"
#include "preview/preview.h"

#define AT(field) offsetof(struct in_pod_flags, field)

static struct in_pod_flags {
    const char *settings, *kubeconfig, *address;
    bool check;
} options;

static const struct flag proxy_flags[] = {
    { "settings", 0, FLAG_STRING, AT(settings), "FILE", "The settings that `baton preview` wrote" },
    { "pod-ip", 0, FLAG_STRING, AT(address), "ADDRESS", "This pod's address" },
    { 0 },
};

static const struct flag guard_flags[] = {
    { "kubeconfig", 0, FLAG_STRING, AT(kubeconfig), "FILE", "The kubeconfig for the proxy" },
    { "proxy-ip", 0, FLAG_STRING, AT(address), "ADDRESS", "The address of the proxy's pod" },
    { "check", 0, FLAG_BOOL, AT(check), NULL, "Check that this pod is isolated, and exit" },
    { 0 },
};

static int run_proxy(const struct arguments *arguments UNUSED, struct error *err)
{
    if (!options.settings || !options.address)
        return misuse(err, "--settings and --pod-ip are required");
    return preview_proxy_run(options.settings, options.address, err);
}

static int run_guard(const struct arguments *arguments UNUSED, struct error *err)
{
    if (!options.kubeconfig || !options.address)
        return misuse(err, "--kubeconfig and --proxy-ip are required");
    return preview_guard_run(options.kubeconfig, options.address, options.check, err);
}

const struct command command_preview_proxy = {
    .name = "preview-proxy",
    .summary = "Serve a previewed operator (`baton preview` runs this in a pod)",
    .example = "baton preview-proxy --settings settings.json --pod-ip 10.244.0.7",
    .groups = (const struct flag_group[]){ { proxy_flags, &options }, { 0 } },
    .run = run_proxy,
};

const struct command command_preview_guard = {
    .name = "preview-guard",
    .summary = "Check and watch a previewed operator's pod (`baton preview` runs this there)",
    .example = "baton preview-guard --kubeconfig kubeconfig --proxy-ip 10.244.0.7 --check",
    .groups = (const struct flag_group[]){ { guard_flags, &options }, { 0 } },
    .run = run_guard,
};
