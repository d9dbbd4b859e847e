/* A simulated cluster for plan_nodes(), with versioned JSON objects, agents and the controller's
 * ReplicaSet. Each pass gets only what is stored, so every pass also tests recovery from a crash.
 * The simulation asserts that a node is cordoned and drained when it reboots, that every write has
 * a precondition, and that the leading controller is never evicted. */
#ifndef BATON_TESTS_NODE_FLEET_H
#define BATON_TESTS_NODE_FLEET_H

#include "unit.h"

#include "base/duration.h"
#include "node/controller/plan.h"
#include "runtime/window.h"

#define SATURDAY_NOON 1767441600000
#define MAX_MACHINES 8

enum { NODES, UPDATES, PODS, STORES };

/* The state of a host that the API server does not see. */
struct machine {
    char name[2];
    int reboots;
    int64_t back_at, reboot_takes; /* `back_at` is 0 while the host is up. */
    bool current, silent, rolls_back, delays_update, kubelet_lags, apply_fails;
};

struct fleet {
    /* `stores` is the API server's state, and `seen` is the controller's cached copy. Each maps
     * names to objects. */
    json_t *object, *stores[STORES], *seen[STORES];
    struct machine machines[MAX_MACHINES];
    int size, most_down, moves, evictions;
    int64_t wall, version;
    /* chooses which writes are lost and which caches lag; 0 for no faults */
    unsigned fault_seed;
    const char *self, *eviction_refusal, *list_refusal, *busy_elsewhere;
    bool full, slow_pods;
    struct check_results checks;
    struct map failures;
    struct buf order; /* the names of the nodes, in the order in which they rebooted */
};

static inline bool inject_fault(struct fleet *fleet)
{
    fleet->fault_seed = fleet->fault_seed ? fleet->fault_seed * 1103515245U + 12345U : 0;
    return (fleet->fault_seed >> 16) % 3 == 1;
}

/* Parses JSON that is written with single quotes in place of double quotes. */
static inline json_t *PRINTF(1, 2) parse(const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *text = vformat(template, arguments);
    va_end(arguments);
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    json_t *value = json_parse(span_of(text));
    assert_non_null(value);
    return value;
}

static inline void merge(json_t *target, json_t *patch)
{
    const char *key;
    json_t *value;
    json_object_foreach (patch, key, value) {
        if (json_is_null(value))
            json_object_del(target, key);
        else if (json_is_object(value))
            merge(json_ensure_object(target, key), value);
        else
            json_object_set(target, key, value);
    }
}

static inline json_t *get(const struct fleet *fleet, int store, const char *name)
{
    return json_object_get(fleet->stores[store], name);
}

/* Creates or patches an object, and takes ownership of `patch`. */
static inline void put(struct fleet *fleet, int store, const char *name, json_t *patch)
{
    json_auto_t *owned = patch, *before = json_deep_copy(get(fleet, store, name));
    json_t *object = json_ensure_object(fleet->stores[store], name);
    merge(object, owned);
    if (json_equal(before, object))
        return;
    json_t *metadata = json_ensure_object(object, "metadata");
    json_object_set_new(metadata, "resourceVersion", json_sprintf("%d", (int)++fleet->version));
    json_object_set_new(metadata, "name", json_string(name));
    if (!before)
        json_object_set_new(metadata, "uid", json_sprintf("uid-%d", (int)fleet->version));
}

static inline void change(struct fleet *fleet, const char *patch)
{
    json_auto_t *parsed = parse("%s", patch);
    merge(fleet->object, parsed);
}

static inline void set_ready(struct fleet *fleet, const char *node, bool ready)
{
    put(fleet, NODES, node,
        parse("{'status':{'conditions':[{'type':'Ready','status':'%s'}]}}",
              ready ? "True" : "False"));
}

static inline void add_pod(struct fleet *fleet, const char *name, const char *node,
                           const char *more)
{
    put(fleet, PODS, name,
        parse("{'metadata':{'ownerReferences':[{'apiVersion':'apps/v1','kind':'ReplicaSet',"
              "'controller':true}]},'spec':{'nodeName':'%s'}}",
              node));
    put(fleet, PODS, name, parse("%s", more));
}

static inline void add_controller(struct fleet *fleet, const char *name, const char *node)
{
    add_pod(fleet, name, node, "{'metadata':{'labels':{'pod-template-hash':'h'}}}");
    put(fleet, PODS, name,
        parse("{'status':{'conditions':[%s]}}",
              *node ? "{'type':'Ready','status':'True'}"
                    : "{'type':'PodScheduled','status':'False','reason':'Unschedulable'}"));
    fleet->self = fleet->self ? fleet->self : name;
}

/* Creates the nodes a, b, c and so on. Each has an update due, and a pod named web-NODE. */
static inline void fleet_init(struct fleet *fleet, int size, const char *spec)
{
    *fleet = (struct fleet){ .size = size, .wall = SATURDAY_NOON };
    fleet->object = parse(
        "{'metadata':{'name':'all','generation':1,'finalizers':['baton.dev/restore-nodes']},'spec':"
        "{'maxUnavailable':1,'maxFailures':1,'updateTimeout':'1m','lastNode':'InPlace',"
        "'drain':{'timeout':'30s','excludeFromLoadBalancers':true}}}");
    json_auto_t *given = parse("%s", spec);
    merge(json_at(fleet->object, "spec"), given);
    for (int store = 0; store < STORES; store++)
        fleet->stores[store] = json_object();
    for (int i = 0; i < size; i++) {
        fleet->machines[i] = (struct machine){ { (char)('a' + i) }, .reboot_takes = 3 * SECOND };
        const char *name = fleet->machines[i].name;
        AUTO_FREE char *pod = format("web-%s", name);
        put(fleet, NODES, name,
            parse("{'metadata':{'labels':{'zone':'z%d'}},'status':{'nodeInfo':{'bootID':'0'}}}",
                  i % 2));
        set_ready(fleet, name, true);
        add_pod(fleet, pod, name, "{}");
    }
}

static inline void forget_failures(struct fleet *fleet)
{
    MAP_FOREACH (struct failure *, failure, &fleet->failures) {
        free(failure->name);
        free(failure);
    }
    map_free(&fleet->failures);
    fleet->failures = (struct map){ 0 };
}

static inline void fleet_free(struct fleet *fleet)
{
    for (int store = 0; store < STORES; store++) {
        json_decref(fleet->stores[store]);
        json_decref(fleet->seen[store]);
    }
    forget_failures(fleet);
    json_decref(fleet->object);
    buf_free(&fleet->order);
}

#define FLEET(name, size, spec)                 \
    AUTO(fleet_free) struct fleet name = { 0 }; \
    fleet_init(&(name), size, spec)

static inline bool is_cordoned(const struct fleet *fleet, const char *node)
{
    return json_is_true(json_at(get(fleet, NODES, node), "spec.unschedulable"));
}

static inline void begin_reboot(struct fleet *fleet, struct machine *machine)
{
    AUTO_FREE char *pod = format("web-%s", machine->name);
    assert_true(is_cordoned(fleet, machine->name));
    assert_true(!same(json_string_at(get(fleet, PODS, pod), "spec.nodeName"), machine->name) ||
                fleet->size == 1);
    put(fleet, UPDATES, machine->name,
        parse("{'status':{'step':'Rebooting','rebootFrom':'%d'}}", machine->reboots++));
    machine->back_at = fleet->wall + machine->reboot_takes;
    buf_add_text(&fleet->order, machine->name);
}

/* Simulates one step of a node's agent. A rebooting Node stays Ready, as a real one does at
 * first. */
static inline void play_agent(struct fleet *fleet, struct machine *machine)
{
    const char *name = machine->name;
    const json_t *update = get(fleet, UPDATES, name);
    if (!update || !get(fleet, NODES, name) || fleet->wall < machine->back_at)
        return;
    if (!machine->kubelet_lags)
        put(fleet, NODES, name, parse("{'status':{'nodeInfo':{'bootID':'%d'}}}", machine->reboots));
    if (machine->silent)
        return;
    const char *action = json_string_at(update, "spec.action"),
               *attempt = json_string_at(update, "spec.attempt");
    if (machine->back_at) {
        machine->back_at = 0;
        machine->current = !machine->rolls_back;
        put(fleet, UPDATES, name,
            parse("{'status':{'step':%s}}",
                  machine->current ? "'Rebooted'" : "'Failed','reason':'RolledBack'"));
    } else if (!same(action, "Wait") && !machine->current &&
               !same(attempt, json_string_at(update, "status.attempt"))) {
        put(fleet, UPDATES, name, parse("{'status':{'step':'Prepared','attempt':'%s'}}", attempt));
    } else if (same(action, "Update") && same(json_string_at(update, "status.step"), "Prepared") &&
               !machine->delays_update) {
        if (machine->apply_fails)
            put(fleet, UPDATES, name, parse("{'status':{'step':'Failed','reason':'ApplyFailed'}}"));
        else
            begin_reboot(fleet, machine);
    }
    put(fleet, UPDATES, name,
        json_build("{s:{s:b,s:s?}}", "status", "updateAvailable", !machine->current, "rollCall",
                   json_string_at(update, "spec.rollCall")));
}

static inline void play_replica_set(struct fleet *fleet)
{
    const char *place = "";
    if (!same(fleet->self, "baton-1"))
        return;
    if (json_at(get(fleet, PODS, "baton-1"), "metadata.labels.pod-template-hash")) {
        json_object_del(fleet->stores[PODS], "baton-2");
        return;
    }
    for (int i = 0; i < fleet->size && !fleet->full; i++)
        if (!json_array_size(json_at(get(fleet, NODES, fleet->machines[i].name), "spec.taints")))
            place = fleet->machines[i].name;
    if (!get(fleet, PODS, "baton-2"))
        add_controller(fleet, "baton-2", place);
}

static inline void read_into(struct map *map, const json_t *object,
                             const struct cache_handler *reader)
{
    AUTO_FREE char *text = json_text(object);
    const char *name = json_string_at(object, "metadata.name");
    struct meta meta;
    meta_read(span_of(text), &meta);
    void *data = reader->extract(span_of(text), &meta, NULL, NULL);
    if (!data)
        return;
    struct cached *entry = xcalloc(1, sizeof *entry + strlen(name) + 1);
    *entry = (struct cached){ "ns", name, json_string_at(object, "metadata.uid"),
                              strtoll(json_string_at(object, "metadata.resourceVersion"), NULL, 10),
                              .data = data };
    stpcpy(entry->key, name);
    map_put(map, entry->key, entry);
}

static inline void release_all(struct map *map, const struct cache_handler *reader)
{
    MAP_FOREACH (struct cached *, entry, map) {
        (reader->release ? reader->release : free)(entry->data);
        free(entry);
    }
    map_free(map);
}

static inline void decide(struct fleet *fleet, struct plan *plan)
{
    struct map nodes = { 0 }, updates = { 0 }, controller_pods = { 0 }, agents = { 0 },
               pods[MAX_MACHINES] = { 0 };
    struct active_node listings[MAX_MACHINES];
    struct node_view view = {
        true, NULL, &nodes, &updates, .controller_pods = &controller_pods, .stopped_agents = &agents
    };
    const char *name;
    json_t *object;
    size_t index;
    json_object_foreach (fleet->seen[NODES], name, object)
        read_into(&nodes, object, &node_reader);
    json_object_foreach (fleet->seen[UPDATES], name, object)
        read_into(&updates, object, &node_update_reader);
    json_object_foreach (fleet->seen[PODS], name, object) {
        const char *node = json_string_at(object, "spec.nodeName");
        if (after_prefix(name, "baton-"))
            read_into(&controller_pods, object, &controller_pod_reader);
        if (after_prefix(name, "agent-"))
            read_into(&agents, object, &stopped_agent_reader);
        if (*node)
            read_into(&pods[*node - 'a'], object, &pod_reader);
    }
    AUTO_STRINGS struct vec watched = { 0 };
    json_array_foreach (json_at(fleet->object, "status.active"), index, object)
        strings_add(&watched, json_string_at(object, "node"));
    MAP_FOREACH (const struct cached *, entry, &nodes)
        if (((const struct node *)entry->data)->control_plane)
            strings_add(&watched, entry->name);
    VEC_FOREACH (const char *, node, &watched) {
        const struct cached *entry = map_get(&nodes, node);
        listings[*node - 'a'] = (struct active_node){
            .pods = fleet->list_refusal ? NULL : &pods[*node - 'a'],
            .after_cordon = entry && ((const struct node *)entry->data)->unschedulable,
            .problem = fleet->list_refusal,
        };
        map_put(&view.pods, node, &listings[*node - 'a']);
    }
    view.self = map_get(&controller_pods, or_empty(fleet->self));
    strings_add(&view.rollouts, "all");
    strings_add(&view.busy_elsewhere, or_empty(fleet->busy_elsewhere));
    const json_t *window = json_at(fleet->object, "spec.window");
    assert_int_equal(
        window_is_open_at(window, fleet->wall, &view.window_open, &(struct error){ 0 }), 0);
    view.checks = fleet->checks;

    plan_nodes(
        &(struct pass){ fleet->object, &fleet->failures, .now = fleet->wall, .wall = fleet->wall },
        &view, plan);
    release_all(&nodes, &node_reader);
    release_all(&updates, &node_update_reader);
    release_all(&controller_pods, &controller_pod_reader);
    release_all(&agents, &stopped_agent_reader);
    for (int i = 0; i < MAX_MACHINES; i++)
        release_all(&pods[i], &pod_reader);
    map_free(&view.pods);
    vec_free_all(&view.rollouts);
    vec_free_all(&view.busy_elsewhere);
}

static inline void evict(struct fleet *fleet, const struct step *step, const json_t *body)
{
    const char *name = json_string_at(body, "metadata.name"),
               *uid = json_string_at(body, "deleteOptions.preconditions.uid");
    assert_non_null(uid);
    assert_false(same(name, fleet->self));
    fleet->evictions++;
    if (fleet->eviction_refusal) {
        struct failure *failure = NEW(struct failure);
        *failure =
            (struct failure){ xstrdup(step->name), .message = (char *)fleet->eviction_refusal };
        map_put(&fleet->failures, failure->name, failure);
    } else if (same(uid, json_string_at(get(fleet, PODS, name), "metadata.uid"))) {
        if (fleet->slow_pods)
            put(fleet, PODS, name,
                parse("{'metadata':{'deletionTimestamp':'2026-01-03T12:00:00Z'}}"));
        else
            json_object_del(fleet->stores[PODS], name);
    }
}

static inline void execute_step(struct fleet *fleet, const struct step *step)
{
    json_auto_t *body = json_parse(span_of(step->body));
    const char *name = strrchr(step->path, '/') + 1;
    int store = strstr(step->path, "/nodeupdates") ? UPDATES
                : strstr(step->path, "/pods/")     ? PODS
                                                   : NODES;
    if (strstr(step->path, "/noderollouts/")) {
        merge(fleet->object, body);
    } else if (same(name, "eviction")) {
        evict(fleet, step, body);
    } else if (same(step->method, "POST")) {
        if (!get(fleet, store, json_string_at(body, "metadata.name")))
            put(fleet, store, json_string_at(body, "metadata.name"), json_incref(body));
    } else {
        bool deletes = same(step->method, "DELETE");
        const char *version = json_string_at(body, deletes ? "preconditions.resourceVersion"
                                                           : "metadata.resourceVersion");
        assert_non_null(version);
        if (!same(version, json_string_at(get(fleet, store, name), "metadata.resourceVersion")))
            return;
        if (deletes)
            json_object_del(fleet->stores[store], name);
        else
            put(fleet, store, name, json_incref(body));
    }
}

static inline void sync_cache(struct fleet *fleet, int store)
{
    json_decref(fleet->seen[store]);
    fleet->seen[store] = json_deep_copy(fleet->stores[store]);
}

/* Runs one pass on the controller's cached objects, and applies the plan. */
static inline void pass_once(struct fleet *fleet)
{
    AUTO(plan_free) struct plan plan = { 0 };
    decide(fleet, &plan);
    forget_failures(fleet);
    if (inject_fault(fleet))
        return;
    if (plan.status)
        json_object_set(fleet->object, "status", plan.status);
    VEC_FOREACH (const struct step *, step, &plan.steps)
        if (!inject_fault(fleet))
            execute_step(fleet, step);
    if (plan.yield) {
        fleet->self = "baton-2";
        fleet->moves++;
    }
}

static inline void tick(struct fleet *fleet)
{
    int down = 0;
    for (int i = 0; i < fleet->size; i++)
        play_agent(fleet, &fleet->machines[i]);
    play_replica_set(fleet);
    for (int store = 0; store < STORES; store++)
        if (!fleet->seen[store] || !inject_fault(fleet))
            sync_cache(fleet, store);
    pass_once(fleet);
    for (const struct machine *at = fleet->machines; at < fleet->machines + fleet->size; at++)
        down += get(fleet, NODES, at->name) && (is_cordoned(fleet, at->name) || at->back_at);
    fleet->most_down = MAX(fleet->most_down, down);
    fleet->wall += SECOND;
}

/* Runs for `duration`, or until the phase is UpToDate, and returns the phase. */
static inline const char *run_for(struct fleet *fleet, int64_t duration)
{
    int64_t end = fleet->wall + duration;
    do
        tick(fleet);
    while (fleet->wall < end && !same(json_string_at(fleet->object, "status.phase"), "UpToDate"));
    return or_empty(json_string_at(fleet->object, "status.phase"));
}

static inline const char *first_of(const struct fleet *fleet, const char *list, const char *member)
{
    const json_t *entries = json_object_get(json_at(fleet->object, "status"), list);
    return or_empty(json_string_at(json_array_get(entries, 0), member));
}

static inline void run_until(struct fleet *fleet, const char *list, const char *member,
                             const char *value)
{
    for (int i = 0; i < 300 && !same(first_of(fleet, list, member), value); i++)
        tick(fleet);
    assert_string_equal(first_of(fleet, list, member), value);
}

#define PAUSE "{'spec':{'paused':true}}"
#define RESUME "{'spec':{'paused':null}}"
#define DELETE "{'metadata':{'deletionTimestamp':'2026-01-03T12:00:00Z'}}"

static inline const char *reason(const struct fleet *fleet)
{
    return json_string_at(status_find_condition(json_at(fleet->object, "status"), "Progressing"),
                          "reason");
}

static inline void assert_restored(const struct fleet *fleet, const char *node)
{
    AUTO_FREE char *text = json_text(get(fleet, NODES, node));
    assert_false(is_cordoned(fleet, node));
    assert_null(strstr(text, UPDATING_TAINT));
    assert_null(strstr(text, CORDON_ANNOTATION));
    assert_null(strstr(text, LOAD_BALANCER_LABEL));
    assert_null(strstr(text, "scale-down-disabled"));
}

/* Asserts that the rollout finishes, and that the nodes rebooted in `order`. If `order` is NULL,
 * each node must have rebooted once, in any order. */
static inline void assert_finishes(struct fleet *fleet, const char *order)
{
    assert_string_equal(run_for(fleet, 15 * MINUTE), "UpToDate");
    if (order)
        assert_string_equal(buf_text(&fleet->order), order);
    for (int i = 0; i < fleet->size; i++) {
        assert_true(order || fleet->machines[i].reboots == 1);
        if (get(fleet, NODES, fleet->machines[i].name))
            assert_restored(fleet, fleet->machines[i].name);
    }
}

static inline void run_until_reboot(struct fleet *fleet)
{
    run_until(fleet, "active", "message", "waiting for the node to reboot");
}

#define OWNER(group)                                        \
    "{'metadata':{'ownerReferences':[{'apiVersion':'" group \
    "/v1','kind':'DaemonSet','controller':true}]}"

#define DAEMON OWNER("apps") "}"
#define STATIC_POD "{'metadata':{'annotations':{'kubernetes.io/config.mirror':'x'}}}"

static inline void report_pod(struct fleet *fleet, const char *name, bool ready, int restarts)
{
    put(fleet, PODS, name,
        parse("{'status':{'conditions':[{'type':'Ready','status':'%s'}],"
              "'containerStatuses':[{'restartCount':%d}]}}",
              ready ? "True" : "False", restarts));
}

#endif
