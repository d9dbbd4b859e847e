#include "migration/assess.h"

#include "base/text.h"

static void join(struct families *families, const char *uid, const struct cached *child)
{
    struct vec *family = map_get(&families->by_uid, uid);
    if (family && (!family->count || family->items[family->count - 1] != child))
        vec_push(family, (void *)child);
}

static void find_adopter(struct families *families, const struct migration_view *view,
                         const struct cached *entry)
{
    const struct child *child = entry->data;
    const char *namespace = view->old_kind->namespaced ? entry->namespace : "";
    if (*child->adopted_by) {
        AUTO_FREE char *key = object_key(namespace, child->adopted_by);
        const struct cached *named = map_get(view->originals, key);
        if (named)
            join(families, named->uid, entry);
        return;
    }
    const struct cached *only = NULL;
    MAP_FOREACH (const struct cached *, original, view->originals) {
        if (!same(original->namespace, namespace))
            continue;
        if (only) {
            vec_push(&families->unclaimed, (void *)entry);
            return;
        }
        only = original;
    }
    if (only)
        join(families, only->uid, entry);
}

void families_gather(struct families *families, const struct migration_view *view)
{
    MAP_FOREACH (const struct cached *, original, view->originals)
        map_put(&families->by_uid, original->uid, NEW(struct vec));
    VEC_FOREACH (const struct cached *, entry, &view->children) {
        const struct child *child = entry->data;
        for (struct scan it = scan_array(span_of(child->owners)); scan_next(&it);) {
            char uid[UID_SIZE];
            scan_copy(scan_get(it.value, "uid"), uid, sizeof uid);
            join(families, uid, entry);
        }
        if (child->adopted_by)
            find_adopter(families, view, entry);
    }
}

void families_free(struct families *families)
{
    MAP_FOREACH (struct vec *, family, &families->by_uid) {
        vec_free(family);
        free(family);
    }
    map_free(&families->by_uid);
    vec_free(&families->unclaimed);
}

char *child_name(const struct cached *child)
{
    AUTO_FREE char *kind = kind_name(((const struct child *)child->data)->kind);
    return format("%s %s", kind, child->key);
}

const struct cached *lesser(const struct cached *a, const struct cached *b)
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

/* Whether the study is there. Its obstacle, if any, becomes the assessment's. */
static bool consult_study(struct assessment *assessment, const struct migration_view *view,
                          int64_t now)
{
    const struct original *original = assessment->original->data;
    const struct successor *successor = assessment->successor ? assessment->successor->data : NULL;
    const struct study *study = map_get(view->studies, assessment->original->key);
    assessment->needs_study = true;
    if (!study || study->source != original->source)
        return false;
    /* The body serves for the copy's status too, so it outlasts the copy's creation. */
    bool for_status = successor && successor->unfinished && study->body;
    if (!for_status && study->successor_fields != (successor ? successor->fields : 0))
        return false;
    if (study->obstacle)
        stuck(assessment, study->reason, "%s", study->obstacle);
    else if (study->pending)
        return false;
    assessment->study =
        study->pending || (study->retry_at && now >= study->retry_at) ? NULL : study;
    return true;
}

static bool lacks_status(const struct original *original, const struct successor *copy)
{
    for (const char *name = original->status_members; name[1]; name = strchr(name + 1, '\n')) {
        AUTO_FREE char *member = xstrndup(name, strcspn(name + 1, "\n") + 2);
        /* A default of the new schema can be there under the name, with another value. */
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

/* Whether a migration of their parent has reached only one of the two. The copy may then point at
 * a parent that is free to be deleted, and would take its children along. */
static bool is_parent_moving(const struct original *original, const struct successor *copy)
{
    for (struct scan it = scan_array(span_of(original->owners)); scan_next(&it);)
        if (!has_owner(copy->owners, "uid", it.value) && has_owner(copy->owners, "name", it.value))
            return true;
    return false;
}

static enum stage without_successor(struct assessment *assessment,
                                    const struct migration_view *view, int64_t now)
{
    const struct original *original = assessment->original->data;
    if (original->migrated) {
        const struct cached *first = NULL;
        VEC_FOREACH (const struct cached *, entry, assessment->children)
            if (!((const struct child *)entry->data)->adopted_by)
                first = lesser(first, entry);
        AUTO_FREE char *name = first ? child_name(first) : NULL;
        stuck(assessment, "CopyDeleted",
              "its copy is gone%s%s%s; remove its annotation " MIGRATED_TO
              " to copy it again, or delete it",
              name ? ", and " : "", or_empty(name), name ? " points at it" : "");
        /* It may be the last record of its spec, so it is not retired unasked. */
        return name ? STAGE_STUCK : STAGE_DONE;
    }
    if (original->terminating)
        return stuck(
            assessment, "Terminating",
            "it is being deleted, so it is not copied; let that end, or remove its finalizers");
    if (!consult_study(assessment, view, now))
        return STAGE_STUDY;
    return assessment->reason ? STAGE_STUCK : original->held ? STAGE_COPY : STAGE_HOLD;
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
            foreign = lesser(foreign, entry);
        else if (child->came_back ||
                 (original->migrated && !child->adopted_by && !child->is_new_copy))
            assessment->taken_back = lesser(assessment->taken_back, entry);
    }
    if (movable || !foreign)
        return movable ? STAGE_CHILDREN : STAGE_LIFT;
    AUTO_FREE char *name = child_name(foreign);
    return stuck(assessment, "ChildNotListed",
                 "%s points at it, and its kind is not among spec.children; add it there", name);
}

static enum stage with_successor(struct assessment *assessment, const struct migration_view *view,
                                 int64_t now)
{
    const struct original *original = assessment->original->data;
    const struct successor *successor = assessment->successor->data;
    bool own_copy = same(successor->copied_from, assessment->original->uid);
    if (successor->terminating)
        return original->migrated && !assessment->children->count
                   ? STAGE_DONE
                   : stuck(assessment, "TwinTerminating",
                           "its twin in the new group is being deleted, so it gets no children");
    if (!original->held && !original->migrated)
        return STAGE_HOLD;
    if (own_copy && successor->unfinished && lacks_status(original, successor))
        return !consult_study(assessment, view, now) ? STAGE_STUDY
               : assessment->reason                  ? STAGE_STUCK
                                                     : STAGE_STATUS;
    if (own_copy && successor->unfinished && is_parent_moving(original, successor)) {
        stuck(
            assessment, "OwnersDiffer",
            "it and its copy have different owners of one name; if that lasts, give both the same");
        return STAGE_STUDY;
    }

    enum stage stage = of_children(assessment);
    if (stage != STAGE_LIFT || successor->unfinished)
        return stage;
    /* A copy is free to differ: what counts is whether the original has changed since. */
    bool covered = original->fields == successor->fields ||
                   (own_copy && original->fields == successor->copied_fields);
    if (!covered && !consult_study(assessment, view, now))
        return STAGE_STUDY;
    /* The mark invites deleting, so whatever that would lose is in the status first. */
    if (!original->migrated)
        return same(assessment->reason, REASON_UNREADABLE) ? STAGE_STUCK : STAGE_MARK;
    bool inherited =
        successor->other_version && successor->other_version == original->observed_version;
    return successor->not_ready || (original->has_versions && !successor->has_versions) || inherited
               ? STAGE_WAIT
               : STAGE_DONE;
}

void assess(const struct migration_view *view, const struct families *families,
            const struct cached *original, int64_t now, struct assessment *ret)
{
    *ret = (struct assessment){ .original = original,
                                .successor = map_get(view->successors, original->key),
                                .children = map_get(&families->by_uid, original->uid) };
    ret->stage =
        ret->successor ? with_successor(ret, view, now) : without_successor(ret, view, now);
}
