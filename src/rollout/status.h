/* The status of an OperatorRollout as a struct. The status is all that the controller remembers of
 * a rollout: each pass reads it, changes the struct, and writes it back. deploy/crds/rollout.yaml
 * describes the stored form. Pure.
 *
 * Times are milliseconds since 1970. A time of 0, a NULL string and an enum's zero value are left
 * out of the stored status. */
#ifndef BATON_ROLLOUT_STATUS_H
#define BATON_ROLLOUT_STATUS_H

#include "rollout/view.h"

#define MAX_RUNS 10 /* the length of status.history */

enum rollout_phase {
    PHASE_NONE,
    PHASE_PENDING,
    PHASE_PROGRESSING,
    PHASE_PAUSED,
    PHASE_COMPLETED,
    PHASE_ROLLING_BACK,
    PHASE_ROLLED_BACK,
    PHASE_HALTED,
};

enum wave_stage {
    WAVE_NONE,
    WAVE_MOVING,
    WAVE_SOAKING,
    WAVE_AWAITING_PROMOTION,
    WAVE_FINISHING, /* the last wave is over, and the remaining resources move */
};

/* A command sets the request, and the controller removes it when it acts on it. */
enum rollout_request { REQUEST_NONE, REQUEST_PROMOTE, REQUEST_ABORT, REQUEST_RETRY };

enum in_flight_state {
    IN_FLIGHT_NONE,
    IN_FLIGHT_CHOSEN,           /* a wave has chosen the resource, which has no desired owner yet */
    IN_FLIGHT_MOVING,           /* the new version is the desired owner */
    IN_FLIGHT_AWAITING_RESTART, /* the resource has moved, and its operator must restart first */
    IN_FLIGHT_CHECKING,         /* the resource is settling under the new version */
    IN_FLIGHT_RETURNING,        /* a rollback is moving the resource to the old version */
    IN_FLIGHT_RECOVERING,       /* the resource is settling under the old version */
};

/* A number whose 0 is stored, and so differs from an absent key. */
struct optional_count {
    bool present;
    int64_t value;
};

/* An entry of status.inFlight: a resource that the rollout is waiting for. A resource is listed
 * before it is patched, so the list also counts the slots of spec.maxInFlight. */
struct in_flight {
    const char *resource;
    enum in_flight_state state;
    int64_t since;
    const char *message;
    bool again; /* the resource had settled after its move, and has been changed since */
    bool unhealthy_at_move;
    int64_t healthy_since;   /* when health.settle began to count */
    int64_t unhealthy_since; /* when the current unhealthy period within health.settle began */
    int64_t unhealthy_ms;    /* the total length of the earlier periods within health.settle */
};

/* An entry of status.unhealthyPeriods: how one resource or check has fared in the current wave. */
struct unhealthy_periods {
    const char *name;
    int64_t since; /* when the current period began; 0 while the resource or check is healthy */
    int64_t count;
    struct optional_count ended_ms; /* the total length of the soak's periods that have ended */
    const char *message;
};

/* An entry of status.history. */
struct rollout_run {
    const char *from, *to;
    enum rollout_phase phase;
    const char *reason; /* why the run failed, or NULL */
    const char *message;
    int64_t started_at, finished_at; /* rounded down to whole seconds */
};

struct rollback_counts {
    bool present;
    int64_t total, returned, healthy_again;
    int64_t unchecked; /* returned resources that stayed unhealthy, and were too many to list */
};

struct rollout_condition {
    bool is_true;
    const char *reason, *message;
};

struct rollout_status {
    enum rollout_phase phase;
    enum rollout_request request;
    const char *target_version, *observed_version;
    struct rollout_condition available, progressing, degraded;
    struct rollout_run history[MAX_RUNS]; /* the current run comes first */
    size_t run_count;

    struct optional_count wave; /* the number of the current wave, from 1 */
    enum wave_stage stage;
    int64_t deadline, wave_started_at, soak_started_at;
    int64_t check_unavailable_since, owner_down_since;
    struct optional_count owner_stops;
    struct map unhealthy_periods; /* of struct unhealthy_periods, by name */
    struct vec acknowledged;      /* the names that promotions have accepted; see obstacle.h */

    /* The resources in `in_flight` and `unhealthy_periods` that had workloads under the old
     * version, as an object from each key to the member's spec_hash. The status owns it. */
    json_t *had_workloads;

    bool has_in_flight;
    struct vec in_flight; /* of struct in_flight */

    /* The keys waves, counts and owners, which are set and removed together. */
    struct {
        bool present;
        int64_t total, moved, moving, pinned, other;
        struct {
            int64_t size, moved;
        } waves[MAX_WAVES];
        size_t wave_count;
        struct owner_status {
            const char *id, *state;
            int64_t resources, healthy;
        } owners[2]; /* the old version, then the new version */
    } counts;

    /* The key sickBefore: the resources that were unhealthy before they moved. */
    struct {
        bool present;
        int64_t count;
        const char *names[FIRST_NAMES]; /* unused entries are NULL */
    } unhealthy_before;

    struct rollback_counts rollback;

    /* Entries and copied strings live until rollout_status_free(), so a pointer to an entry stays
     * valid after the entry has left its list. */
    struct vec allocations;
};

/* Reads the status of an OperatorRollout. The struct borrows strings from `object`. */
void rollout_status_read(struct rollout_status *status, const json_t *object);
/* Returns the whole status to store for the object of `pass`. */
json_t *rollout_status_write(const struct rollout_status *status, const struct pass *pass);
/* Returns an ended rollout's stored status, with status.request removed and observedGeneration
 * updated. All else is kept, so that a newer Baton does not rewrite the result. */
json_t *rollout_status_write_finished(const struct pass *pass);
void rollout_status_free(struct rollout_status *status);

/* Returns zeroed memory that the status owns. */
void *rollout_status_alloc(struct rollout_status *status, size_t size);
/* Returns a copy of the text that the status owns, or NULL if the text is empty. */
const char *rollout_status_copy(struct rollout_status *status, const char *text);

/* Returns NULL for PHASE_NONE. */
const char *rollout_phase_name(enum rollout_phase phase);
/* Returns PHASE_NONE for NULL or an unknown name. */
enum rollout_phase rollout_phase_parse(const char *name);

#endif
