/* Maintains a HostedCluster's HostedControlPlane, which records the release that is being rolled
 * out and whether the rollout is complete. */
#include "base/text.h"
#include "hosted/plan/pass.h"
#include "kube/client/client.h"

static bool has_condition(const json_t *plane, const char *type, const char *truth)
{
    return same(json_string_at(status_find_condition(json_at(plane, "status"), type), "status"),
                truth);
}

/* True if the stored HostedControlPlane has finished rolling out `pinned`. Comparing the images in
 * its spec and status is not enough. When a stuck rollout is replaced by the previous release, the
 * images are equal again before the pods are. */
static bool plane_has_rolled_out(const json_t *plane, const char *pinned)
{
    return plane && pinned && same(json_string_at(plane, "spec.releaseImage"), pinned) &&
           same(json_string_at(plane, "status.releaseImage"), pinned) &&
           json_integer_at(plane, "status.observedGeneration") ==
               json_integer_at(plane, "metadata.generation") &&
           has_condition(plane, "Progressing", "False");
}

void plane_assign(struct hosted_pass *pass, const char *pinned)
{
    const json_t *old = pass->view->plane;
    if (!pass->view->namespace || same(json_string_at(old, "spec.releaseImage"), pinned))
        return;
    AUTO_FREE char *api_version = kind_api_version(&kind_hosted_plane);
    AUTO_FREE char *path = kind_path(&kind_hosted_plane, pass->namespace, old ? pass->name : NULL);
    json_auto_t *plane =
        json_build("{s:s,s:s,s:{s:s,s:O*,s:{s:s}},s:{s:s}}", "apiVersion", api_version, "kind",
                   kind_hosted_plane.kind, "metadata", "name", pass->name, "resourceVersion",
                   json_at(old, "metadata.resourceVersion"), "labels", CLUSTER_LABEL, pass->uid,
                   "spec", "releaseImage", pinned);
    note_step_failure(pass,
                      plan_step(pass->plan, "write the HostedControlPlane", old ? "PATCH" : "POST",
                                path, old ? TYPE_MERGE_PATCH : TYPE_JSON, json_text(plane)));
}

/* Returns the titles of the release's Deployments and StatefulSets that have replicas. */
static json_t *serving_workloads(const struct release *release)
{
    json_t *titles = json_array();
    VEC_FOREACH (const struct component *, component, &release->components) {
        AUTO_FREE char *title = component_title(component->kind, component->name);
        if ((component->kind == COMPONENT_DEPLOYMENT ||
             component->kind == COMPONENT_STATEFUL_SET) &&
            scan_integer(scan_path(span_of(component->manifest), "spec.replicas"), 1) > 0)
            json_array_append_new(titles, json_string(title));
    }
    return titles;
}

static const struct plane_member *find_titled(const struct hosted_view *view, const char *title)
{
    VEC_FOREACH (const struct plane_member *, member, &view->members) {
        AUTO_FREE char *other = component_title(member->kind, member->name);
        if (same(other, title))
            return member;
    }
    return NULL;
}

/* Adds each unavailable workload to `missing`. Only the workloads of the last completed release
 * count. A workload that a later release adds is not needed yet, and one that it drops may be
 * deleted. */
static void find_missing(struct hosted_pass *pass, const json_t *status, struct buf *missing)
{
    const struct release *release = pass->view->running.release;
    json_auto_t *released = release ? serving_workloads(release) : NULL;
    json_t *item;
    size_t index;
    if (!json_at(status, "releaseImage"))
        buf_add_text(missing, "the control plane has not been rolled out yet");
    json_array_foreach (json_at(status, "workloads"), index, item) {
        const char *title = or_empty(json_string_value(item));
        const struct plane_member *member = find_titled(pass->view, title);
        bool pruned =
            (!member || member->terminating) && released && !json_array_has(released, title);
        if (pruned || (member && member->serving))
            continue;
        buf_separate(missing, "; ");
        buf_printf(missing, "%s is not available", title);
    }
}

static bool reconcile_release(struct hosted_pass *pass, const char *pinned, bool rolled_out_before)
{
    const struct release_view *running = &pass->view->running;
    pass->jobs->awaited |= awaits_running_release(pass);
    if (running->refusal)
        note_first(&pass->problem, running->refusal->reason,
                   "the plane is left as it is, since its release cannot be read: %s",
                   running->refusal->error.message);
    if (running->release)
        return levels_reconcile(pass, rolled_out_before);
    if (!running->refusal)
        note_first(&pass->wait, "Pulling", "fetching %s", pinned);
    return false;
}

static void write_status(struct hosted_pass *pass, json_t *status)
{
    const json_t *plane = pass->view->plane;
    if (json_equal(status, json_at(plane, "status")))
        return;
    AUTO_FREE char *path = kind_path(&kind_hosted_plane, pass->namespace, pass->name);
    AUTO_FREE char *status_path = format("%s/status", path);
    struct step *step = plan_step(pass->plan, "write the HostedControlPlane's status", "PATCH",
                                  status_path, TYPE_JSON_PATCH, status_replacement(plane, status));
    step->undoing = true;
    note_step_failure(pass, step);
}

static bool report(struct hosted_pass *pass, const char *pinned, bool prerequisites_ready)
{
    const struct hosted_view *view = pass->view;
    struct pass plane_pass = *pass->input;
    plane_pass.object = view->plane;
    json_auto_t *status = status_begin(&plane_pass);
    bool before = plane_has_rolled_out(view->plane, pinned);
    bool now = prerequisites_ready && reconcile_release(pass, pinned, before);
    if (now) {
        status_set_text(status, "releaseImage", pinned);
        status_set_text(status, "version", view->running.release->version);
        json_object_set_new(status, "workloads", serving_workloads(view->running.release));
    }
    status_condition(status, &plane_pass, "Progressing", !before && !now,
                     before || now ? "RolledOut" : "RollingOut", "");
    AUTO_BUF struct buf missing = { 0 };
    find_missing(pass, status, &missing);
    status_condition(status, &plane_pass, "Available", !missing.size,
                     missing.size ? "Unavailable" : "AsExpected", buf_text(&missing));
    write_status(pass, status);
    return before && now;
}

bool plane_reconcile(struct hosted_pass *pass, const char *pinned, bool prerequisites_ready)
{
    const json_t *plane = pass->view->plane;
    /* Availability comes from the HostedControlPlane's stored status, so that the HostedCluster
     * never reports something that a crash could undo. */
    find_missing(pass, json_at(plane, "status"), &pass->missing);
    if (same(json_string_at(plane, "spec.releaseImage"), pinned))
        return report(pass, pinned, prerequisites_ready);
    plane_assign(pass, pinned);
    return false;
}
