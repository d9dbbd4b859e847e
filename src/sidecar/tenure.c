#include "sidecar/tenure.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/lock.h"

struct loan {
    struct tenure *tenure;
    char *owner;
    struct lock *lock;
    size_t users;
};

struct tenure {
    struct sidecar *sidecar;
    struct tenure_handler handler;
    char *lease_name;
    struct lock *lock;
    struct vec loans;

    struct roster roster;
    struct watch *roster_watch;
    bool roster_listing;

    bool connected, stopping, lapsed;
    int64_t gone_at;      /* when an operator with no connection counts as gone */
    unsigned listed_term; /* the term in which the lists were last begun */
    unsigned ready_term;  /* and in which they have ended */
    size_t writes;
    int64_t unsettled_until;

    struct timer *review;
    char *situation; /* as the handler last heard of it */
};

static bool operator_present(const struct tenure *tenure)
{
    return !tenure->stopping && (tenure->connected || clock_now() < tenure->gone_at);
}

enum standing tenure_standing(const struct tenure *tenure)
{
    enum lock_state state = lock_state(tenure->lock);
    if (state == LOCK_WAITING || tenure->stopping)
        return STANDING_STANDBY;
    bool ready = state == LOCK_HELD && tenure->ready_term == lock_term(tenure->lock);
    return ready && operator_present(tenure) ? STANDING_ACTIVE : STANDING_PENDING;
}

char *tenure_explain(const struct tenure *tenure)
{
    const char *name = tenure->lease_name, *problem = lock_problem(tenure->lock);
    enum lock_state state = lock_state(tenure->lock);
    if (tenure->stopping)
        return xstrdup("this sidecar is stopping");
    if (!operator_present(tenure))
        return xstrdup("no operator is connected to this sidecar");
    if (state == LOCK_WAITING)
        return format("the Lease %s is held by %s", name, lock_holder(tenure->lock));
    if (state == LOCK_SETTLING)
        return format("the Lease %s was not released, so its last holder's writes may still land",
                      name);
    if (state == LOCK_HELD)
        return format("this pod has taken the Lease %s and is listing afresh", name);
    return format("this pod has not %s the Lease %s%s%s",
                  state == LOCK_LAPSED ? "renewed" : "taken", name, problem ? ": " : "",
                  or_empty(problem));
}

const struct roster *tenure_roster(const struct tenure *tenure)
{
    return &tenure->roster;
}

static void loan_free(struct loan *loan)
{
    vec_remove(&loan->tenure->loans, loan);
    lock_free(loan->lock);
    free(loan->owner);
    free(loan);
}

static void follow_term(struct tenure *tenure)
{
    struct sidecar *sidecar = tenure->sidecar;
    enum lock_state state = lock_state(tenure->lock);
    unsigned term = lock_term(tenure->lock);
    if (state == LOCK_LAPSED || lock_problem(tenure->lock))
        roster_doubt(&tenure->roster, clock_now());
    tenure->lapsed |= state == LOCK_LAPSED;
    if (state != LOCK_HELD)
        return;

    if (tenure->lapsed || tenure->listed_term != term) {
        tenure->listed_term = term;
        tenure->roster_listing = true;
        watch_relist(tenure->roster_watch);
        ledger_relist(&sidecar->ledger);
    } else if (!tenure->roster_listing && ledger_listed(&sidecar->ledger)) {
        tenure->ready_term = term;
    }
    if (tenure->lapsed) {
        tenure->lapsed = false;
        roster_doubt(&tenure->roster, clock_now());
        tenure->handler.reconnected(sidecar);
    }
}

static void announce_changes(struct tenure *tenure)
{
    int64_t now = clock_now();
    bool active = tenure_standing(tenure) == STANDING_ACTIVE;
    AUTO_FREE char *why = active ? NULL : tenure_explain(tenure);
    AUTO_BUF struct buf situation = { 0 };
    buf_printf(&situation, active ? "writing as %s" : "not writing: %s",
               active ? tenure->sidecar->me : why);
    VEC_FOREACH (const struct owner *, owner, &tenure->roster.owners) {
        if (!same(owner->id, tenure->sidecar->me))
            buf_printf(&situation, "; %s is %s", owner->id,
                       liveness_name(owner_liveness(owner, now)));
        if (owner_alive(owner, now))
            timer_by(tenure->review, lease_alive_until(&owner->lease));
    }
    VEC_FOREACH (const struct loan *, loan, &tenure->loans)
        if (loan_held(loan, loan->owner))
            buf_printf(&situation, "; holding the Lease of %s", loan->owner);
    if (same(buf_text(&situation), tenure->situation))
        return;
    log_info("%s", buf_text(&situation));
    set_string(&tenure->situation, buf_text(&situation));
    tenure->handler.changed(tenure->sidecar);
}

static void review(void *arg)
{
    struct tenure *tenure = arg;
    int64_t now = clock_now();
    if (operator_present(tenure))
        lock_want(tenure->lock, true);
    else if (!tenure->writes && now >= tenure->unsettled_until)
        lock_want(tenure->lock, false);
    timer_by(tenure->review, now < tenure->gone_at ? tenure->gone_at : 0);
    timer_by(tenure->review, now < tenure->unsettled_until ? tenure->unsettled_until : 0);

    for (size_t i = tenure->loans.count; i-- > 0;) {
        struct loan *loan = tenure->loans.items[i];
        lock_want(loan->lock, loan->users > 0);
        if (lock_at_rest(loan->lock))
            loan_free(loan);
    }
    follow_term(tenure);
    announce_changes(tenure);
    if (tenure->stopping && lock_at_rest(tenure->lock) && !tenure->loans.count)
        daemon_exit(tenure->sidecar->daemon);
}

void tenure_review(struct tenure *tenure)
{
    timer_after(tenure->review, 0);
}

static void on_lock_changed(void *arg)
{
    tenure_review(arg);
}

static void decorate(json_t *metadata, void *arg)
{
    struct tenure *tenure = arg;
    struct sidecar *sidecar = tenure->sidecar;
    json_t *labels = json_ensure_object(metadata, "labels");
    json_t *annotations = json_ensure_object(metadata, "annotations");
    AUTO_FREE char *report = tenure->handler.report(sidecar);
    json_object_set_new(labels, OPERATOR_LABEL, json_string(sidecar->options->operator));
    json_object_set_new(labels, OWNER_ID_LABEL, json_string(sidecar->me));
    json_object_set_new(annotations, REPORT_ANNOTATION, json_string(report));
    if (!json_object_get(metadata, "uid"))
        json_object_set_new(annotations, CREATED_ANNOTATION,
                            json_string(format_micro_time(clock_wall()).text));
}

static void on_roster_begin(void *arg)
{
    struct tenure *tenure = arg;
    tenure->roster_listing = true;
    roster_list_begin(&tenure->roster);
}

static void on_lease(struct span lease, bool gone, void *arg)
{
    struct tenure *tenure = arg;
    const struct owner *owner = roster_see(&tenure->roster, lease, gone, clock_now(), clock_wall());
    if (owner)
        ledger_note_id(&tenure->sidecar->ledger, owner->id);
    if (owner && owner_liveness(owner, clock_now()) == OWNER_STOPPED) {
        if (same(owner->id, tenure->sidecar->me) && lock_state(tenure->lock) == LOCK_WAITING)
            lock_poke(tenure->lock);
        VEC_FOREACH (struct loan *, loan, &tenure->loans)
            if (same(loan->owner, owner->id) && lock_state(loan->lock) == LOCK_WAITING)
                lock_poke(loan->lock);
    }
    tenure_review(tenure);
}

static void on_roster_end(void *arg)
{
    struct tenure *tenure = arg;
    tenure->roster_listing = false;
    roster_list_end(&tenure->roster);
    tenure_review(tenure);
}

static void on_roster_failed(const struct error *err, void *arg)
{
    log_debug("cannot watch the owners' Leases: %s", err->message);
    roster_doubt(&((struct tenure *)arg)->roster, clock_now());
}

static struct lock_options lock_options(const struct sidecar *sidecar, const char *name)
{
    return (struct lock_options){ .namespace = kube_namespace(sidecar->kube),
                                  .name = name,
                                  .role = sidecar->me,
                                  .duration_ms = sidecar->options->lease_duration,
                                  .write_timeout_ms = sidecar->options->write_timeout };
}

struct tenure *tenure_new(struct sidecar *sidecar, const struct tenure_handler *handler)
{
    static const struct lock_handler own = { on_lock_changed, decorate };
    static const struct watch_handler leases = { on_roster_begin, on_lease, on_roster_end,
                                                 on_roster_failed, NULL };
    struct tenure *tenure = NEW(struct tenure);
    tenure->sidecar = sidecar;
    tenure->handler = *handler;
    tenure->lease_name = owner_lease_name(sidecar->options->operator, sidecar->me);
    tenure->review = timer_new(kube_loop(sidecar->kube), review, tenure);
    struct lock_options options = lock_options(sidecar, tenure->lease_name);
    tenure->lock = lock_new(sidecar->kube, &options, &own, tenure);

    AUTO_FREE char *selector = format(OPERATOR_LABEL "=%s", sidecar->options->operator);
    struct watch_options watch = { .kind = &kind_lease,
                                   .namespace = options.namespace,
                                   .label_selector = selector };
    tenure->roster_watch = watch_start(sidecar->kube, &watch, &leases, tenure);
    return tenure;
}

void tenure_free(struct tenure *tenure)
{
    if (!tenure)
        return;
    while (tenure->loans.count)
        loan_free(tenure->loans.items[0]);
    vec_free(&tenure->loans);
    lock_free(tenure->lock);
    watch_stop(tenure->roster_watch);
    roster_free(&tenure->roster);
    timer_free(tenure->review);
    free(tenure->lease_name);
    free(tenure->situation);
    free(tenure);
}

void tenure_connected(struct tenure *tenure, bool connected)
{
    if (connected == tenure->connected)
        return;
    tenure->connected = connected;
    tenure->gone_at = connected ? 0 : clock_now() + tenure->sidecar->options->lease_duration / 3;
    tenure_review(tenure);
}

void tenure_report(struct tenure *tenure)
{
    if (lock_state(tenure->lock) == LOCK_HELD)
        lock_poke(tenure->lock);
}

void tenure_stop(struct tenure *tenure)
{
    tenure->stopping = true;
    tenure_review(tenure);
}

void tenure_write_begins(struct tenure *tenure)
{
    tenure->writes++;
}

int64_t tenure_write_ends(struct tenure *tenure, bool outcome_unknown)
{
    /* The server counts the timeout from the write's arrival, which was no later than now. */
    int64_t until = outcome_unknown ? clock_now() + tenure->sidecar->options->write_timeout : 0;
    tenure->unsettled_until = MAX(tenure->unsettled_until, until);
    if (!--tenure->writes && !operator_present(tenure))
        tenure_review(tenure);
    return until;
}

static struct loan *find_loan(struct tenure *tenure, const char *id)
{
    static const struct lock_handler borrowed = { .changed = on_lock_changed };
    VEC_FOREACH (struct loan *, loan, &tenure->loans)
        if (same(loan->owner, id))
            return loan;

    const struct owner *owner = roster_find(&tenure->roster, id);
    AUTO_FREE char *name = owner_lease_name(tenure->sidecar->options->operator, id);
    struct lock_options options = lock_options(tenure->sidecar, name);
    options.sight = owner ? &owner->lease : NULL;
    options.never_create = true;
    struct loan *loan = NEW(struct loan);
    *loan = (struct loan){ tenure, xstrdup(id),
                           lock_new(tenure->sidecar->kube, &options, &borrowed, tenure), 0 };
    vec_push(&tenure->loans, loan);
    return loan;
}

void tenure_borrow(struct tenure *tenure, struct loan **loan, const char *owner)
{
    struct loan *wanted = owner ? find_loan(tenure, owner) : NULL;
    if (wanted == *loan)
        return;
    if (*loan)
        (*loan)->users--;
    if (wanted)
        wanted->users++;
    *loan = wanted;
    tenure_review(tenure);
}

bool loan_held(const struct loan *loan, const char *owner)
{
    return loan && same(loan->owner, owner) && lock_state(loan->lock) == LOCK_HELD;
}
