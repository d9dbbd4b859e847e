#include "rollout/status.h"

#include "base/duration.h"
#include "base/text.h"

static const char *const phase_names[] = {
    [PHASE_PENDING] = "Pending",
    [PHASE_PROGRESSING] = "Progressing",
    [PHASE_PAUSED] = "Paused",
    [PHASE_COMPLETED] = "Completed",
    [PHASE_ROLLING_BACK] = "RollingBack",
    [PHASE_ROLLED_BACK] = "RolledBack",
    [PHASE_HALTED] = "Halted",
};
static const char *const stage_names[] = {
    [WAVE_MOVING] = "Moving",
    [WAVE_SOAKING] = "Soaking",
    [WAVE_AWAITING_PROMOTION] = "AwaitingPromotion",
    [WAVE_FINISHING] = "Finishing",
};
static const char *const request_names[] = {
    [REQUEST_PROMOTE] = "Promote",
    [REQUEST_ABORT] = "Abort",
    [REQUEST_RETRY] = "Retry",
};
static const char *const state_names[] = {
    [IN_FLIGHT_CHOSEN] = "Chosen",
    [IN_FLIGHT_MOVING] = "Moving",
    [IN_FLIGHT_AWAITING_RESTART] = "AwaitingRestart",
    [IN_FLIGHT_CHECKING] = "Checking",
    [IN_FLIGHT_RETURNING] = "Returning",
    [IN_FLIGHT_RECOVERING] = "Recovering",
};

/* Returns 0 if the name is not in the table. */
static size_t index_of(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 1; i < count; i++)
        if (same(names[i], name))
            return i;
    return 0;
}

#define PARSE(type, names, name) ((type)index_of(names, COUNT(names), name))

const char *rollout_phase_name(enum rollout_phase phase)
{
    return phase_names[phase];
}

enum rollout_phase rollout_phase_parse(const char *name)
{
    return PARSE(enum rollout_phase, phase_names, name);
}

void *rollout_status_alloc(struct rollout_status *status, size_t size)
{
    void *memory = xcalloc(1, size);
    vec_push(&status->allocations, memory);
    return memory;
}

const char *rollout_status_copy(struct rollout_status *status, const char *text)
{
    if (is_empty(text))
        return NULL;
    char *copy = xstrdup(text);
    vec_push(&status->allocations, copy);
    return copy;
}

void rollout_status_free(struct rollout_status *status)
{
    map_free(&status->unhealthy_periods);
    vec_free(&status->acknowledged);
    json_decref(status->had_workloads);
    vec_free(&status->in_flight);
    vec_free_all(&status->allocations);
}

static struct optional_count read_optional(const json_t *holder, const char *key)
{
    return (struct optional_count){ json_at(holder, key) != NULL, json_integer_at(holder, key) };
}

static struct rollout_condition read_condition(const json_t *stored, const char *type)
{
    const json_t *condition = status_find_condition(stored, type);
    return (struct rollout_condition){ same(json_string_at(condition, "status"), "True"),
                                       json_string_at(condition, "reason"),
                                       json_string_at(condition, "message") };
}

static void read_history(struct rollout_status *status, const json_t *history)
{
    status->run_count = MIN(json_array_size(history), MAX_RUNS);
    for (size_t i = 0; i < status->run_count; i++) {
        const json_t *run = json_array_get(history, i);
        status->history[i] = (struct rollout_run){
            .from = json_string_at(run, "from"),
            .to = json_string_at(run, "to"),
            .phase = rollout_phase_parse(json_string_at(run, "phase")),
            .reason = json_string_at(run, "reason"),
            .message = json_string_at(run, "message"),
            .started_at = status_time(run, "startedAt"),
            .finished_at = status_time(run, "finishedAt"),
        };
    }
}

static void read_in_flight(struct rollout_status *status, const json_t *list)
{
    json_t *stored;
    size_t index;
    status->has_in_flight = list != NULL;
    json_array_foreach (list, index, stored) {
        struct in_flight *entry = rollout_status_alloc(status, sizeof *entry);
        *entry = (struct in_flight){
            .resource = json_text_at(stored, "resource"),
            .state = PARSE(enum in_flight_state, state_names, json_string_at(stored, "state")),
            .since = status_time(stored, "since"),
            .message = json_string_at(stored, "message"),
            .again = json_is_true(json_at(stored, "again")),
            .unhealthy_at_move = json_is_true(json_at(stored, "unhealthyAtMove")),
            .healthy_since = status_time(stored, "healthySince"),
            .unhealthy_since = status_time(stored, "unhealthySince"),
            .unhealthy_ms = json_integer_at(stored, "unhealthyMs"),
        };
        vec_push(&status->in_flight, entry);
    }
}

static void read_unhealthy_periods(struct rollout_status *status, json_t *by_name)
{
    const char *name;
    json_t *stored;
    json_object_foreach (by_name, name, stored) {
        struct unhealthy_periods *periods = rollout_status_alloc(status, sizeof *periods);
        *periods = (struct unhealthy_periods){
            .name = name,
            .since = status_time(stored, "since"),
            .count = json_integer_at(stored, "count"),
            .ended_ms = read_optional(stored, "unhealthyMs"),
            .message = json_string_at(stored, "message"),
        };
        map_put(&status->unhealthy_periods, name, periods);
    }
}

static void read_counts(struct rollout_status *status, const json_t *stored)
{
    const json_t *counts = json_at(stored, "counts"), *waves = json_at(stored, "waves");
    status->counts.present = counts != NULL;
    status->counts.total = json_integer_at(counts, "total");
    status->counts.moved = json_integer_at(counts, "moved");
    status->counts.moving = json_integer_at(counts, "moving");
    status->counts.pinned = json_integer_at(counts, "pinned");
    status->counts.other = json_integer_at(counts, "other");
    status->counts.wave_count = MIN(json_array_size(waves), MAX_WAVES);
    for (size_t i = 0; i < status->counts.wave_count; i++) {
        status->counts.waves[i].size = json_integer_at(json_array_get(waves, i), "size");
        status->counts.waves[i].moved = json_integer_at(json_array_get(waves, i), "moved");
    }
    for (size_t i = 0; i < COUNT(status->counts.owners); i++) {
        const json_t *owner = json_array_get(json_at(stored, "owners"), i);
        status->counts.owners[i] = (struct owner_status){
            .id = json_text_at(owner, "id"),
            .state = json_text_at(owner, "state"),
            .resources = json_integer_at(owner, "resources"),
            .healthy = json_integer_at(owner, "healthy"),
        };
    }
}

void rollout_status_read(struct rollout_status *status, const json_t *object)
{
    const json_t *stored = json_at(object, "status");
    const json_t *before = json_at(stored, "sickBefore"), *rollback = json_at(stored, "rollback");
    *status = (struct rollout_status){
        .phase = rollout_phase_parse(json_string_at(stored, "phase")),
        .request = PARSE(enum rollout_request, request_names, json_string_at(stored, "request")),
        .target_version = json_string_at(stored, "targetVersion"),
        .observed_version = json_string_at(stored, "observedVersion"),
        .available = read_condition(stored, "Available"),
        .progressing = read_condition(stored, "Progressing"),
        .degraded = read_condition(stored, "Degraded"),
        .wave = read_optional(stored, "wave"),
        .stage = PARSE(enum wave_stage, stage_names, json_string_at(stored, "stage")),
        .deadline = status_time(stored, "deadline"),
        .wave_started_at = status_time(stored, "waveStartedAt"),
        .soak_started_at = status_time(stored, "soakStartedAt"),
        .check_unavailable_since = status_time(stored, "checkUnavailableSince"),
        .owner_down_since = status_time(stored, "ownerDownSince"),
        .owner_stops = read_optional(stored, "ownerStops"),
        .unhealthy_before = { .present = before != NULL,
                              .count = json_integer_at(before, "count") },
        .rollback = { .present = rollback != NULL,
                      .total = json_integer_at(rollback, "total"),
                      .returned = json_integer_at(rollback, "returned"),
                      .healthy_again = json_integer_at(rollback, "healthyAgain"),
                      .unchecked = json_integer_at(rollback, "unchecked") },
    };
    for (size_t i = 0; i < FIRST_NAMES; i++)
        status->unhealthy_before.names[i] =
            json_string_value(json_array_get(json_at(before, "names"), i));
    json_array_add_texts(json_at(stored, "acknowledged"), &status->acknowledged);
    status->had_workloads = json_incref(json_at(stored, "hadWorkloads"));
    read_history(status, json_at(stored, "history"));
    read_in_flight(status, json_at(stored, "inFlight"));
    read_unhealthy_periods(status, json_at(stored, "unhealthyPeriods"));
    read_counts(status, stored);
}

/* Takes over `value`. The key is set if `present` is true, and removed otherwise. */
static void set_if(json_t *holder, const char *key, bool present, json_t *value)
{
    if (present)
        json_object_set(holder, key, value);
    else
        json_object_del(holder, key);
    json_decref(value);
}

static void set_optional(json_t *holder, const char *key, struct optional_count count)
{
    set_if(holder, key, count.present, json_integer(count.value));
}

static void set_whole_seconds(json_t *holder, const char *key, int64_t wall)
{
    status_set_text(holder, key, wall ? format_time(wall).text : NULL);
}

static json_t *history_json(const struct rollout_status *status)
{
    json_t *history = json_array();
    for (size_t i = 0; i < status->run_count; i++) {
        const struct rollout_run *run = &status->history[i];
        json_t *stored = json_object();
        status_set_text(stored, "from", run->from);
        status_set_text(stored, "to", run->to);
        status_set_text(stored, "phase", phase_names[run->phase]);
        status_set_text(stored, "reason", run->reason);
        status_set_text(stored, "message", run->message);
        set_whole_seconds(stored, "startedAt", run->started_at);
        set_whole_seconds(stored, "finishedAt", run->finished_at);
        json_array_append_new(history, stored);
    }
    return history;
}

static json_t *in_flight_json(const struct rollout_status *status)
{
    json_t *list = json_array();
    VEC_FOREACH (const struct in_flight *, entry, &status->in_flight) {
        json_t *stored = json_object();
        status_set_text(stored, "resource", entry->resource);
        status_set_text(stored, "state", state_names[entry->state]);
        status_set_time(stored, "since", entry->since);
        status_set_text(stored, "message", entry->message);
        set_if(stored, "again", entry->again, json_true());
        set_if(stored, "unhealthyAtMove", entry->unhealthy_at_move, json_true());
        status_set_time(stored, "healthySince", entry->healthy_since);
        status_set_time(stored, "unhealthySince", entry->unhealthy_since);
        set_if(stored, "unhealthyMs", entry->unhealthy_ms != 0, json_integer(entry->unhealthy_ms));
        json_array_append_new(list, stored);
    }
    return list;
}

static json_t *unhealthy_periods_json(const struct rollout_status *status)
{
    json_t *by_name = json_object();
    MAP_FOREACH (const struct unhealthy_periods *, periods, &status->unhealthy_periods) {
        json_t *stored = json_build("{s:I}", "count", (json_int_t)periods->count);
        status_set_time(stored, "since", periods->since);
        set_optional(stored, "unhealthyMs", periods->ended_ms);
        status_set_text(stored, "message", periods->message);
        json_object_set_new(by_name, periods->name, stored);
    }
    return by_name;
}

static void write_counts(json_t *stored, const struct rollout_status *status)
{
    json_t *waves = json_array(), *owners = json_array();
    for (size_t i = 0; i < status->counts.wave_count; i++)
        json_array_append_new(waves, json_build("{s:I,s:I}", "size",
                                                (json_int_t)status->counts.waves[i].size, "moved",
                                                (json_int_t)status->counts.waves[i].moved));
    for (size_t i = 0; i < COUNT(status->counts.owners); i++) {
        const struct owner_status *owner = &status->counts.owners[i];
        json_array_append_new(owners,
                              json_build("{s:s,s:s,s:I,s:I}", "id", owner->id, "state",
                                         owner->state, "resources", (json_int_t)owner->resources,
                                         "healthy", (json_int_t)owner->healthy));
    }
    set_if(stored, "waves", status->counts.present, waves);
    set_if(stored, "owners", status->counts.present, owners);
    set_if(stored, "counts", status->counts.present,
           json_build("{s:I,s:I,s:I,s:I,s:I}", "total", (json_int_t)status->counts.total, "moved",
                      (json_int_t)status->counts.moved, "moving", (json_int_t)status->counts.moving,
                      "pinned", (json_int_t)status->counts.pinned, "other",
                      (json_int_t)status->counts.other));
}

static void write_lists_of_names(json_t *stored, const struct rollout_status *status)
{
    json_t *acknowledged = json_array(), *names = json_array();
    VEC_FOREACH (const char *, name, &status->acknowledged)
        json_array_append_new(acknowledged, json_printable(name));
    set_if(stored, "acknowledged", status->acknowledged.count > 0, acknowledged);
    set_if(stored, "hadWorkloads", json_object_size(status->had_workloads) > 0,
           json_incref(status->had_workloads));
    for (size_t i = 0; i < FIRST_NAMES && status->unhealthy_before.names[i]; i++)
        json_array_append_new(names, json_printable(status->unhealthy_before.names[i]));
    set_if(stored, "sickBefore", status->unhealthy_before.present,
           json_build("{s:I,s:o}", "count", (json_int_t)status->unhealthy_before.count, "names",
                      names));
}

static void write_condition(json_t *stored, const struct pass *pass, const char *type,
                            const struct rollout_condition *condition)
{
    status_condition(stored, pass, type, condition->is_true, condition->reason, condition->message);
}

json_t *rollout_status_write(const struct rollout_status *status, const struct pass *pass)
{
    json_t *stored = status_begin(pass);
    status_set_text(stored, "phase", phase_names[status->phase]);
    status_set_text(stored, "request", request_names[status->request]);
    status_set_text(stored, "targetVersion", status->target_version);
    status_set_text(stored, "observedVersion", status->observed_version);
    write_condition(stored, pass, "Available", &status->available);
    write_condition(stored, pass, "Progressing", &status->progressing);
    write_condition(stored, pass, "Degraded", &status->degraded);
    json_object_set_new(stored, "history", history_json(status));

    set_optional(stored, "wave", status->wave);
    status_set_text(stored, "stage", stage_names[status->stage]);
    status_set_time(stored, "deadline", status->deadline);
    status_set_time(stored, "waveStartedAt", status->wave_started_at);
    status_set_time(stored, "soakStartedAt", status->soak_started_at);
    status_set_time(stored, "checkUnavailableSince", status->check_unavailable_since);
    status_set_time(stored, "ownerDownSince", status->owner_down_since);
    set_optional(stored, "ownerStops", status->owner_stops);
    set_if(stored, "unhealthyPeriods", status->unhealthy_periods.count > 0,
           unhealthy_periods_json(status));
    set_if(stored, "inFlight", status->has_in_flight, in_flight_json(status));
    write_counts(stored, status);
    write_lists_of_names(stored, status);
    set_if(stored, "rollback", status->rollback.present,
           json_build("{s:I,s:I,s:I,s:I}", "total", (json_int_t)status->rollback.total, "returned",
                      (json_int_t)status->rollback.returned, "healthyAgain",
                      (json_int_t)status->rollback.healthy_again, "unchecked",
                      (json_int_t)status->rollback.unchecked));
    return stored;
}

json_t *rollout_status_write_finished(const struct pass *pass)
{
    json_t *stored = status_begin(pass), *condition;
    size_t index;
    json_object_del(stored, "request");
    json_object_set(stored, "operatorVersion", json_at(pass->object, "status.operatorVersion"));
    json_array_foreach (json_at(stored, "conditions"), index, condition)
        json_object_set(condition, "observedGeneration", json_at(stored, "observedGeneration"));
    return stored;
}
