#include "migration/assess.h"

#include "base/text.h"

static void join(struct child_index *child_index, const char *uid, const struct cached *child)
{
    struct vec *children = map_get(&child_index->by_uid, uid);
    if (children && (!children->count || children->items[children->count - 1] != child))
        vec_push(children, (void *)child);
}

static void find_adopter(struct child_index *child_index, const struct migration_view *view,
                         const struct cached *entry)
{
    const struct child *child = entry->data;
    const char *namespace = view->old_kind->namespaced ? entry->namespace : "";
    if (*child->adopted_by) {
        AUTO_FREE char *key = object_key(namespace, child->adopted_by);
        const struct cached *named = map_get(view->originals, key);
        if (named)
            join(child_index, named->uid, entry);
        return;
    }
    const struct cached *only = NULL;
    MAP_FOREACH (const struct cached *, original, view->originals) {
        if (!same(original->namespace, namespace))
            continue;
        if (only) {
            vec_push(&child_index->unclaimed, (void *)entry);
            return;
        }
        only = original;
    }
    if (only)
        join(child_index, only->uid, entry);
}

static void note_template(struct child_index *child_index, const struct migration_view *view,
                          const struct cached *entry)
{
    const struct child *holder = entry->data;
    const char *namespace = view->old_kind->namespaced ? entry->namespace : "";
    for (struct scan it = scan_array(span_of(holder->template_owners)); scan_next(&it);) {
        AUTO_FREE char *name = scan_dup(scan_get(it.value, "name"));
        AUTO_FREE char *key = object_key(namespace, or_empty(name));
        const struct cached *original = map_get(view->originals, key);
        if (original && scan_equals(scan_get(it.value, "uid"), original->uid))
            map_put(&child_index->templates, original->uid,
                    (void *)first_by_name(map_get(&child_index->templates, original->uid), entry));
    }
}

void child_index_build(struct child_index *child_index, const struct migration_view *view)
{
    MAP_FOREACH (const struct cached *, original, view->originals)
        map_put(&child_index->by_uid, original->uid, NEW(struct vec));
    VEC_FOREACH (const struct cached *, entry, &view->children) {
        const struct child *child = entry->data;
        for (struct scan it = scan_array(span_of(child->owners)); scan_next(&it);) {
            char uid[UID_SIZE];
            scan_copy(scan_get(it.value, "uid"), uid, sizeof uid);
            join(child_index, uid, entry);
        }
        if (child->adopted_by)
            find_adopter(child_index, view, entry);
    }
    VEC_FOREACH (const struct cached *, entry, &view->templates)
        note_template(child_index, view, entry);
}

void child_index_free(struct child_index *child_index)
{
    MAP_FOREACH (struct vec *, children, &child_index->by_uid) {
        vec_free(children);
        free(children);
    }
    map_free(&child_index->by_uid);
    map_free(&child_index->templates);
    vec_free(&child_index->unclaimed);
}

char *child_name(const struct cached *child)
{
    AUTO_FREE char *kind = kind_name(((const struct child *)child->data)->kind);
    return format("%s %s", kind, child->key);
}

const struct cached *first_by_name(const struct cached *a, const struct cached *b)
{
    return !a || (b && strcmp(b->key, a->key) < 0) ? b : a;
}

bool child_moves(const struct assessment *assessment, const struct cached *child)
{
    return ((const struct child *)child->data)->movable ||
           same(child->uid, assessment->successor->uid);
}

static PRINTF(3, 4) enum stage
    stuck(struct assessment *assessment, const char *reason, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    text_vformat(assessment->obstacle, sizeof assessment->obstacle, template, arguments);
    va_end(arguments);
    assessment->reason = reason;
    return STAGE_STUCK;
}

/* Returns true if the resource has a copy check. The check's obstacle, if any, is copied to the
 * assessment. */
static bool apply_copy_check(struct assessment *assessment, const struct migration_view *view,
                             int64_t now)
{
    const struct original *original = assessment->original->data;
    const struct successor *successor = assessment->successor ? assessment->successor->data : NULL;
    const struct copy_check *copy_check = map_get(view->copy_checks, assessment->original->key);
    assessment->needs_check = true;
    if (!copy_check || copy_check->source != original->source)
        return false;
    /* The body is also needed to write the copy's status, so it is kept after the copy has been
     * created. */
    bool for_status = successor && successor->unfinished && copy_check->body;
    /* A check that was made to write the copy has not compared the two. */
    if (!for_status && (copy_check->successor_fields != (successor ? successor->fields : 0) ||
                        (successor && copy_check->body)))
        return false;
    if (copy_check->obstacle)
        stuck(assessment, copy_check->reason, "%s", copy_check->obstacle);
    else if (copy_check->pending)
        return false;
    assessment->copy_check =
        copy_check->pending || (copy_check->retry_at && now >= copy_check->retry_at) ? NULL
                                                                                     : copy_check;
    return true;
}

static bool lacks_status(const struct original *original, const struct successor *copy)
{
    for (const char *name = original->status_members; name[1]; name = strchr(name + 1, '\n')) {
        AUTO_FREE char *member = xstrndup(name, strcspn(name + 1, "\n") + 2);
        /* The copy's status may have the key with another value, because of a default in the new
         * schema. */
        bool counts = name[1] != '=' || !copy->status_written;
        if (counts && !strstr(copy->status_members, member))
            return true;
    }
    return false;
}

static bool has_owner(const char *owners, const char *member, struct span like)
{
    AUTO_FREE char *value = scan_dup(scan_get(like, member));
    for (struct scan it = scan_array(span_of(owners)); scan_next(&it);)
        if (scan_equals(scan_get(it.value, member), or_empty(value)))
            return true;
    return false;
}

/* True if a migration of the parent has moved only one of the resource and its copy. The copy may
 * then point at a parent that is free to be deleted, and the garbage collector would delete the
 * copy and its children. */
static bool is_parent_moving(const struct original *original, const struct successor *copy)
{
    for (struct scan it = scan_array(span_of(original->owners)); scan_next(&it);)
        if (!has_owner(copy->owners, "uid", it.value) && has_owner(copy->owners, "name", it.value))
            return true;
    return false;
}

struct new_operator new_operator_by_spec(const struct migration_spec *spec)
{
    return (struct new_operator){ .is_held_back =
                                      spec->new_operator_stopped || json_object_size(spec->hold) };
}

/* Says what Baton must still write after creating the copy: the API server drops the status of a
 * create, and children can only point at an owner that exists. A resource with no status records no
 * finished work that the new operator could repeat. */
static const char *what_follows_the_create(const struct assessment *assessment,
                                           const struct migration_view *view)
{
    const struct original *original = assessment->original->data;
    if (!original->status_members[1])
        return NULL;
    if (view->new_has_status)
        return "status";
    return assessment->children->count || view->children_unknown ? "children" : NULL;
}

static enum stage stuck_on_new_operator(struct assessment *assessment,
                                        const struct new_operator *new_operator, const char *lack)
{
    if (new_operator->seen_at)
        return stuck(assessment, "NewOperatorRunning",
                     "the status of the new %s was written after spec.newOperatorStopped was set; "
                     "stop the new operator, unset that field, and set it again",
                     new_operator->seen_at->key);
    return stuck(assessment, REASON_NOT_HELD,
                 "a running new operator would see its copy without its %s, and could redo "
                 "finished work; stop that operator and set spec.newOperatorStopped, or name the "
                 "annotation that pauses it in spec.holdAnnotations",
                 lack);
}

static enum stage without_successor(struct assessment *assessment,
                                    const struct migration_view *view,
                                    const struct new_operator *new_operator, int64_t now)
{
    const struct original *original = assessment->original->data;
    if (original->migrated) {
        const struct cached *first = NULL;
        VEC_FOREACH (const struct cached *, entry, assessment->children)
            if (!((const struct child *)entry->data)->adopted_by)
                first = first_by_name(first, entry);
        AUTO_FREE char *name = first ? child_name(first) : NULL;
        stuck(assessment, "CopyDeleted",
              "its copy is gone%s%s%s; remove its annotation " MIGRATED_TO
              " to copy it again, or delete it",
              name ? ", and " : "", or_empty(name), name ? " points at it" : "");
        /* The old resource may be the last record of its spec, so it is not retired unless a person
         * asks. */
        return name ? STAGE_STUCK : STAGE_DONE;
    }
    if (original->terminating)
        return stuck(
            assessment, "Terminating",
            "it is being deleted, so it is not copied; let that end, or remove its finalizers");
    const char *lack = what_follows_the_create(assessment, view);
    if (lack && !new_operator->is_held_back)
        return stuck_on_new_operator(assessment, new_operator, lack);
    if (!apply_copy_check(assessment, view, now))
        return STAGE_CHECK;
    if (assessment->reason)
        return STAGE_STUCK;
    return original->held ? STAGE_COPY : STAGE_HOLD;
}

static enum stage of_children(struct assessment *assessment)
{
    const struct original *original = assessment->original->data;
    const struct cached *foreign = NULL;
    bool movable = false;
    VEC_FOREACH (const struct cached *, entry, assessment->children) {
        const struct child *child = entry->data;
        bool moves = child_moves(assessment, entry);
        movable |= moves;
        if (!moves)
            foreign = first_by_name(foreign, entry);
        else if (child->came_back ||
                 (original->migrated && !child->adopted_by && !child->is_new_copy))
            assessment->taken_back = first_by_name(assessment->taken_back, entry);
    }
    if (movable || !foreign)
        return movable ? STAGE_CHILDREN : STAGE_LIFT;
    AUTO_FREE char *name = child_name(foreign);
    return stuck(assessment, "ChildNotListed",
                 "%s points at it, and its kind is not among spec.children; add it there", name);
}

/* Removing the hold needs the old resource's field managers, which the copy check reads. */
static enum stage of_unfinished(struct assessment *assessment, const struct migration_view *view,
                                enum stage stage, int64_t now)
{
    if (stage == STAGE_CHILDREN && map_get(view->copy_checks, assessment->original->key))
        apply_copy_check(assessment, view, now);
    if (stage != STAGE_LIFT)
        return stage;
    if (!apply_copy_check(assessment, view, now))
        return STAGE_CHECK;
    return assessment->reason ? STAGE_STUCK : STAGE_LIFT;
}

static enum stage stuck_on_template(struct assessment *assessment, const struct cached *holder)
{
    AUTO_FREE char *name = child_name(holder);
    return stuck(assessment, "TemplateRefersToOld",
                 "a template in %s names it as an owner, so what is made from that would be "
                 "collected once it is gone; remove the reference, or delete that object with "
                 "--cascade=orphan and have the new operator make it again",
                 name);
}

static enum stage with_successor(struct assessment *assessment, const struct migration_view *view,
                                 const struct child_index *child_index, int64_t now)
{
    const struct original *original = assessment->original->data;
    const struct successor *successor = assessment->successor->data;
    bool own_copy = same(successor->copied_from, assessment->original->uid);
    if (successor->terminating)
        return original->migrated && !assessment->children->count
                   ? STAGE_DONE
                   : stuck(assessment, "TwinTerminating",
                           "its twin in the new group is being deleted, so it gets no children");
    if (same(successor->migrated_to, assessment->original->uid))
        return stuck(assessment, "TwinMigrated",
                     "its twin is marked as migrated to it, and so may be deleted; to move back, "
                     "remove the twin's holds and its annotation " MIGRATED_TO);
    if (!original->held && !original->migrated)
        return STAGE_HOLD;
    if (own_copy && successor->unfinished && lacks_status(original, successor))
        return !apply_copy_check(assessment, view, now) ? STAGE_CHECK
               : assessment->reason                     ? STAGE_STUCK
                                                        : STAGE_STATUS;
    if (own_copy && successor->unfinished && is_parent_moving(original, successor)) {
        stuck(
            assessment, "OwnersDiffer",
            "it and its copy have different owners of one name; if that lasts, give both the same");
        return STAGE_CHECK;
    }

    enum stage stage = of_children(assessment);
    if (successor->unfinished)
        return of_unfinished(assessment, view, stage, now);
    if (stage != STAGE_LIFT)
        return stage;
    const struct cached *holder = map_get(&child_index->templates, assessment->original->uid);
    if (holder)
        return stuck_on_template(assessment, holder);
    /* The copy may have been edited. What matters is whether the old resource has changed since it
     * was copied. */
    bool covered = original->fields == successor->fields ||
                   (own_copy && original->fields == successor->copied_fields);
    if ((!covered || original->fields_clash) && !apply_copy_check(assessment, view, now))
        return STAGE_CHECK;
    /* A resource with MIGRATED_TO may be deleted by hand. So whatever a delete would lose is
     * reported in the status before that annotation is set. */
    if (!original->migrated)
        return same(assessment->reason, REASON_UNREADABLE) ? STAGE_STUCK : STAGE_MARK;
    bool inherited =
        (successor->other_version && successor->other_version == original->observed_version) ||
        (own_copy && successor->wait_for_condition &&
         successor->wait_for_condition == original->wait_for_condition &&
         !successor->others_wrote_at);
    return successor->not_ready || (original->has_versions && !successor->has_versions) || inherited
               ? STAGE_WAIT
               : STAGE_DONE;
}

void assess(const struct migration_view *view, const struct child_index *child_index,
            const struct new_operator *new_operator, const struct cached *original, int64_t now,
            struct assessment *ret)
{
    *ret = (struct assessment){ .original = original,
                                .successor = map_get(view->successors, original->key),
                                .children = map_get(&child_index->by_uid, original->uid) };
    if (((const struct original *)original->data)->unfinished) {
        stuck(ret, "OriginalUnfinished",
              "it is a copy that another migration has yet to finish; finish that migration first");
        ret->stage = STAGE_CHECK;
    } else if (ret->successor) {
        ret->stage = with_successor(ret, view, child_index, now);
    } else {
        ret->stage = without_successor(ret, view, new_operator, now);
    }
}
