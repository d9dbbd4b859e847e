/* One resource under the hidden view, one operator process with a queue, and its sidecar, as
 * src/sidecar/policy/{view,write,move}.c, owner/restarter.c and store/deliveries.c treat them.
 * The other version only takes and releases the resource; handoff.pml has that protocol.
 *
 * Each NO_... macro takes one protection out, and the check must then fail. */

#define LAG 4 /* the most events that a watch is behind */

/* The API server */
bool mine, desired, claimed;
bool obsolete; /* the resource has a child that its operator ought to delete */
chan events = [LAG] of { bool }; /* whether each version is this owner's */

/* The operator process */
bool watching, cached;
bool todo;     /* it has an event that it has not acted on; it tries nothing again */
bool teardown; /* queued, for the resource that it saw disappear */
bool sweep;    /* queued, for the children of a resource that its list lacked */

/* The sidecar. All but `can_restart` last as long as the process. */
bool can_restart;
bool missed, shown_deleted, wants_restart;

hidden byte round, owned, shown;

#define WHEN(condition, action) if :: condition -> action :: else fi

#ifdef NO_RESTART_BEFORE_RETURN
#define NEEDS_RESTART false
#else
#define NEEDS_RESTART (shown_deleted && can_restart)
#endif

#if defined(NO_REFUSAL_AFTER_LIST)
#define MISLED shown_deleted
#elif defined(NO_REFUSAL_AFTER_DELETED)
#define MISLED (missed && !shown_deleted)
#else
#define MISLED missed
#endif

#define UPDATE_PASSES (mine && !NEEDS_RESTART)

inline bump() {
    WHEN(watching, events!mine)
}

/* decide_item(), and what an informer makes of it. */
inline deliver() {
    shown = owned && !NEEDS_RESTART;
    missed = missed || !shown;
    shown_deleted = shown_deleted || (cached && !shown);
    teardown = teardown || (cached && !shown);
    cached = shown;
    todo = shown
}

inline next_event() {
    events?owned;
    deliver()
}

inline end_watch() {
    do
    :: events?_
    :: empty(events) -> break
    od;
    watching = false
}

inline list() {
    watching = true;
    owned = mine;
    deliver();
    sweep = sweep || !cached
}

inline end_process() {
    end_watch();
    cached = false; todo = false; teardown = false; sweep = false
}

inline forget() {
    missed = false; shown_deleted = false; wants_restart = false
}

inline restart() {
    end_process();
    forget()
}

/* decide_write() for a delete or a scale to zero. */
inline operator_deletes(rightful) {
    if
    :: UPDATE_PASSES && !MISLED ->
        assert(rightful); /* H5 */
        obsolete = false
#ifndef NO_RESTART_AFTER_REFUSAL
    :: UPDATE_PASSES && MISLED -> wants_restart = true
#endif
    :: else
    fi
}

inline reconcile() {
    todo = false;
    WHEN(obsolete, operator_deletes(true))
}

/* It begins with an update that no fence can tell from a reconcile's. Only a restart stops that. */
inline run_teardown() {
    assert(!(teardown && UPDATE_PASSES && can_restart)); /* H5 */
    operator_deletes(!teardown)
}

inline run_sweep() {
    operator_deletes(!sweep)
}

/* plan_move() */
inline plan() {
    if
    :: NEEDS_RESTART && (mine || desired) ->
        wants_restart = true;
        WHEN(claimed, claimed = false; bump())
    :: !NEEDS_RESTART && !mine && desired != claimed && watching -> claimed = desired; bump()
    :: else
    fi
}

#define MAY_MOVE (mine != desired && (mine || claimed))

inline move() {
    mine = desired;
    claimed = false;
    bump()
}

/* From whatever state faults have left, once they stop, the resource comes to this version and is
 * shown to it. If the operator can be restarted, its rightful delete lands. */
#define SETTLED (mine && cached && !(obsolete && can_restart))

inline calm() {
    for (round : 1 .. 8) {
        WHEN(!watching, list());
        do
        :: nempty(events) -> next_event()
        :: empty(events) -> break
        od;
        WHEN(todo, reconcile());
        plan();
        WHEN(MAY_MOVE, move());
        WHEN(wants_restart && can_restart, restart())
    }
    assert(SETTLED)
}

init {
    if
    :: can_restart = true
    :: can_restart = false
    fi;
    do
    :: d_step { nfull(events) -> desired = !desired; bump() }
    :: d_step { nfull(events) && !obsolete -> obsolete = true; bump() }
    :: d_step { nfull(events) && MAY_MOVE -> move() }
    :: d_step { nfull(events) -> plan(); skip }
    :: d_step { wants_restart && can_restart -> restart() }

    :: d_step { !watching -> list() }
    :: d_step { nempty(events) -> next_event() }
    :: d_step { todo -> reconcile(); skip }
    /* A job that stays in the queue is one that is tried again. */
    :: d_step { teardown -> run_teardown(); skip }
    :: d_step { sweep -> run_sweep(); skip }
    :: d_step { teardown -> teardown = false }
    :: d_step { sweep -> sweep = false }

    /* The operator crashes, and the sidecar does not know. */
    :: d_step { end_process() }
    /* The sidecar crashes, and the operator lives on. */
    :: d_step {
        end_watch();
#ifdef NO_RECORD
        forget()
#endif
    }
    :: d_step { desired -> calm() }
    od
}
