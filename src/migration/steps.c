#include "migration/steps.h"

#include <inttypes.h>

#include "base/text.h"
#include "kube/object/edit.h"
#include "migration/copy.h"

static void patch(struct plan *plan, const char *verb, const struct kind *kind,
                  const struct cached *object, char *body)
{
    AUTO_FREE char *plural = kind_name(kind), *name = format("%s %s %s", verb, plural, object->key);
    plan_patch(plan, name, kind, object->namespace, object->name, body);
}

static void move_children(struct plan *plan, const struct migration_view *view,
                          const struct assessment *assessment)
{
    const struct cached *new_owner = assessment->successor;
    VEC_FOREACH (const struct cached *, entry, assessment->children) {
        const struct child *child = entry->data;
        if (!child_moves(assessment, entry))
            continue;
        /* One write swaps the owners, so the child never has two controllers, or none. */
        json_t *owners = owners_moved(span_of(child->owners), assessment->original->uid,
                                      view->new_kind, new_owner->name, new_owner->uid);
        /* If the old resource owns the resource of the same name in the new group, that one must
         * not end up owning itself. */
        for (size_t i = json_array_size(owners); same(entry->uid, new_owner->uid) && i-- > 0;)
            if (same(json_string_at(json_array_get(owners, i), "uid"), new_owner->uid))
                json_array_remove(owners, i);
        patch(plan, child->adopted_by ? "adopt" : "re-parent", child->kind, entry,
              metadata_patch(json_build("{s:o}", "ownerReferences", owners), entry->version));
    }
}

/* Strict validation makes the server refuse what it would otherwise prune. */
static void write_copy(struct plan *plan, const struct migration_view *view,
                       const struct assessment *assessment)
{
    const struct cached *original = assessment->original, *copy = assessment->successor;
    AUTO_FREE char *plural = kind_name(view->new_kind);
    AUTO_FREE char *name =
        format("%s %s %s", copy ? "copy the status to" : "create", plural, original->key);
    AUTO_FREE char *base =
        kind_path(view->new_kind, original->namespace, copy ? original->name : NULL);
    AUTO_FREE char *path =
        format("%s%s?fieldValidation=Strict", base, copy && view->new_has_status ? "/status" : "");
    const char *body = assessment->copy_check->body;
    const struct successor *successor = copy ? copy->data : NULL;
    if (copy)
        plan_step(plan, name, "PATCH", path, TYPE_MERGE_PATCH,
                  status_patch(span_of(body),
                               successor->status_written ? successor->status_members : "",
                               copy->version));
    else
        plan_step(plan, name, "POST", path, TYPE_JSON, xstrdup(body));
}

void steps_of_stage(struct plan *plan, const struct migration_spec *spec,
                    const struct migration_view *view, const struct assessment *assessment)
{
    const struct cached *original = assessment->original, *successor = assessment->successor;
    switch (assessment->stage) {
    case STAGE_HOLD:
        patch(plan, "hold", view->old_kind, original, hold_patch(spec, original->version));
        break;
    case STAGE_COPY:
    case STAGE_STATUS:
        write_copy(plan, view, assessment);
        break;
    case STAGE_CHILDREN:
        move_children(plan, view, assessment);
        break;
    case STAGE_LIFT:
        patch(plan, "lift the hold on", view->new_kind, successor,
              release_hold_patch(spec, span_of(assessment->copy_check->metadata),
                                 successor->version));
        break;
    case STAGE_MARK:
        patch(plan, "mark as migrated", view->old_kind, original,
              metadata_patch(json_build("{s:{s:s}}", "annotations", MIGRATED_TO, successor->uid),
                             original->version));
        break;
    case STAGE_CHECK:
    case STAGE_WAIT:
    case STAGE_DONE:
    case STAGE_STUCK:
        break;
    }
}

void steps_to_retire(struct plan *plan, const struct migration_view *view,
                     const struct cached *original)
{
    /* The delete has a precondition on a version without finalizers, so it can never trigger an
     * operator's teardown. */
    if (((const struct original *)original->data)->has_finalizers)
        patch(plan, "remove the finalizers of", view->old_kind, original,
              metadata_patch(json_build("{s:n}", "finalizers"), original->version));
    else
        plan_delete(plan, view->old_kind, original->namespace, original->name, original->uid,
                    original->version);
}

void step_to_delete_crd(struct plan *plan, const struct migration_view *view)
{
    plan_delete(plan, &kind_crd, NULL, view->old_crd->name, view->old_crd->uid,
                view->old_crd->version);
}
