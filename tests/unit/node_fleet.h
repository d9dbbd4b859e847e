/* A simulated cluster for plan_nodes(): JSON objects with versions, agents, and the controller's
 * ReplicaSet. Each pass gets only what is stored, so every step is also a recovery from a crash. */
#ifndef BATON_TESTS_NODE_FLEET_H
#define BATON_TESTS_NODE_FLEET_H

#include "unit.h"

#include "base/duration.h"
#include "node/plan.h"
#include "node/window.h"

#define SATURDAY_NOON 1767441600000
#define MAX_MACHINES 8

enum { NODES, RECORDS, PODS, STORES };

/* What the API server does not see of a node. */
struct machine {
    char name[2];
    int reboots;
    int64_t back_at, reboot_takes; /* the first is 0 while it is up */
    bool current, silent, rolls_back, holds_back, kubelet_lags;
};

struct fleet {
    json_t *object, *stores[STORES], *seen[STORES]; /* the last two by name */
    struct machine machines[MAX_MACHINES];
    int size, most_down, moves, evictions;
    int64_t wall, version;
    unsigned chance; /* of which writes are lost, and which views lag */
    const char *self, *eviction_refusal, *list_refusal;
    bool full, slow_pods;
    struct map failures;
    struct buf order; /* of reboots */
};

static bool sometimes(struct fleet *fleet)
{
    fleet->chance = fleet->chance ? fleet->chance * 1103515245U + 12345U : 0;
    return (fleet->chance >> 16) % 3 == 1;
}

/* JSON with ' for ". */
static json_t *PRINTF(1, 2) parse(const char *template, ...)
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

static void merge(json_t *target, json_t *patch)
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

static json_t *get(const struct fleet *fleet, int store, const char *name)
{
    return json_object_get(fleet->stores[store], name);
}

/* Creates or patches an object. Takes over `patch`. */
static void put(struct fleet *fleet, int store, const char *name, json_t *patch)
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

static void change(struct fleet *fleet, const char *patch)
{
    json_auto_t *parsed = parse("%s", patch);
    merge(fleet->object, parsed);
}

static void set_ready(struct fleet *fleet, const char *node, bool ready)
{
    put(fleet, NODES, node,
        parse("{'status':{'conditions':[{'type':'Ready','status':'%s'}]}}",
              ready ? "True" : "False"));
}

static void add_pod(struct fleet *fleet, const char *name, const char *node, const char *more)
{
    put(fleet, PODS, name,
        parse("{'metadata':{'ownerReferences':[{'apiVersion':'apps/v1','kind':'ReplicaSet',"
              "'controller':true}]},'spec':{'nodeName':'%s'}}",
              node));
    put(fleet, PODS, name, parse("%s", more));
}

static void add_controller(struct fleet *fleet, const char *name, const char *node)
{
    add_pod(fleet, name, node, "{'metadata':{'labels':{'pod-template-hash':'h'}}}");
    put(fleet, PODS, name,
        parse("{'status':{'conditions':[%s]}}",
              *node ? "{'type':'Ready','status':'True'}"
                    : "{'type':'PodScheduled','status':'False','reason':'Unschedulable'}"));
    fleet->self = fleet->self ? fleet->self : name;
}

/* Nodes a, b, c..., each with an update due and a pod web-NODE. */
static void fleet_init(struct fleet *fleet, int size, const char *spec)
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

static void forget_failures(struct fleet *fleet)
{
    MAP_FOREACH (struct failure *, failure, &fleet->failures) {
        free(failure->name);
        free(failure);
    }
    map_free(&fleet->failures);
    fleet->failures = (struct map){ 0 };
}

static void fleet_free(struct fleet *fleet)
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

static bool is_cordoned(const struct fleet *fleet, const char *node)
{
    return json_is_true(json_at(get(fleet, NODES, node), "spec.unschedulable"));
}

static void begin_reboot(struct fleet *fleet, struct machine *machine)
{
    AUTO_FREE char *pod = format("web-%s", machine->name);
    assert_true(is_cordoned(fleet, machine->name));
    assert_true(!same(json_string_at(get(fleet, PODS, pod), "spec.nodeName"), machine->name) ||
                fleet->size == 1);
    put(fleet, RECORDS, machine->name,
        parse("{'status':{'step':'Rebooting','rebootFrom':'%d'}}", machine->reboots++));
    machine->back_at = fleet->wall + machine->reboot_takes;
    buf_add_text(&fleet->order, machine->name);
}

/* A node that reboots goes on showing Ready, as a real one does at first. */
static void play_agent(struct fleet *fleet, struct machine *machine)
{
    const char *name = machine->name;
    const json_t *record = get(fleet, RECORDS, name);
    if (!record || !get(fleet, NODES, name) || fleet->wall < machine->back_at)
        return;
    if (!machine->kubelet_lags)
        put(fleet, NODES, name, parse("{'status':{'nodeInfo':{'bootID':'%d'}}}", machine->reboots));
    if (machine->silent)
        return;
    const char *action = json_string_at(record, "spec.action"),
               *attempt = json_string_at(record, "spec.attempt");
    if (machine->back_at) {
        machine->back_at = 0;
        machine->current = !machine->rolls_back;
        put(fleet, RECORDS, name,
            parse("{'status':{'step':%s}}",
                  machine->current ? "'Rebooted'" : "'Failed','reason':'RolledBack'"));
    } else if (!same(action, "Wait") && !same(attempt, json_string_at(record, "status.attempt"))) {
        put(fleet, RECORDS, name, parse("{'status':{'step':'Prepared','attempt':'%s'}}", attempt));
    } else if (same(action, "Update") && same(json_string_at(record, "status.step"), "Prepared") &&
               !machine->holds_back) {
        begin_reboot(fleet, machine);
    }
    put(fleet, RECORDS, name,
        json_build("{s:{s:b,s:s?}}", "status", "updateAvailable", !machine->current, "rollCall",
                   json_string_at(record, "spec.rollCall")));
}

static void play_replica_set(struct fleet *fleet)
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

static void read_into(struct map *map, const json_t *object, const struct cache_handler *reader)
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

static void release_all(struct map *map, const struct cache_handler *reader)
{
    MAP_FOREACH (struct cached *, entry, map) {
        (reader->release ? reader->release : free)(entry->data);
        free(entry);
    }
    map_free(map);
}

static void decide(struct fleet *fleet, struct plan *plan)
{
    struct map nodes = { 0 }, records = { 0 }, peers = { 0 }, pods[MAX_MACHINES] = { 0 };
    struct node_pods listings[MAX_MACHINES];
    struct node_view view = { true, NULL, &nodes, &records, .peers = &peers };
    const char *name;
    json_t *object;
    size_t index;
    json_object_foreach (fleet->seen[NODES], name, object)
        read_into(&nodes, object, &node_reader);
    json_object_foreach (fleet->seen[RECORDS], name, object)
        read_into(&records, object, &record_reader);
    json_object_foreach (fleet->seen[PODS], name, object) {
        const char *node = json_string_at(object, "spec.nodeName");
        if (after_prefix(name, "baton-"))
            read_into(&peers, object, &peer_reader);
        if (*node)
            read_into(&pods[*node - 'a'], object, &pod_reader);
    }
    json_array_foreach (json_at(fleet->object, "status.active"), index, object) {
        const char *node = json_string_at(object, "node");
        const struct cached *entry = map_get(&nodes, node);
        listings[index] = (struct node_pods){
            .pods = fleet->list_refusal ? NULL : &pods[*node - 'a'],
            .after_cordon = entry && ((const struct node *)entry->data)->unschedulable,
            .problem = fleet->list_refusal,
        };
        map_put(&view.pods, node, &listings[index]);
    }
    view.self = map_get(&peers, or_empty(fleet->self));
    strings_add(&view.rollouts, "all");
    const json_t *window = json_at(fleet->object, "spec.window");
    struct local_time time;
    assert_int_equal(local_time_in(NULL, fleet->wall, &time, &(struct error){ 0 }), 0);
    view.window_open = window_is_open(window, time);

    plan_nodes(&(struct pass){ fleet->object, &fleet->failures, fleet->wall, fleet->wall }, &view,
               plan);
    release_all(&nodes, &node_reader);
    release_all(&records, &record_reader);
    release_all(&peers, &peer_reader);
    for (int i = 0; i < MAX_MACHINES; i++)
        release_all(&pods[i], &pod_reader);
    map_free(&view.pods);
    vec_free_all(&view.rollouts);
}

static void evict(struct fleet *fleet, const struct step *step, const json_t *body)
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

static void carry_out(struct fleet *fleet, const struct step *step)
{
    json_auto_t *body = json_parse(span_of(step->body));
    const char *name = strrchr(step->path, '/') + 1;
    int store = strstr(step->path, "/nodeupdates") ? RECORDS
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

static void catch_up(struct fleet *fleet, int store)
{
    json_decref(fleet->seen[store]);
    fleet->seen[store] = json_deep_copy(fleet->stores[store]);
}

/* One pass over what the controller has seen. */
static void pass_once(struct fleet *fleet)
{
    AUTO(plan_free) struct plan plan = { 0 };
    decide(fleet, &plan);
    forget_failures(fleet);
    if (sometimes(fleet))
        return;
    if (plan.status)
        json_object_set(fleet->object, "status", plan.status);
    VEC_FOREACH (const struct step *, step, &plan.steps)
        if (!sometimes(fleet))
            carry_out(fleet, step);
    if (plan.yield) {
        fleet->self = "baton-2";
        fleet->moves++;
    }
}

static void tick(struct fleet *fleet)
{
    int down = 0;
    for (int i = 0; i < fleet->size; i++)
        play_agent(fleet, &fleet->machines[i]);
    play_replica_set(fleet);
    for (int store = 0; store < STORES; store++)
        if (!fleet->seen[store] || !sometimes(fleet))
            catch_up(fleet, store);
    pass_once(fleet);
    for (const struct machine *at = fleet->machines; at < fleet->machines + fleet->size; at++)
        down += get(fleet, NODES, at->name) && (is_cordoned(fleet, at->name) || at->back_at);
    fleet->most_down = MAX(fleet->most_down, down);
    fleet->wall += SECOND;
}

/* Returns the phase. It ends early at UpToDate. */
static const char *run_for(struct fleet *fleet, int64_t duration)
{
    int64_t end = fleet->wall + duration;
    do
        tick(fleet);
    while (fleet->wall < end && !same(json_string_at(fleet->object, "status.phase"), "UpToDate"));
    return or_empty(json_string_at(fleet->object, "status.phase"));
}

static const char *first_of(const struct fleet *fleet, const char *list, const char *member)
{
    const json_t *entries = json_object_get(json_at(fleet->object, "status"), list);
    return or_empty(json_string_at(json_array_get(entries, 0), member));
}

static void run_until(struct fleet *fleet, const char *list, const char *member, const char *value)
{
    for (int i = 0; i < 300 && !same(first_of(fleet, list, member), value); i++)
        tick(fleet);
    assert_string_equal(first_of(fleet, list, member), value);
}

#endif
