/* Decides whether the release in a HostedCluster's spec may begin. It checks the release's
 * repository, version and volumes, and has the API server dry-run every component. */
#include "base/text.h"
#include "hosted/plan/history.h"
#include "hosted/plan/pass.h"
#include "hosted/release/placeholders.h"
#include "kube/client/client.h"
#include "oci/reference.h"

/* A Job's template is immutable, so the dry run creates each Job under this unused name. */
#define DRY_RUN_JOB_NAME "baton-trial"

bool image_is_allowed(const struct hosted_pass *pass, const char *image, struct refusal *refusal)
{
    struct reference reference;
    struct error err;
    if (reference_parse(image, &reference, &err) < 0) {
        note_first(refusal, "ReferenceInvalid", "spec.release.image: %s", err.message);
        return false;
    }
    VEC_FOREACH (const char *, allowed, pass->view->repositories)
        if (reference_within(&reference, allowed))
            return true;
    note_first(refusal, "RepositoryNotAllowed",
               "releases may not come from %s/%s; an administrator can allow that with the "
               "controller's --release-repository",
               reference.host, reference.repository);
    return false;
}

static bool server_accepts(struct hosted_pass *pass, const struct target_state *target)
{
    const struct component *component = target->component;
    if (component->kind == COMPONENT_CLAIM &&
        view_member(pass->view, component->kind, component->name))
        return true;
    AUTO_FREE char *key = format("admit %s", target->stamp.text), *path = NULL, *body = NULL;
    AUTO_FREE char *title = component_title(component->kind, component->name);
    target_request(pass, target,
                   component->kind == COMPONENT_JOB ? DRY_RUN_JOB_NAME : component->name, 0, &path,
                   &body);
    const struct dry_run_result *result = view_dry_run(
        pass->view, &(struct dry_run_request){ key, path, body, "PATCH", TYPE_APPLY_PATCH },
        pass->jobs);
    if (!result || result->outcome == DRY_RUN_PASSED)
        return result != NULL;
    note_first(&pass->refused,
               result->outcome == DRY_RUN_UNSAFE    ? "PodSecurityViolated"
               : result->outcome == DRY_RUN_REFUSED ? "ReleaseRejected"
                                                    : "CheckFailed",
               "%s: %s in %s: %s", pass->image, title, component->file, result->message);
    return false;
}

/* Checks that the wanted version may follow the current one. A HostedCluster without a history may
 * have adopted a plane that has data, and then the namespace's annotation gives the current
 * version. */
static int check_version(const struct hosted_pass *pass, struct error *err)
{
    const char *version = pass->view->wanted.release->version;
    const char *last = namespace_version(pass);
    if (history_newest(pass->status))
        return history_allows(pass->status, version, err);
    if (last)
        return version_may_follow(last, version, err);
    if (namespace_is_inherited(pass) && pass->view->members.count)
        return fail(err, "it is not known which version wrote the data in %s", pass->namespace);
    return 0;
}

/* A release that has its own range would leave the spec's unused, and nothing would show it. */
static bool heeds_range(struct hosted_pass *pass, const char *field, const char *usual)
{
    const char *range = json_string_at(json_at(pass->input->object, "spec.network"), field);
    if (!range || same(range, usual) || release_has_placeholder(pass->view->wanted.release, field))
        return true;
    note_first(&pass->refused, "NetworkIgnored",
               "%s would ignore spec.network.%s; write ${baton.%s} for that range in its manifests",
               pass->image, field, field);
    return false;
}

static bool passes_checks(struct hosted_pass *pass)
{
    const struct release_view *wanted = &pass->view->wanted;
    bool forced = same(annotation_of(pass->input->object, FORCE_ANNOTATION), pass->image);
    struct error err;
    if (!forced && check_version(pass, &err) < 0) {
        note_first(&pass->refused, "VersionRefused",
                   "%s; choose another release, or annotate " FORCE_ANNOTATION "=%s", err.message,
                   pass->image);
        return false;
    }
    if (!heeds_range(pass, "podCIDR", DEFAULT_POD_CIDR) ||
        !heeds_range(pass, "serviceCIDR", DEFAULT_SERVICE_CIDR))
        return false;
    if (pass->paused || pass->stopped.reason ||
        (!forced && entry_is_partial(history_newest(pass->status))) || !volumes_stay_in_use(pass) ||
        !ensure_namespace(pass))
        return false;
    bool accepted = volumes_may_grow(pass);
    VEC_FOREACH (const struct target_state *, target, wanted->targets)
        accepted &= server_accepts(pass, target);
    return accepted && snapshot_allows_release(pass);
}

bool release_may_begin(struct hosted_pass *pass)
{
    const struct release_view *wanted = &pass->view->wanted;
    if (same(json_string_at(history_newest(pass->status), "image"), pass->image) ||
        !image_is_allowed(pass, pass->image, &pass->refused))
        return false;
    pass->jobs->wanted = xstrdup(pass->image);
    pass->jobs->awaited |= !wanted->release && !wanted->refusal;
    if (wanted->refusal)
        pass->refused = *wanted->refusal;
    bool passed = wanted->release && passes_checks(pass);
    pass->jobs->wanted_refused = pass->refused.reason != NULL;
    return passed;
}
