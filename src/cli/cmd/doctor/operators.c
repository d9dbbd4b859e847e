/* Checks the operators that have sidecars: their Leases, the owners of their resources, and the
 * objects that are tied to no resource. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/cmd/doctor/checks.h"

static const char *a_running_owner(const struct doctor *doctor, const struct operator_view *view)
{
    const char *id = NULL;
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners)
        if (owner_alive(owner, doctor->leases_read_at))
            id = owner->id;
    return id;
}

static void check_operator(struct doctor *doctor, const struct operator_view *view)
{
    AUTO_FREE char *key = object_key(view->namespace, view->name);
    AUTO_FREE char *look = format("look at its pods in %s, and at the log of their container "
                                  "baton-sidecar",
                                  view->namespace);
    AUTO_BUF struct buf states = { 0 };
    const char *default_id = view->default_ownership.owner;
    bool silent = false;
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners) {
        enum liveness liveness = owner_liveness(owner, doctor->leases_read_at);
        silent |= liveness == OWNER_EXPIRED;
        buf_separate(&states, ", ");
        buf_printf(&states, "%s is %s", owner->id, liveness_name(liveness));
    }
    if (!a_running_owner(doctor, view) && view->owner_leases.owners.count)
        findings_add(doctor, FINDING_PROBLEM, look, "%s has no version running: %s", key,
                     buf_text(&states));
    else if (!operator_id_is_alive(view, default_id, doctor->leases_read_at))
        findings_add(doctor, FINDING_PROBLEM,
                     "start the default owner again, or move everything with `baton handoff "
                     "RESOURCE --all --to ID`",
                     "%s: new resources get no owner, as the default owner %s is not running", key,
                     default_id);
    else if (silent)
        findings_add(doctor, FINDING_WARNING, look,
                     "%s: %s; a version that is Silent has stopped without releasing its Lease",
                     key, buf_text(&states));
    else
        findings_add(doctor, FINDING_OK, NULL, "%s: %s", key, buf_text(&states));
}

/* Adds the kinds that the operator hands off to `kinds`. A kind whose CRD has been deleted is left
 * out. */
static void resolve_kinds(struct doctor *doctor, const struct operator_view *view,
                          struct vec *kinds)
{
    AUTO_STRINGS struct vec names = { 0 };
    struct error ignored;
    operator_kinds(view, &names);
    VEC_FOREACH (const char *, name, &names) {
        const struct kind *kind = discovery_resolve(doctor->session->discovery, name, &ignored);
        if (!kind && discovery_unreadable(doctor->session->discovery)->count)
            doctor->operators_unknown = true;
        if (kind && !vec_has(kinds, kind))
            vec_push(kinds, (void *)kind);
    }
}

int check_leases(struct doctor *doctor, struct error *err)
{
    struct kube *kube = doctor->session->kube;
    AUTO_FREE char *hidden = NULL;
    int result = operators_list(kube, kube_namespace(kube), &doctor->operators, &hidden, err);
    doctor->leases_read_at = clock_now();
    doctor->operators_unknown = result < 0 || hidden;
    VEC_FOREACH (struct operator_view *, view, &doctor->operators) {
        struct error odd;
        if (operator_use_prefix(view, NULL, &odd) < 0) {
            findings_add(doctor, FINDING_SKIPPED, NULL, "%s: %s", view->name, odd.message);
            doctor->operators_unknown = true;
            continue;
        }
        check_operator(doctor, view);
        resolve_kinds(doctor, view, &doctor->kinds);
    }
    if (hidden)
        findings_add(doctor, FINDING_SKIPPED, NULL, "%s", hidden);
    return result;
}

static void check_holding(struct doctor *doctor, const struct operator_view *view,
                          const struct kind *kind, const char *namespace,
                          const struct owner_count *holding)
{
    enum liveness liveness =
        owner_liveness(owner_leases_find(&view->owner_leases, holding->id), doctor->leases_read_at);
    if (!holding->owned || operator_id_is_alive(view, holding->id, doctor->leases_read_at))
        return;
    AUTO_FREE char *name = kind_name(kind);
    const char *new_owner = a_running_owner(doctor, view);
    AUTO_FREE char *handoff =
        format("start %s again, or take them over: baton handoff %s %s%s -l %s=%s --to %s "
               "--operator %s/%s",
               holding->id, name, namespace ? "-n " : "-A", or_empty(namespace), view->keys.owner,
               holding->id, new_owner ? new_owner : "ID", view->namespace, view->name);
    AUTO_FREE char *takeover =
        format("a running default owner takes them over after one Lease duration; if %s implements "
               "the protocol itself, give every sidecar --native-owner %s",
               holding->id, holding->id);
    if (liveness == OWNER_NO_LEASE)
        findings_add(doctor, FINDING_PROBLEM, takeover,
                     "nothing reconciles %zu of %s: their owner %s has no Lease", holding->owned,
                     name, holding->id);
    else
        findings_add(doctor, FINDING_PROBLEM, handoff,
                     "nothing reconciles %zu of %s: their owner %s is %s", holding->owned, name,
                     holding->id, liveness_name(liveness));
}

static int check_kind(struct doctor *doctor, const struct operator_view *view,
                      const struct kind *kind, struct error *err)
{
    AUTO_STRINGS struct vec namespaces = { 0 };
    bool confined = kind->namespaced && operator_namespaces(view, kind, &namespaces);
    for (size_t i = 0; i < (confined ? namespaces.count : 1); i++) {
        AUTO(owner_counts_free) struct owner_counts owner_counts = { 0 };
        const char *namespace = confined ? namespaces.items[i] : NULL;
        if (owner_counts_read(doctor->session->kube, kind, namespace, NULL, view, &owner_counts,
                              err) < 0)
            return -1;
        VEC_FOREACH (const struct owner_count *, holding, &owner_counts.by_owner)
            check_holding(doctor, view, kind, namespace, holding);
    }
    return 0;
}

int check_owners(struct doctor *doctor, struct error *err)
{
    VEC_FOREACH (struct operator_view *, view, &doctor->operators) {
        AUTO(vec_free) struct vec kinds = { 0 };
        if (view->keys.prefix[0])
            resolve_kinds(doctor, view, &kinds);
        VEC_FOREACH (const struct kind *, kind, &kinds)
            if (check_kind(doctor, view, kind, err) < 0)
                findings_add_error(doctor, err);
    }
    if (doctor->operators_unknown)
        findings_add(doctor, FINDING_SKIPPED, NULL, OPERATORS_UNKNOWN);
    return 0;
}

static void check_untied(struct doctor *doctor, const struct operator_view *view, struct span entry,
                         struct vec *seen)
{
    AUTO_FREE char *object = scan_dup(scan_get(entry, "object"));
    AUTO_FREE char *hint = scan_dup(scan_get(entry, "hint"));
    AUTO_FREE char *fix =
        format("give every version %s",
               is_empty(hint) ? "a tie for it, or declare it with --shared" : hint);
    if (object && strings_add(seen, object))
        findings_add(
            doctor, FINDING_WARNING, fix,
            "%s/%s: %s is tied to no resource, so its writes are refused while two versions "
            "run",
            view->namespace, view->name, object);
}

int check_ties(struct doctor *doctor, struct error *err UNUSED)
{
    VEC_FOREACH (const struct operator_view *, view, &doctor->operators) {
        AUTO_STRINGS struct vec seen = { 0 };
        VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners)
            for (struct scan it = scan_array(report_get(owner->report, "untied"));
                 owner_alive(owner, doctor->leases_read_at) && scan_next(&it);)
                check_untied(doctor, view, it.value, &seen);
    }
    if (doctor->operators_unknown)
        findings_add(doctor, FINDING_SKIPPED, NULL, OPERATORS_UNKNOWN);
    return 0;
}
