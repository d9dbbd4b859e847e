#include "base/text.h"
#include "hosted/history.h"
#include "hosted/reference.h"
#include "hosted/survey.h"
#include "kube/client.h"

/* A Job's template cannot change, so a Job is tried as a new one. */
#define TRIAL_JOB "baton-trial"

bool image_is_allowed(const struct survey *survey, const char *image, struct refusal *refusal)
{
    struct reference reference;
    struct error err;
    if (reference_parse(image, &reference, &err) < 0) {
        survey_note(refusal, "ReferenceInvalid", "spec.release.image: %s", err.message);
        return false;
    }
    VEC_FOREACH (const char *, allowed, survey->view->repositories)
        if (reference_within(&reference, allowed))
            return true;
    survey_note(refusal, "RepositoryNotAllowed",
                "releases may not come from %s/%s; an administrator can allow that with the "
                "controller's --release-repository",
                reference.host, reference.repository);
    return false;
}

static bool server_accepts(struct survey *survey, const struct target_state *target)
{
    const struct component *component = target->component;
    if (component->kind == COMPONENT_CLAIM &&
        view_member(survey->view, component->kind, component->name))
        return true;
    AUTO_FREE char *key = format("admit %s", target->stamp.text), *path = NULL, *body = NULL;
    AUTO_FREE char *title = component_title(component->kind, component->name);
    target_request(survey, target, component->kind == COMPONENT_JOB ? TRIAL_JOB : component->name,
                   0, &path, &body);
    const struct verdict *verdict = view_trial(
        survey->view, &(struct trial){ key, path, body, "PATCH", TYPE_APPLY_PATCH }, survey->jobs);
    if (!verdict || verdict->outcome == TRIAL_PASSED)
        return verdict != NULL;
    survey_note(&survey->refused,
                verdict->outcome == TRIAL_UNSAFE    ? "PodSecurityViolated"
                : verdict->outcome == TRIAL_REFUSED ? "ReleaseRejected"
                                                    : "CheckFailed",
                "%s: %s in %s: %s", survey->image, title, component->file, verdict->message);
    return false;
}

static bool passes_checks(struct survey *survey)
{
    const struct pulled *wanted = &survey->view->wanted;
    const json_t *annotations = json_at(survey->pass->object, "metadata.annotations");
    bool forced =
        same(json_string_value(json_object_get(annotations, FORCE_ANNOTATION)), survey->image);
    struct error err;
    if (!forced && history_allows(survey->status, wanted->release->version, &err) < 0) {
        survey_note(&survey->refused, "VersionRefused",
                    "%s; choose another release, or annotate " FORCE_ANNOTATION "=%s", err.message,
                    survey->image);
        return false;
    }
    if (survey->paused || (!forced && entry_is_partial(history_newest(survey->status))) ||
        !ground_namespace(survey))
        return false;
    bool accepted = true;
    VEC_FOREACH (const struct target_state *, target, wanted->targets)
        accepted &= server_accepts(survey, target);
    return accepted;
}

bool release_may_begin(struct survey *survey)
{
    const struct pulled *wanted = &survey->view->wanted;
    if (same(json_string_at(history_newest(survey->status), "image"), survey->image) ||
        !image_is_allowed(survey, survey->image, &survey->refused))
        return false;
    survey->jobs->wanted = xstrdup(survey->image);
    survey->jobs->awaited |= !wanted->release && !wanted->refusal;
    if (wanted->refusal)
        survey->refused = *wanted->refusal;
    bool passed = wanted->release && passes_checks(survey);
    survey->jobs->wanted_refused = survey->refused.reason != NULL;
    return passed;
}
