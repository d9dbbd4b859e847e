/* The providers exec and sentinel. The provider exec runs a shell command for each job. The
 * provider sentinel checks whether a file exists, has nothing to prepare or apply, and reboots as
 * exec does. */
#include <assert.h>
#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/process.h"
#include "base/text.h"
#include "node/provider/driver.h"

#define EXIT_UPDATE_DUE 100

struct shell {
    struct provider *provider;
    struct process *process;
    enum host_job job;
    bool verifying;   /* the check has gone on to --verify-command */
    const char *flag; /* the flag that gave the running command, for messages */
};

static void run_command(struct shell *shell, const char *flag, const char *command);

/* A host with no update due counts as up to date only once it is verified. That makes every way
 * back into service wait for the command, including a repair by hand. */
static void end_check(struct shell *shell)
{
    struct provider *provider = shell->provider;
    shell->verifying = !provider->result.due;
    run_command(shell, "--verify-command",
                shell->verifying ? provider->options->verify_command : NULL);
}

static void on_command_ended(const struct process_result *result, void *arg)
{
    struct shell *shell = arg;
    bool checked = shell->job == HOST_CHECK && !shell->verifying;
    shell->process = NULL;
    shell->provider->result.due = checked && result->status == EXIT_UPDATE_DUE;
    if (result->failure && !shell->provider->result.due)
        provider_fail(shell->provider, "%s %s%s; its output is in the agent's log", shell->flag,
                      result->failure, checked ? ", instead of 0 or 100" : "");
    else if (checked)
        end_check(shell);
    else
        provider_succeed(shell->provider);
}

static void run_command(struct shell *shell, const char *flag, const char *command)
{
    struct provider *provider = shell->provider;
    assert(!shell->process);
    if (!command) {
        provider_succeed(provider);
        return;
    }
    AUTO_STRINGS struct vec words = { 0 };
    vec_push(&words, xstrdup("/bin/sh"));
    vec_push(&words, xstrdup("-c"));
    vec_push(&words, xstrdup(command));
    AUTO_STRINGS struct vec environment = { 0 };
    vec_push(&environment, format("BATON_TARGET_VERSION=%s", provider->target_version));
    struct process_options options = { .arguments = &words,
                                       .environment = &environment,
                                       .own_group = true,
                                       .timeout_ms = provider->options->command_timeout };
    struct error err;
    shell->flag = flag;
    shell->process = process_start(provider->loop, &options, on_command_ended, shell, &err);
    if (!shell->process)
        provider_fail(provider, "%s: %s", flag, err.message);
}

static void check_sentinel(struct shell *shell)
{
    struct provider *provider = shell->provider;
    const char *path = provider->options->sentinel_file;
    path = path ? path : DEFAULT_SENTINEL_FILE;
    AUTO_FREE char *copy = xstrdup(path);
    const char *folder = dirname(copy);
    struct stat info;
    provider->result.due = lstat(path, &info) == 0;
    if (!provider->result.due && errno != ENOENT)
        provider_fail(provider, "cannot look for the sentinel file %s: %s", path, strerror(errno));
    else if (stat(folder, &info) < 0)
        provider_fail(provider, "the folder %s is missing; mount it, or correct --sentinel-file",
                      folder);
    else
        end_check(shell);
}

static void signal_init(struct provider *provider)
{
    if (kill(1, (int)provider->options->reboot_signal) < 0)
        provider_fail(provider,
                      "cannot signal PID 1: %s; the pod needs hostPID, CAP_KILL and an AppArmor "
                      "profile that allows it",
                      strerror(errno));
    else
        provider_succeed(provider);
}

static void shell_start(void *state, enum host_job job)
{
    struct shell *shell = state;
    const struct provider_options *options = shell->provider->options;
    shell->job = job;
    shell->verifying = false;
    if (job == HOST_CHECK)
        run_command(shell, "--check-command", options->check_command);
    else if (job == HOST_PREPARE)
        run_command(shell, "--prepare-command", options->prepare_command);
    else if (job == HOST_APPLY)
        run_command(shell, "--apply-command", options->apply_command);
    else if (options->reboot_signal)
        signal_init(shell->provider);
    else
        run_command(shell, "--reboot-command", options->reboot_command);
}

static void sentinel_start(void *state, enum host_job job)
{
    struct shell *shell = state;
    shell->job = job;
    if (job == HOST_CHECK)
        check_sentinel(shell);
    else
        shell_start(state, job);
}

static void shell_interrupt(void *state)
{
    const struct shell *shell = state;
    if (shell->process)
        process_signal(shell->process, SIGTERM);
}

static void *shell_open(struct provider *provider)
{
    struct shell *shell = NEW(struct shell);
    shell->provider = provider;
    return shell;
}

static void shell_close(void *state)
{
    struct shell *shell = state;
    process_cancel(shell->process);
    free(shell);
}

static int check_reboot_options(const struct provider_options *options, struct error *err)
{
    if (!options->reboot_command == !options->reboot_signal)
        return fail(err, "say how to reboot, with either --reboot-command or --reboot-signal");
    if (options->reboot_signal < 0 || options->reboot_signal >= NSIG)
        return fail(err, "--reboot-signal: give a number from 1 to %d; systemd reboots on 39",
                    NSIG - 1);
    return 0;
}

static int exec_check_options(const struct provider_options *options, struct error *err)
{
    if (!options->check_command)
        return fail(err, "the provider exec needs --check-command, which exits with 0 if the host "
                         "is current and with 100 if an update is due");
    return check_reboot_options(options, err);
}

static int sentinel_check_options(const struct provider_options *options, struct error *err)
{
    if (provider_check_path("sentinel-file", options->sentinel_file, err) < 0)
        return -1;
    return check_reboot_options(options, err);
}

const struct provider_driver driver_exec = {
    .flags = (const char *const[]){ "check-command", "prepare-command", "apply-command",
                                    "reboot-command", "reboot-signal", "verify-command", NULL },
    .takes_target = true,
    .check_options = exec_check_options,
    .open = shell_open,
    .start = shell_start,
    .interrupt = shell_interrupt,
    .close = shell_close,
};

const struct provider_driver driver_sentinel = {
    .flags = (const char *const[]){ "sentinel-file", "reboot-command", "reboot-signal",
                                    "verify-command", NULL },
    .check_options = sentinel_check_options,
    .open = shell_open,
    .start = sentinel_start,
    .interrupt = shell_interrupt,
    .close = shell_close,
};
