#include "hosted/survey.h"

void survey_note(struct refusal *slot, const char *reason, const char *template, ...)
{
    if (slot->reason)
        return;
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *message = vformat(template, arguments);
    va_end(arguments);
    refusal_set(slot, reason, "%s", message);
}

void survey_step(struct survey *survey, const struct step *step)
{
    const struct failure *failure = pass_failure(survey->pass, step->name);
    if (failure)
        survey_note(&survey->trouble, "WriteFailed", "cannot %s: %s", step->name, failure->message);
}

char *component_title(enum component_kind kind, const char *name)
{
    return format("%s/%s", component_kinds[kind]->kind, name);
}
