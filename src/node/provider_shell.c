/* The providers exec and sentinel. The second is the first with a file in place of a check
 * command, and nothing to prepare or apply. */
#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/process.h"
#include "base/text.h"
#include "node/provider_driver.h"

#define EXIT_UPDATE_DUE 100

struct shell {
    struct provider *provider;
    struct process *process;
    enum host_job job;
    const char *flag; /* of the running command */
};

static void on_command_ended(const struct process_result *result, void *arg)
{
    struct shell *shell = arg;
    shell->process = NULL;
    shell->provider->result.due = shell->job == HOST_CHECK && result->status == EXIT_UPDATE_DUE;
    if (!result->failure || shell->provider->result.due)
        provider_succeed(shell->provider);
    else
        provider_fail(shell->provider, "%s %s%s; its output is in the agent's log", shell->flag,
                      result->failure, shell->job == HOST_CHECK ? ", instead of 0 or 100" : "");
}

static void run_command(struct shell *shell, const char *flag, const char *command)
{
    struct provider *provider = shell->provider;
    if (!command) {
        provider_succeed(provider);
        return;
    }
    AUTO_STRINGS struct vec words = { 0 };
    vec_push(&words, xstrdup("/bin/sh"));
    vec_push(&words, xstrdup("-c"));
    vec_push(&words, xstrdup(command));
    struct process_options options = { .arguments = &words,
                                       .own_group = true,
                                       .timeout_ms = provider->options->command_timeout };
    struct error err;
    shell->flag = flag;
    shell->process = process_start(provider->loop, &options, on_command_ended, shell, &err);
    if (!shell->process)
        provider_fail(provider, "%s: %s", flag, err.message);
}

static void look_for_sentinel(struct provider *provider)
{
    const char *path = provider->options->sentinel_file;
    path = path ? path : DEFAULT_SENTINEL_FILE;
    AUTO_FREE char *copy = xstrdup(path);
    const char *folder = dirname(copy);
    struct stat info;
    provider->result.due = lstat(path, &info) == 0;
    if (!provider->result.due && errno != ENOENT)
        provider_fail(provider, "cannot look for %s: %s", path, strerror(errno));
    else if (stat(folder, &info) < 0)
        provider_fail(provider, "the folder %s is missing; mount it, or correct --sentinel-file",
                      folder);
    else
        provider_succeed(provider);
}

static void signal_init(struct provider *provider)
{
    if (kill(1, (int)provider->options->reboot_signal) < 0)
        provider_fail(provider, "cannot signal PID 1: %s; the pod needs hostPID and CAP_KILL",
                      strerror(errno));
    else
        provider_succeed(provider);
}

static void shell_start(void *state, enum host_job job)
{
    struct shell *shell = state;
    const struct agent_options *options = shell->provider->options;
    shell->job = job;
    if (job == HOST_CHECK && same(options->provider, "sentinel"))
        look_for_sentinel(shell->provider);
    else if (job == HOST_CHECK)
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

const struct provider_driver driver_shell = { shell_open, shell_start, shell_interrupt,
                                              shell_close };
