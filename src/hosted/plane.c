#include "base/text.h"
#include "hosted/survey.h"
#include "kube/client.h"

static bool holds(const json_t *plane, const char *type, const char *truth)
{
    return same(json_string_at(status_find_condition(json_at(plane, "status"), type), "status"),
                truth);
}

/* The images alone would not do: after a stuck rollout is superseded by the release before it, they
 * agree again while the pods do not. */
static bool plane_has_rolled_out(const json_t *plane, const char *pinned)
{
    return plane && pinned && same(json_string_at(plane, "spec.releaseImage"), pinned) &&
           same(json_string_at(plane, "status.releaseImage"), pinned) &&
           json_integer_at(plane, "status.observedGeneration") ==
               json_integer_at(plane, "metadata.generation") &&
           holds(plane, "Progressing", "False");
}

void plane_assign(struct survey *survey, const char *pinned)
{
    const json_t *old = survey->view->plane;
    if (!survey->view->namespace || same(json_string_at(old, "spec.releaseImage"), pinned))
        return;
    AUTO_FREE char *api_version = kind_api_version(&kind_hosted_plane);
    AUTO_FREE char *path =
        kind_path(&kind_hosted_plane, survey->namespace, old ? survey->name : NULL);
    json_auto_t *plane =
        json_build("{s:s,s:s,s:{s:s,s:O*,s:{s:s}},s:{s:s}}", "apiVersion", api_version, "kind",
                   kind_hosted_plane.kind, "metadata", "name", survey->name, "resourceVersion",
                   json_at(old, "metadata.resourceVersion"), "labels", CLUSTER_LABEL, survey->uid,
                   "spec", "releaseImage", pinned);
    survey_step(survey,
                plan_step(survey->plan, "write the HostedControlPlane", old ? "PATCH" : "POST",
                          path, old ? TYPE_MERGE_PATCH : TYPE_JSON, json_text(plane)));
}

static json_t *servers_of(const struct release *release)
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

/* By the workloads of the last release that was rolled out: one that a later release adds is not
 * needed yet, and one that it drops may go. */
static void find_missing(struct survey *survey, const json_t *status, struct buf *missing)
{
    const struct release *release = survey->view->running.release;
    json_auto_t *released = release ? servers_of(release) : NULL;
    json_t *item;
    size_t index;
    if (!json_at(status, "releaseImage"))
        buf_add_text(missing, "the control plane has not been rolled out yet");
    json_array_foreach (json_at(status, "workloads"), index, item) {
        const char *title = or_empty(json_string_value(item));
        const struct plane_member *member = find_titled(survey->view, title);
        bool pruned =
            (!member || member->terminating) && released && !json_array_has(released, title);
        if (pruned || (member && member->serving))
            continue;
        buf_separate(missing, "; ");
        buf_printf(missing, "%s is not available", title);
    }
}

static bool follow_release(struct survey *survey, const char *pinned, bool rolled_out_before)
{
    const struct pulled *running = &survey->view->running;
    survey->jobs->awaited |= survey->jobs->running && !running->release && !running->refusal;
    if (running->refusal)
        survey_note(&survey->trouble, running->refusal->reason,
                    "the plane is left as it is, since its release cannot be read: %s",
                    running->refusal->error.message);
    if (running->release)
        return levels_follow(survey, rolled_out_before);
    if (!running->refusal)
        survey_note(&survey->wait, "Pulling", "fetching %s", pinned);
    return false;
}

static void write_status(struct survey *survey, json_t *status)
{
    const json_t *plane = survey->view->plane;
    if (json_equal(status, json_at(plane, "status")))
        return;
    AUTO_FREE char *path = kind_path(&kind_hosted_plane, survey->namespace, survey->name);
    AUTO_FREE char *status_path = format("%s/status", path);
    struct step *step = plan_step(survey->plan, "write the HostedControlPlane's status", "PATCH",
                                  status_path, TYPE_JSON_PATCH, status_replacement(plane, status));
    step->undoing = true;
    survey_step(survey, step);
}

static bool report(struct survey *survey, const char *pinned, bool ground_ready)
{
    const struct hosted_view *view = survey->view;
    struct pass pass = *survey->pass;
    pass.object = view->plane;
    json_auto_t *status = status_begin(&pass);
    bool before = plane_has_rolled_out(view->plane, pinned);
    bool now = ground_ready && follow_release(survey, pinned, before);
    if (now) {
        status_set_text(status, "releaseImage", pinned);
        status_set_text(status, "version", view->running.release->version);
        json_object_set_new(status, "workloads", servers_of(view->running.release));
    }
    status_condition(status, &pass, "Progressing", !before && !now,
                     before || now ? "RolledOut" : "RollingOut", "");
    AUTO_BUF struct buf missing = { 0 };
    find_missing(survey, status, &missing);
    status_condition(status, &pass, "Available", !missing.size,
                     missing.size ? "Unavailable" : "AsExpected", buf_text(&missing));
    write_status(survey, status);
    return before && now;
}

bool plane_follow(struct survey *survey, const char *pinned, bool ground_ready)
{
    const json_t *plane = survey->view->plane;
    /* By the status that is stored: the cluster must not report what a crash could take back. */
    find_missing(survey, json_at(plane, "status"), &survey->missing);
    if (same(json_string_at(plane, "spec.releaseImage"), pinned))
        return report(survey, pinned, ground_ready);
    plane_assign(survey, pinned);
    return false;
}
