/* Protects a plane's data. A release that would abandon a volume is refused, and a plane whose
 * volume was deleted or replaced is stopped. This file also expands volumes when a release asks for
 * more space. */
#include "base/text.h"
#include "hosted/plan/pass.h"
#include "hosted/release/claims.h"
#include "kube/client/client.h"
#include "kube/object/quantity.h"

bool volumes_are_intact(struct hosted_pass *pass)
{
    const struct release *release = pass->view->running.release;
    AUTO_STRINGS struct vec used = { 0 }, lost = { 0 };
    if (release)
        claims_in_use(release, &used);
    json_auto_t *kept = json_object();
    uint64_t hash = 0;
    const char *name;
    json_t *uid;
    json_object_foreach (json_at(pass->status, "volumes"), name, uid) {
        const struct plane_member *claim = view_member(pass->view, COMPONENT_CLAIM, name);
        bool intact = claim && !claim->terminating && same(claim->uid, json_string_value(uid));
        if (intact && (!release || claim_is_mounted(release, name))) {
            json_object_set(kept, name, uid);
        } else if (!intact && (!release || strings_have(&used, name))) {
            strings_add(&lost, name);
            hash ^= hash_text(or_empty(json_string_value(uid)));
        }
    }
    AUTO_FREE char *loss = format("volumes-%.8s", stamp_of(hash).text);
    if (lost.count && !loss_is_accepted(pass->input->object, loss)) {
        strings_sort(&lost);
        AUTO_FREE char *names = strings_join(&lost, ", ");
        note_first(
            &pass->stopped, "VolumeLost",
            "the volume claim%s %.200s in %s %s deleted or replaced, so the plane is left "
            "as it is; restore the data or do without it, then annotate " LOSS_ANNOTATION "=%s",
            plural(lost.count), names, pass->namespace, lost.count == 1 ? "was" : "were", loss);
        return false;
    }
    VEC_FOREACH (const char *, each, &used) {
        const struct plane_member *claim = view_member(pass->view, COMPONENT_CLAIM, each);
        if (claim && !claim->terminating)
            json_object_set_new(kept, each, json_string(claim->uid));
    }
    if (json_object_size(kept))
        json_object_set(pass->status, "volumes", kept);
    else
        json_object_del(pass->status, "volumes");
    return true;
}

/* Adds the names of the claims that hold the plane's data. If the running release is unknown, these
 * are the claims in status.volumes and every claim that the wanted release does not define. */
static void find_data(const struct hosted_pass *pass, struct vec *names)
{
    const struct release *running = pass->view->running.release;
    if (running)
        claims_in_use(running, names);
    VEC_FOREACH (const struct plane_member *, member, &pass->view->members)
        if (member->kind == COMPONENT_CLAIM && !same(member->name, SNAPSHOTS_CLAIM) &&
            (running ? claim_is_mounted(running, member->name)
                     : !claim_wanted_size(pass->view->wanted.release, member->name).data ||
                           json_object_get(json_at(pass->status, "volumes"), member->name)))
            strings_add(names, member->name);
}

bool volumes_stay_in_use(struct hosted_pass *pass)
{
    if (loss_is_accepted(pass->input->object, pass->image))
        return true;
    AUTO_STRINGS struct vec names = { 0 };
    find_data(pass, &names);
    VEC_FOREACH (const char *, name, &names) {
        if (claim_is_mounted(pass->view->wanted.release, name))
            continue;
        if (awaits_running_release(pass))
            return false; /* Decide once the pull of the running release has ended. */
        note_first(&pass->refused, "VolumeAbandoned",
                   "this release would run without the data in the volume claim %s; keep the "
                   "names of its StatefulSet and claim, or annotate " LOSS_ANNOTATION "=%s",
                   name, pass->image);
        return false;
    }
    return true;
}

/* Returns a patch that expands the claim to the release's size, or NULL if none is needed. A claim
 * cannot be expanded until it is bound. */
static char *growth_patch(const struct release *release, const struct plane_member *member)
{
    if (member->kind != COMPONENT_CLAIM || !member->bound || member->terminating)
        return NULL;
    struct span size = claim_wanted_size(release, member->name);
    if (quantity_value(size) <= MAX(member->requested, member->capacity))
        return NULL;
    return format("{\"metadata\":{\"resourceVersion\":\"%lld\"},"
                  "\"spec\":{\"resources\":{\"requests\":{\"storage\":%.*s}}}}",
                  (long long)member->version, SPAN_ARG(size));
}

bool volumes_may_grow(struct hosted_pass *pass)
{
    const struct release *release = pass->view->wanted.release;
    bool accepted = true;
    VEC_FOREACH (const struct plane_member *, member, &pass->view->members) {
        AUTO_FREE char *body = growth_patch(release, member);
        if (!body)
            continue;
        AUTO_FREE char *key = format("grow %s %s", member->uid, release->digest);
        AUTO_FREE char *path =
            kind_path(component_kinds[COMPONENT_CLAIM], pass->namespace, member->name);
        const struct dry_run_result *result = view_dry_run(
            pass->view, &(struct dry_run_request){ key, path, body, "PATCH", TYPE_MERGE_PATCH },
            pass->jobs);
        accepted &= result && result->outcome == DRY_RUN_PASSED;
        if (result && result->outcome != DRY_RUN_PASSED)
            note_first(&pass->refused,
                       result->outcome == DRY_RUN_REFUSED ? "VolumeCannotGrow" : "CheckFailed",
                       "%s asks for a larger volume claim %s: %s", pass->image, member->name,
                       result->message);
    }
    return accepted;
}

bool volumes_grow(struct hosted_pass *pass)
{
    const struct release *release = pass->view->running.release;
    /* Wait only for claims that are in use. A claim's capacity may not change until a pod mounts
     * it, so the claim of a removed replica might never grow. */
    AUTO_STRINGS struct vec used = { 0 };
    claims_in_use(release, &used);
    bool grown = true;
    VEC_FOREACH (const struct plane_member *, member, &pass->view->members) {
        if (member->kind != COMPONENT_CLAIM)
            continue;
        char *patch = growth_patch(release, member);
        bool growing = strings_have(&used, member->name) && member->capacity > 0 &&
                       member->capacity < quantity_value(claim_wanted_size(release, member->name));
        if (!patch && !growing)
            continue;
        AUTO_FREE char *name = format("enlarge the volume claim %s", member->name);
        if (patch)
            note_step_failure(pass, plan_patch(pass->plan, name, component_kinds[COMPONENT_CLAIM],
                                               pass->namespace, member->name, patch));
        note_first(&pass->wait, "GrowingVolume",
                   "waiting for the volume claim %s to grow; its conditions say if its pod has to "
                   "restart for that",
                   member->name);
        grown = false;
    }
    return grown;
}
