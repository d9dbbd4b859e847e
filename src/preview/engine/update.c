/* Previews a create, an update or a patch. The API server knows only the stored object, so a write
 * to an object that the overlay has changed is first turned into one that leads from the stored
 * object to the same result. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "kube/object/protobuf.h"
#include "preview/engine/write.h"
#include "preview/model/diff.h"
#include "preview/model/patch.h"
#include "preview/model/verdict.h"

/* Beyond these limits, the operator is taken to be writing in a loop. */
#define MAX_OBJECT_CHANGES 20
#define MAX_RESOURCE_CHANGES 1000
/* Many operators write a time to the status on every reconcile. So only this many changes of a
 * resource's status count as activity. */
#define MAX_STATUS_WRITES 10

static const char *content_type(const struct preview_write *write)
{
    return kube_header(&write->exchange->client->headers, "Content-Type");
}

static bool is_status(const struct preview_write *write)
{
    return same(write->exchange->route.subresource, "status");
}

static void count_change(struct preview_write *write, struct overlay_entry *entry, bool in_status)
{
    struct previewed_resource *owner = write->owner;
    if (entry->unreported)
        return;
    if (in_status) {
        if (entry->status_writes++ < MAX_STATUS_WRITES)
            note_activity(write->engine, "changed the status of %s %s", entry->resource,
                          entry->key);
        return;
    }
    write->engine->has_changes = true;
    bool loops = ++entry->change_count > MAX_OBJECT_CHANGES ||
                 (owner && ++owner->change_count > MAX_RESOURCE_CHANGES);
    /* An object of no single resource may rightly change once for each resource. */
    if (!loops || !owner) {
        note_activity(write->engine, "changed %s %s", entry->resource, entry->key);
        return;
    }
    write_note_problem(write,
                       format("the operator keeps changing %s %s", entry->resource, entry->name));
    owner->ended = true;
}

/* Stores the object's next state in the overlay, and answers the operator. */
static void commit(struct preview_write *write, int status, const json_t *next, struct span answer)
{
    AUTO_FREE char *text = json_text(next);
    struct span now = write_current(write);
    AUTO_FREE char *before = now.data ? xstrndup(now.data, now.size) : NULL;
    json_auto_t *current = json_parse(span_of(before));
    struct overlay_entry *entry = write->own_dry_run ? NULL : write_find_entry(write);
    if (entry && entry->problem_may_pass && entry->problem_in_status == is_status(write))
        free(take(&entry->problem));
    bool in_status = current && diff_is_empty(current, next);
    bool same_status =
        json_object_get(current, "status")
            ? json_equal(json_object_get(current, "status"), json_object_get(next, "status"))
            : !json_object_get(next, "status");
    if (write->own_dry_run || (in_status && same_status)) {
        reply_object(write->exchange, status, answer.data ? answer : span_of(text));
        return;
    }
    entry = write_entry(write);
    if (!in_status)
        entry_before_change(entry, before);
    entry->unreported |=
        !write->owner && is_election_lease(write->engine, write->resource, span_of(text));
    overlay_set(&write->engine->overlay, entry, span_of(text));
    count_change(write, entry, in_status);
    publish_change(write->engine, entry, span_of(before));
    reply_object(write->exchange, status, answer.data ? answer : span_of(entry->current));
}

static bool has_unknown_field(const struct kube_reply *reply)
{
    VEC_FOREACH (const char *, line, reply->headers)
        if (server_warns_of_unknown_field(line))
            return true;
    return false;
}

static json_t *next_state(struct preview_write *write, const json_t *current, json_t *result)
{
    json_auto_t *stored = json_parse(buf_span(&write->stored)), *rebased = NULL;
    if (write->body.form == BODY_APPLY && write->sent == SENT_AS_IS &&
        overlay_overrides(write_find_entry(write))) {
        /* Only the API server can compute a server-side apply, and it uses the stored object. So
         * take the change that its dry run made, and merge that into the overlay's copy of the
         * object. */
        json_auto_t *effect = patch_between(stored, result);
        result = rebased = patch_merge(current, effect);
        if (json_object_get(effect, "status"))
            return overlay_next_state(current, stored, result, result, is_status(write));
    }
    return overlay_next_state(current, write->sent == SENT_AS_CREATE ? NULL : stored, write->wanted,
                              result, is_status(write));
}

static void on_reply(const struct kube_reply *reply, void *arg)
{
    struct preview_write *write = arg;
    struct engine *engine = write->engine;
    write->exchange->call = NULL;
    if (!kube_ok(reply)) {
        write_failed(write, reply);
        return;
    }
    AUTO_BUF struct buf shown = { 0 };
    present_object(engine, &shown, &write->exchange->route, reply->body, false);
    json_auto_t *result = json_parse(buf_span(&shown)), *current = json_parse(write_current(write));
    if (!json_is_object(json_object_get(result, "metadata"))) {
        write_note_problem(write,
                           format("the reply to a write to %s is not an object", write->resource));
        reply_failure(write->exchange, reply);
        return;
    }
    if (*write->name)
        json_object_set_new(json_object_get(result, "metadata"), "name",
                            json_printable(write->name));
    else
        text_copy(write->name, sizeof write->name, json_text_at(result, "metadata.name"));

    bool pruned = has_unknown_field(reply) &&
                  json_array_has(json_object_get(engine->settings, "changedCrds"), write->resource);
    if (pruned && is_status(write) && write->wanted)
        json_object_set(result, "status", json_object_get(write->wanted, "status"));
    else if (pruned && !is_status(write))
        write_note_problem(
            write,
            format("the operator writes a field of %s that only its new CRD has", write->resource));
    json_auto_t *next = current ? next_state(write, current, result) : json_incref(result);
    commit(write, current ? 200 : 201, next, span_of(NULL));
}

static void on_scaled(const struct kube_reply *reply, void *arg)
{
    struct preview_write *write = arg;
    write->exchange->call = NULL;
    json_auto_t *current = json_parse(write_current(write));
    if (!kube_ok(reply) || !current) {
        write_failed(write, reply);
        return;
    }
    json_auto_t *patch =
        json_build("{s:{s:I}}", "spec", "replicas",
                   (json_int_t)scan_integer(scan_path(reply->body, "spec.replicas"), 0));
    json_auto_t *scaled = patch_merge(current, patch);
    json_auto_t *next = overlay_next_state(current, NULL, NULL, scaled, false);
    commit(write, 200, next, reply->body);
}

/* Sends the operator's own body, with the stored object's resourceVersion if it has one. */
static void send_as_is(struct preview_write *write)
{
    struct meta stored;
    AUTO_BUF struct buf body = { 0 };
    meta_read(buf_span(&write->stored), &stored);
    const struct overlay_entry *entry = write_find_entry(write);
    if (!stored.version && entry)
        stored.version = entry->stored_version;
    AUTO_FREE char *version = format("%" PRId64, stored.version);
    if (write->body.meta.version && stored.version)
        buf_add_edited_body(&body, &write->body, &(struct meta_edit){ .version = version });
    else
        buf_add_span(&body, buf_span(&write->body.bytes));
    bool scale = same(write->exchange->route.subresource, "scale");
    send_dry_run(write,
                 &(struct dry_run){ write->exchange->method, false,
                                    write->body.form == BODY_JSON ? NULL : content_type(write),
                                    buf_span(&body), scale ? on_scaled : on_reply });
}

static void send_as_patch(struct preview_write *write)
{
    json_auto_t *stored = json_parse(buf_span(&write->stored));
    json_auto_t *patch = patch_between(stored, write->wanted);
    json_object_del(json_object_get(patch, "metadata"), "resourceVersion");
    json_object_del(json_object_get(patch, "metadata"), "managedFields");
    json_object_del(json_object_get(patch, "metadata"), "generation");
    AUTO_FREE char *text = json_text(patch);
    write->sent = SENT_AS_PATCH;
    send_dry_run(write,
                 &(struct dry_run){ "PATCH", false, TYPE_MERGE_PATCH, span_of(text), on_reply });
}

/* Has the API server validate and default an object that it does not have. If the cluster has
 * another object of that name, which the operator has deleted, a made-up name is used. */
static void send_as_create(struct preview_write *write)
{
    char suffix[5];
    random_hex(suffix, sizeof suffix);
    size_t length = strlen(write->name);
    AUTO_FREE char *other_name =
        format("%.*s%s", (int)(length > sizeof suffix ? length - strlen(suffix) : length),
               write->name, suffix);
    struct meta_edit edit = { .name = write->stored.size ? other_name : NULL, .version = "" };
    AUTO_FREE char *text = write->wanted ? json_text(write->wanted) : NULL;
    AUTO_BUF struct buf body = { 0 };
    if (text)
        buf_add_edited_json(&body, span_of(text), &edit);
    else
        buf_add_edited_body(&body, &write->body, &edit);
    write->sent = SENT_AS_CREATE;
    send_dry_run(write, &(struct dry_run){ "POST", true, text ? NULL : TYPE_PROTOBUF,
                                           buf_span(&body), on_reply });
}

/* Returns the object that the write asks for, or NULL for protobuf and for a JSON patch that
 * fails. */
static json_t *wanted_object(const struct preview_write *write, const json_t *current)
{
    if (write->body.form == BODY_PROTOBUF)
        return NULL;
    json_auto_t *body = json_parse(buf_span(&write->body.bytes));
    if (!body || write->body.form == BODY_JSON || !current)
        return json_incref(body);
    if (write->body.form == BODY_JSON_PATCH)
        return patch_operations(current, body);
    return after_prefix(content_type(write), TYPE_MERGE_PATCH) ? patch_merge(current, body)
                                                               : patch_strategic(current, body);
}

/* The watches deliver no change of the cluster. So if the operator's copy is out of date, the
 * stored object is shown to it now, or it would conflict for ever. */
static void refuse_stale(struct preview_write *write)
{
    if (!overlay_overrides(write_find_entry(write))) {
        struct overlay_entry *entry = write_entry(write);
        overlay_set(&write->engine->overlay, entry, buf_span(&write->stored));
        publish_change(write->engine, entry, buf_span(&write->stored));
    }
    write_conflicts(write, "Conflict",
                    "has been modified; please apply your changes to the latest version and try "
                    "again");
}

static void update_existing(struct preview_write *write, const json_t *current)
{
    const struct overlay_entry *entry = write_find_entry(write);
    enum body_form form = write->body.form;
    bool only_in_overlay =
        overlay_is_created(entry) || (!write->stored.size && !(entry && entry->stored_version));
    if (overlay_overrides(entry) && form == BODY_JSON_PATCH && !write->wanted) {
        exchange_refuse(write->exchange, 422, "the JSON patch does not apply");
    } else if (only_in_overlay && is_status(write)) {
        /* A create would drop the status, so the API server has nothing to check. */
        json_auto_t *next =
            overlay_next_state(current, NULL, NULL, write->wanted ? write->wanted : current, true);
        commit(write, 200, next, span_of(NULL));
    } else if (only_in_overlay) {
        send_as_create(write);
    } else if (overlay_overrides(entry) && (form == BODY_MERGE_PATCH || form == BODY_JSON_PATCH)) {
        send_as_patch(write);
    } else {
        send_as_is(write);
    }
}

void run_update(struct preview_write *write)
{
    struct exchange *exchange = write->exchange;
    json_auto_t *current = json_parse(write_current(write));
    bool creates = exchange->action == ACTION_CREATE ||
                   (write->body.form == BODY_APPLY && !exchange->route.subresource);
    int64_t version = version_number(json_string_at(current, "metadata.resourceVersion"));
    write->wanted = wanted_object(write, current);
    if (!current && !creates)
        reply_not_found(exchange, write->name);
    else if (!current && write->stored.size)
        send_as_create(write);
    else if (!current || same(exchange->route.subresource, "scale"))
        send_as_is(write);
    else if (exchange->action == ACTION_CREATE)
        write_conflicts(write, "AlreadyExists", "already exists");
    else if (write->body.meta.version && write->body.meta.version != version)
        refuse_stale(write);
    else
        update_existing(write, current);
}
