#include "hosted/plan/pass.h"

#include "base/text.h"
#include "hosted/plan/history.h"

void note_first(struct refusal *slot, const char *reason, const char *template, ...)
{
    if (slot->reason)
        return;
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *message = vformat(template, arguments);
    va_end(arguments);
    refusal_set(slot, reason, "%s", message);
}

void note_step_failure(struct hosted_pass *pass, const struct step *step)
{
    const struct failure *failure = pass_failure(pass->input, step->name);
    if (failure)
        note_first(&pass->problem, "WriteFailed", "cannot %s: %s", step->name, failure->message);
}

char *component_title(enum component_kind kind, const char *name)
{
    return format("%s/%s", component_kinds[kind]->kind, name);
}

bool awaits_running_release(const struct hosted_pass *pass)
{
    const struct release_view *running = &pass->view->running;
    return pass->jobs->running && !running->release && !running->refusal;
}

const char *namespace_version(const struct hosted_pass *pass)
{
    return annotation_of(pass->view->namespace, VERSION_ANNOTATION);
}

bool data_is_partly_restored(const struct hosted_pass *pass)
{
    const char *request = annotation_of(pass->view->namespace, RESTORING_ANNOTATION);
    return request &&
           !same(request, json_string_at(history_newest(pass->status), "restoreRequestedAt"));
}
