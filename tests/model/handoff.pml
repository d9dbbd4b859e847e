/* One resource, two owner ids and two pods of each, as src/sidecar/policy/{move,write}.c,
 * src/sidecar/owner/lease.c and src/kube/lease/lock.c treat them. Each step is atomic, and any enabled
 * step may come next: so a pod may pause for any time, and one that never runs again has crashed.
 *
 * Each NO_... macro takes one protection out, and the check must then fail. */

/* In ticks. A real holder stops writing a third of the duration early, to allow for pauses and
 * drift. Here that margin is used up: it writes until the moment that its Lease is free. */
#define DURATION 1
#define WRITE_TIMEOUT 1
#define FLIGHT (WRITE_TIMEOUT + 1) /* a write can be sent at the very end of a tick */
#define DESIRES 2 /* how often the desired owner changes */

#define BLUE 0
#define GREEN 1
#define PODS 4
#define NOBODY 4
#define ID(p) ((p) / 2)

typedef Marks { bit owner; bit desired; byte claim = NOBODY }
typedef Lease {
    byte holder = NOBODY;
    byte age;  /* since its last renewal */
    byte owed  /* until the last holder's writes can no longer land */
}
typedef Pod {
    Marks seen;
    bool fresh;   /* `seen` is of the present resourceVersion */
    bool listed;  /* since it took its Lease */
    bool closed;  /* the fence */
    byte write;   /* for how long its operator's write may still land */
    byte patch;   /* and its patch that moves the label to the desired owner */
    bool doubt;   /* it has not seen what became of that patch */
    bool covers;  /* that write answers the change */
    bool todo;    /* its operator has an event that it has not acted on */
    bool missed   /* a write was refused although the resource is this owner's */
}

Marks stored;
Lease lease[2];
Pod pod[PODS];
byte writer = NOBODY; /* the last pod whose fence passed a write */
byte desires;
bool changed, unreconciled;
hidden byte i, k, round, alive;

#define HOLDS(p, id) (lease[id].holder == p && lease[id].age < DURATION && lease[id].owed == 0)
#define ACTIVE(p) (HOLDS(p, ID(p)) && pod[p].listed)
#define FREE(id) (lease[id].holder == NOBODY || lease[id].age == DURATION)
#define MINE(p) (pod[p].seen.owner == ID(p))
#define WANTED(p) (pod[p].seen.desired == ID(p) && !MINE(p))
#define CLAIMED(p) (pod[p].seen.claim == ID(p))
#define LEAVING(p) (MINE(p) && pod[p].seen.desired != ID(p) && pod[p].seen.claim == 1 - ID(p))
#define BORROWS(p) (ACTIVE(p) && WANTED(p) && CLAIMED(p))

/* The API server */

/* A new resourceVersion: caches lag, conditional patches fail, and the owner's operators hear. */
inline bump() {
    for (i : 0 .. PODS - 1) {
        pod[i].fresh = false;
        pod[i].patch = 0;
        pod[i].todo = unreconciled && ID(i) == stored.owner
    }
    skip /* a d_step must not end in a loop */
}

inline write_lands(p) {
    assert(stored.owner == ID(p) && writer == p); /* H1 */
    if
    :: pod[p].covers ->
        unreconciled = false;
        for (i : 0 .. PODS - 1) { pod[i].todo = false; pod[i].missed = false }
    :: else
    fi;
    pod[p].write = 0;
    pod[p].covers = false;
    writer = NOBODY
}

inline patch_lands() {
    stored.owner = stored.desired;
    stored.claim = NOBODY;
    bump()
}

inline tick() {
    for (i : 0 .. 1) {
        lease[i].age = lease[i].age + (lease[i].holder != NOBODY && lease[i].age < DURATION);
        lease[i].owed = lease[i].owed - (lease[i].owed > 0)
    }
    for (i : 0 .. PODS - 1) {
        if
        :: pod[i].write == 1 -> /* it timed out, and the operator will try again */
            pod[i].todo = pod[i].todo || pod[i].covers;
            pod[i].covers = false;
            writer = (writer == i -> NOBODY : writer)
        :: else
        fi;
        pod[i].write = pod[i].write - (pod[i].write > 0);
        pod[i].patch = pod[i].patch - (pod[i].patch > 0)
    }
}

/* Leases */

/* A pod without its Lease has the worst cache there is: one that says that it owns the resource. */
inline stand_by(q) {
    pod[q].seen.owner = ID(q);
    pod[q].seen.desired = ID(q);
    pod[q].seen.claim = NOBODY;
    pod[q].fresh = false;
    pod[q].closed = false;
    pod[q].doubt = false;
#ifdef NO_RELIST
    pod[q].listed = true
#else
    pod[q].listed = false
#endif
}

inline pass_lease(id, to) {
    if
    :: ID(lease[id].holder) == id -> stand_by(lease[id].holder)
    :: else
    fi;
#ifndef NO_TAKEOVER_WAIT
    lease[id].owed = (lease[id].holder != NOBODY && to != NOBODY -> WRITE_TIMEOUT : 0);
#endif
    lease[id].holder = to;
    lease[id].age = 0
}

#define MAY_GIVE_UP(p, id) \
    (lease[id].holder == p && lease[id].owed == 0 && pod[p].write == 0 && pod[p].patch == 0)

/* The sidecar */

inline read_live(p) {
    pod[p].seen.owner = stored.owner;
    pod[p].seen.desired = stored.desired;
    pod[p].seen.claim = stored.claim;
    pod[p].fresh = true;
    pod[p].doubt = pod[p].patch > 0;
    pod[p].listed = pod[p].listed || HOLDS(p, ID(p))
}

#ifdef NO_FENCE
#define PASSES(p) ACTIVE(p)
#else
#define PASSES(p) (ACTIVE(p) && MINE(p) && !pod[p].closed)
#endif

/* The operator may write at any time, and does not try a refused write again. */
inline operator_writes(p) {
    if
    :: !MINE(p) -> read_live(p)
    :: else
    fi;
    if
    :: PASSES(p) ->
        pod[p].write = FLIGHT;
        pod[p].covers = unreconciled;
        writer = p
#ifndef NO_NUDGE
    :: else -> pod[p].missed = pod[p].missed || (unreconciled && MINE(p))
#else
    :: else
#endif
    fi;
    pod[p].todo = false
}

#ifdef NO_DRAIN
#define DRAINED(p) true
#else
#define DRAINED(p) (pod[p].write == 0)
#endif

inline send_patch(p) {
    pod[p].patch = FLIGHT;
    pod[p].doubt = true
}

/* plan_move(). A patch from a stale cache is a conflict, and so is left out. Without `goes`, the
 * resource is busy or the claimant looks dead. While a patch is in doubt there is no plan. */
inline plan(p, goes) {
    pod[p].closed = ACTIVE(p) && LEAVING(p) && goes;
    if
    :: ACTIVE(p) && pod[p].fresh ->
        if
        :: WANTED(p) && !CLAIMED(p) -> stored.claim = ID(p); bump()
        :: !WANTED(p) && CLAIMED(p) -> stored.claim = NOBODY; bump()
        :: pod[p].closed && DRAINED(p) -> send_patch(p)
        :: BORROWS(p) && HOLDS(p, 1 - ID(p)) -> send_patch(p)
        :: MINE(p) && !CLAIMED(p) && !pod[p].closed && pod[p].missed ->
            pod[p].missed = false;
            stored.claim = ID(p);
            bump()
        :: else
        fi
    :: else
    fi
}

/* H3: from whatever state faults have left, once they stop, the pods in the mask `alive` bring the
 * resource to its desired owner and reconcile the change. They take turns. */
#define SETTLED (!unreconciled && stored.owner == stored.desired)
#define WHEN(condition, action) if :: condition -> action :: else fi

inline calm() {
    for (round : 1 .. 16) {
        WHEN(SETTLED, break);
        for (k : 0 .. PODS - 1) {
            if
            :: alive & (1 << k) ->
                WHEN(lease[ID(k)].holder != k && FREE(ID(k)), pass_lease(ID(k), k));
                WHEN(lease[ID(k)].holder == k, lease[ID(k)].age = 0; read_live(k));
                WHEN(BORROWS(k) && lease[1 - ID(k)].holder != k && FREE(1 - ID(k)) &&
                     alive == 1 << k, pass_lease(1 - ID(k), k));
                WHEN(lease[1 - ID(k)].holder == k, lease[1 - ID(k)].age = 0);
                WHEN(!WANTED(k) && MAY_GIVE_UP(k, 1 - ID(k)), pass_lease(1 - ID(k), NOBODY));
                WHEN(pod[k].todo && pod[k].write == 0, operator_writes(k));
                WHEN(pod[k].write > 0, write_lands(k));
                WHEN(!pod[k].doubt, plan(k, true));
                WHEN(pod[k].patch > 0, patch_lands())
            :: else
            fi
        }
        tick()
    }
    assert(SETTLED) /* H3 */
}

/* The pods of an id are alike, so the second steps in only while the first is engaged. */
#define NEEDED(p) (p % 2 == 0 || lease[0].holder == p - 1 || lease[1].holder == p - 1 || \
                   pod[p - 1].write || pod[p - 1].patch)

proctype sidecar(byte p) {
end:
    do
    :: d_step { lease[ID(p)].holder != p && FREE(ID(p)) && NEEDED(p) -> pass_lease(ID(p), p) }
    :: d_step { lease[ID(p)].holder == p && lease[ID(p)].age -> lease[ID(p)].age = 0 }
    :: d_step { MAY_GIVE_UP(p, ID(p)) -> pass_lease(ID(p), NOBODY) }

    :: d_step { BORROWS(p) && lease[1 - ID(p)].holder != p && FREE(1 - ID(p)) ->
                pass_lease(1 - ID(p), p) }
    :: d_step { lease[1 - ID(p)].holder == p -> lease[1 - ID(p)].age = 0 }
    :: d_step { MAY_GIVE_UP(p, 1 - ID(p)) -> pass_lease(1 - ID(p), NOBODY) }

    :: d_step { (HOLDS(p, ID(p)) || pod[p].listed) && !(pod[p].fresh && !pod[p].doubt) ->
                read_live(p) }
    :: d_step { pod[p].listed && !pod[p].doubt -> plan(p, true) }
    :: d_step { pod[p].closed && !pod[p].doubt -> plan(p, false) }
    :: d_step { pod[p].write == 0 && (pod[p].listed || pod[p].todo) -> operator_writes(p) }

    /* These two also happen after a crash. */
    :: d_step { pod[p].write > 0 -> write_lands(p) }
    :: d_step { pod[p].patch > 0 -> patch_lands() }
    od
}

init {
    atomic {
        d_step { for (k : 0 .. PODS - 1) { stand_by(k) } skip }
        run sidecar(0); run sidecar(1); run sidecar(2); run sidecar(3)
    }
    do
    :: d_step { tick(); skip }
    :: d_step { desires < DESIRES -> desires++; stored.desired = 1 - stored.desired; bump() }
    :: d_step { !changed -> changed = true; unreconciled = true; bump() }
    /* All pods live on, or just one of the desired owner's. */
    :: d_step { !SETTLED -> alive = 15; calm() }
    :: d_step { !SETTLED -> alive = 1 << (2 * stored.desired); calm() }
    od
}
