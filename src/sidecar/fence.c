#include "sidecar/fence.h"

#include "base/text.h"

static const struct verdict pass = { RULING_PASS, CAUSE_NONE };

enum action action_of(const char *method, const struct route *route, bool upgrade)
{
    const char *sub = route->subresource;
    bool reads = same(method, "GET") || same(method, "HEAD") || same(method, "OPTIONS");
    if (same(sub, "exec") || same(sub, "attach") || same(sub, "portforward"))
        return ACTION_CONNECT;
    if (same(sub, "proxy"))
        return reads && !upgrade ? ACTION_READ : ACTION_CONNECT;
    /* Reviews are questions: they store nothing. */
    if (reads || same(route->group, "authentication.k8s.io") ||
        same(route->group, "authorization.k8s.io"))
        return ACTION_READ;
    if (same(method, "DELETE") || same(sub, "eviction"))
        return ACTION_DELETE;
    return same(method, "POST") ? ACTION_CREATE : ACTION_UPDATE;
}

struct verdict fence_subject(const struct subject_view *subject, enum action action)
{
    /* A delete never waits for the label: it was decided while the resource was out of view. */
    if (!subject->mine)
        return (struct verdict){ subject->arriving && action != ACTION_DELETE ? RULING_HOLD
                                                                              : RULING_REFUSE,
                                 CAUSE_NOT_OWNER };
    if (subject->gone)
        return pass;
    if (subject->closed)
        return (struct verdict){ RULING_REFUSE, CAUSE_MOVING };
    if (subject->false_absence && action == ACTION_DELETE)
        return (struct verdict){ RULING_REFUSE, CAUSE_FALSE_ABSENCE };
    return pass;
}

struct verdict fence_shared(const struct shared_view *shared, enum action action)
{
    struct verdict verdict = { RULING_PASS, CAUSE_SHARED };
    if (action == ACTION_DELETE) {
        if (shared->hidden || shared->false_absence)
            verdict.ruling = RULING_REFUSE;
        else if (shared->unsure)
            verdict.ruling = RULING_HOLD;
    } else if (shared->blind && shared->hidden) {
        verdict.ruling = RULING_REFUSE;
    } else if (action != ACTION_CREATE && (shared->hidden || shared->outranked)) {
        if (shared->unsure)
            verdict.ruling = RULING_HOLD;
        else if (!shared->writer)
            verdict.ruling = action == ACTION_UPDATE ? RULING_DRY_RUN : RULING_REFUSE;
    }
    return verdict.ruling == RULING_PASS ? pass : verdict;
}

struct verdict fence_standing(enum standing standing, enum action action, bool shared)
{
    if (standing == STANDING_ACTIVE)
        return pass;
    if (standing == STANDING_PENDING)
        return (struct verdict){ RULING_HOLD, CAUSE_NO_LEASE };
    return (struct verdict){ shared && action == ACTION_UPDATE ? RULING_DRY_RUN : RULING_REFUSE,
                             CAUSE_NO_LEASE };
}

struct verdict stricter(struct verdict a, struct verdict b)
{
    return b.ruling > a.ruling ? b : a;
}
