#include "managed/controller/previews.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "managed/model/version.h"

#define MAX_RESULT (256 * MIB)

static void close_files(struct preview_job *job)
{
    if (job->manifest > 0)
        close(job->manifest);
    if (job->profile > 0)
        close(job->profile);
    job->manifest = job->profile = 0;
}

void preview_job_stop(struct preview_job *job)
{
    process_cancel(job->process);
    close_files(job);
    json_decref(job->result);
    free(job->id);
    *job = (struct preview_job){ 0 };
}

static void fail_job(struct preview_job *job, const char *why)
{
    job->result = json_build("{s:o}", "failure", json_printable(why));
}

static void on_done(const struct process_result *result, void *arg)
{
    struct preview_job *job = arg;
    job->process = NULL;
    close_files(job);
    if (!(job->result = json_parse(result->output)))
        fail_job(job, "the preview could not run; the controller's log says why");
    task_wake(job->task);
}

/* Returns a descriptor of a file in memory, or -1. The controller's own files are read-only. */
static int memory_file(const json_t *content)
{
    AUTO_FREE char *text = json_text(content);
    int fd = memfd_create("preview", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, text, strlen(text)) != (ssize_t)strlen(text)) {
        close(fd);
        return -1;
    }
    return fd;
}

static void add_flag(struct vec *words, const char *flag, const char *value)
{
    if (value)
        vec_push(words, format("--%s=%s", flag, value));
}

void preview_job_ensure(struct preview_job *job, struct task *task, const struct managed_spec *spec,
                        const json_t *record)
{
    if (same(job->id, json_text_at(record, "id")))
        return;
    preview_job_stop(job);
    job->task = task;
    job->id = xstrdup(json_text_at(record, "id"));
    json_auto_t *list = json_build("{s:s,s:s,s:o}", "apiVersion", "v1", "kind", "List", "items",
                                   version_manifest(spec, record));
    const struct part_settings *settings = task_settings(task);
    struct error err;
    if (record_check(spec, task_discovery(task), record, &err) < 0) {
        fail_job(job, err.message);
        task_wake(task);
        return;
    }
    if ((job->manifest = memory_file(list)) < 0 ||
        (job->profile = memory_file(spec->profile.document)) < 0) {
        fail_job(job, strerror(errno));
        task_wake(task);
        return;
    }
    AUTO_STRINGS struct vec words = { 0 };
    vec_push(&words, format("/proc/%d/exe", (int)getpid()));
    vec_push(&words, xstrdup("preview"));
    vec_push(&words, format("--filename=/proc/%d/fd/%d", (int)getpid(), job->manifest));
    vec_push(&words, format("--profile=/proc/%d/fd/%d", (int)getpid(), job->profile));
    add_flag(&words, "output", "json");
    add_flag(&words, "image", settings->image);
    add_flag(&words, "container", spec->container);
    add_flag(&words, "key-prefix", spec->keys.prefix);
    add_flag(&words, "namespace", spec->namespace);
    add_flag(&words, "kubeconfig", settings->kube->kubeconfig);
    add_flag(&words, "context", settings->kube->context);
    struct process_options options = { .arguments = &words, .output_limit = MAX_RESULT };
    if (!(job->process = process_start(kube_loop(task_kube(task)), &options, on_done, job, &err))) {
        fail_job(job, err.message);
        task_wake(task);
    }
}
