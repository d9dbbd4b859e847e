/* The operators that have sidecars: their Leases, and who owns their resources. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/checkup.h"

static const char *a_running_owner(const struct checkup *checkup, const struct operator_view *view)
{
    const char *id = NULL;
    VEC_FOREACH (const struct owner *, owner, &view->roster.owners)
        if (owner_alive(owner, checkup->leases_read_at))
            id = owner->id;
    return id;
}

static void check_operator(struct checkup *checkup, const struct operator_view *view)
{
    AUTO_FREE char *key = object_key(view->namespace, view->name);
    AUTO_FREE char *look = format("look at its pods in %s, and at the log of their container "
                                  "baton-sidecar",
                                  view->namespace);
    AUTO_BUF struct buf states = { 0 };
    const char *default_id = view->default_marks.owner;
    bool silent = false;
    VEC_FOREACH (const struct owner *, owner, &view->roster.owners) {
        enum liveness liveness = owner_liveness(owner, checkup->leases_read_at);
        silent |= liveness == OWNER_SILENT;
        buf_separate(&states, ", ");
        buf_printf(&states, "%s is %s", owner->id, liveness_name(liveness));
    }
    if (!a_running_owner(checkup, view) && view->roster.owners.count)
        checkup_note(checkup, FINDING_PROBLEM, look, "%s has no version running: %s", key,
                     buf_text(&states));
    else if (!owner_alive(roster_find(&view->roster, default_id), checkup->leases_read_at))
        checkup_note(
            checkup, FINDING_PROBLEM,
            "start it again, or move everything with `baton handoff RESOURCE --all --to ID`",
            "%s: new resources get no owner, as the default owner %s is not running", key,
            default_id);
    else if (silent)
        checkup_note(checkup, FINDING_WARNING, look,
                     "%s: %s; a Silent one stopped without releasing its Lease", key,
                     buf_text(&states));
    else
        checkup_note(checkup, FINDING_OK, NULL, "%s: %s", key, buf_text(&states));
}

/* One whose CRD has gone is left out. */
static void resolve_kinds(struct checkup *checkup, const struct operator_view *view,
                          struct vec *kinds)
{
    AUTO_STRINGS struct vec names = { 0 };
    struct error ignored;
    operator_kinds(view, &names);
    VEC_FOREACH (const char *, name, &names) {
        const struct kind *kind = discovery_resolve(checkup->session->discovery, name, &ignored);
        if (!kind && discovery_unreadable(checkup->session->discovery)->count)
            checkup->operators_unknown = true;
        if (kind && !vec_has(kinds, kind))
            vec_push(kinds, (void *)kind);
    }
}

int check_leases(struct checkup *checkup, struct error *err)
{
    struct kube *kube = checkup->session->kube;
    AUTO_FREE char *hidden = NULL;
    int result = operators_list(kube, kube_namespace(kube), &checkup->operators, &hidden, err);
    checkup->leases_read_at = clock_now();
    checkup->operators_unknown = result < 0 || hidden;
    VEC_FOREACH (struct operator_view *, view, &checkup->operators) {
        struct error odd;
        if (operator_use_prefix(view, NULL, &odd) < 0) {
            checkup_note(checkup, FINDING_SKIPPED, NULL, "%s: %s", view->name, odd.message);
            checkup->operators_unknown = true;
            continue;
        }
        check_operator(checkup, view);
        resolve_kinds(checkup, view, &checkup->kinds);
    }
    if (hidden)
        checkup_note(checkup, FINDING_SKIPPED, NULL, "%s", hidden);
    return result;
}

static void check_holding(struct checkup *checkup, const struct operator_view *view,
                          const struct kind *kind, const char *namespace,
                          const struct holding *holding)
{
    enum liveness liveness =
        owner_liveness(roster_find(&view->roster, holding->id), checkup->leases_read_at);
    if (!holding->owned || liveness == OWNER_RUNNING)
        return;
    AUTO_FREE char *name = kind_name(kind);
    const char *heir = a_running_owner(checkup, view);
    AUTO_FREE char *handoff =
        format("start %s again, or take them over: baton handoff %s %s%s -l %s=%s --to %s "
               "--operator %s/%s",
               holding->id, name, namespace ? "-n " : "-A", or_empty(namespace), view->keys.owner,
               holding->id, heir ? heir : "ID", view->namespace, view->name);
    AUTO_FREE char *relabel =
        format("unless it speaks the protocol itself, set their label %s to an id that runs",
               view->keys.owner);
    if (liveness == OWNER_UNLEASED)
        checkup_note(checkup, FINDING_WARNING, relabel,
                     "%s owns %zu of %s but has no Lease, and so is never taken over", holding->id,
                     holding->owned, name);
    else
        checkup_note(checkup, FINDING_PROBLEM, handoff,
                     "nothing reconciles %zu of %s: their owner %s is %s", holding->owned, name,
                     holding->id, liveness_name(liveness));
}

static int check_kind(struct checkup *checkup, const struct operator_view *view,
                      const struct kind *kind, struct error *err)
{
    AUTO_STRINGS struct vec namespaces = { 0 };
    bool confined = kind->namespaced && operator_namespaces(view, kind, &namespaces);
    for (size_t i = 0; i < (confined ? namespaces.count : 1); i++) {
        AUTO(census_free) struct census census = { 0 };
        const char *namespace = confined ? namespaces.items[i] : NULL;
        if (census_take(checkup->session->kube, kind, namespace, NULL, view, &census, err) < 0)
            return -1;
        VEC_FOREACH (const struct holding *, holding, &census.holdings)
            check_holding(checkup, view, kind, namespace, holding);
    }
    return 0;
}

int check_owners(struct checkup *checkup, struct error *err)
{
    VEC_FOREACH (struct operator_view *, view, &checkup->operators) {
        AUTO(vec_free) struct vec kinds = { 0 };
        if (view->keys.prefix[0])
            resolve_kinds(checkup, view, &kinds);
        VEC_FOREACH (const struct kind *, kind, &kinds)
            if (check_kind(checkup, view, kind, err) < 0)
                checkup_failed(checkup, err);
    }
    if (checkup->operators_unknown)
        checkup_note(checkup, FINDING_SKIPPED, NULL, OPERATORS_UNKNOWN);
    return 0;
}
