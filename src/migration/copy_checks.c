#include "migration/copy_checks.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "kube/client/server_message.h"
#include "migration/copy.h"
#include "migration/fields.h"

#define AT_ONCE 8
#define RETRY (5 * SECOND) /* before jitter */

struct copy_checks {
    struct kube *kube;
    const struct migration_spec *spec;
    void (*changed)(void *arg);
    void *arg;
    struct map all;
    struct vec readings; /* of struct live_read; only the first AT_ONCE are running */
};

/* The requests for one copy check. */
struct live_read {
    struct copy_checks *copy_checks;
    struct copy_check *copy_check;
    struct kube_call *call;
    char *old_path, *new_path;
    bool has_successor, for_status;
    struct buf old;
};

static void on_original(const struct kube_reply *reply, void *arg);

static void start_next(struct copy_checks *copy_checks)
{
    for (size_t i = 0; i < MIN(copy_checks->readings.count, AT_ONCE); i++) {
        struct live_read *reading = copy_checks->readings.items[i];
        if (!reading->call)
            reading->call =
                kube_fetch(copy_checks->kube, &(struct kube_request){ .path = reading->old_path },
                           on_original, reading);
    }
}

static void reading_free(struct live_read *reading)
{
    vec_remove(&reading->copy_checks->readings, reading);
    kube_cancel(reading->call);
    buf_free(&reading->old);
    free(reading->old_path);
    free(reading->new_path);
    free(reading);
}

static void drop_body(struct copy_check *copy_check)
{
    free(take(&copy_check->body));
    free(take(&copy_check->metadata));
}

/* Takes over `obstacle`, which may be NULL. */
static void finish(struct live_read *reading, const char *reason, char *obstacle, bool may_go)
{
    struct copy_checks *copy_checks = reading->copy_checks;
    struct copy_check *copy_check = reading->copy_check;
    copy_check->pending = false;
    copy_check->reason = reason;
    free(copy_check->obstacle);
    copy_check->obstacle = obstacle;
    copy_check->retry_at = may_go ? clock_now() + jitter(RETRY) : 0;
    if (obstacle)
        drop_body(copy_check);
    reading->call = NULL;
    reading_free(reading);
    start_next(copy_checks);
    copy_checks->changed(copy_checks->arg);
}

static void give_up(struct live_read *reading, const char *reason, const char *what,
                    const struct kube_reply *reply)
{
    struct error err;
    kube_explain(reply, &err);
    bool passing = !reply->status || reply->status >= 500 || reply->status == 429;
    finish(reading, passing ? REASON_UNREADABLE : reason, format("%s: %.400s", what, err.message),
           true);
}

/* Returns a message that names the fields of `old` that `new` has lost, or NULL if none is lost. */
static char *describe_loss(const char *start, struct span old, struct span new, const char *way_out)
{
    AUTO_STRINGS struct vec paths = { 0 };
    size_t count = lost_fields(old, new, &paths);
    AUTO_FREE char *list = strings_join(&paths, ", ");
    AUTO_FREE char *more =
        count > paths.count ? format(" and %zu more", count - paths.count) : NULL;
    return count ? format("%s %.300s%s; %s", start, list, or_empty(more), way_out) : NULL;
}

static void on_dry_run(const struct kube_reply *reply, void *arg)
{
    struct live_read *reading = arg;
    if (kube_ok(reply))
        finish(reading, "FieldsWouldBeLost",
               describe_loss("its copy would be stored without", buf_span(&reading->old),
                             reply->body, "a webhook of the new kind may be changing it"),
               false);
    else if (server_says_unknown_field(reply->body))
        give_up(reading, "FieldsWouldBeLost",
                "the new schema would prune some of it; add that to the schema, or name it in "
                "spec.fields",
                reply);
    else
        give_up(reading, reply->status == 409 ? REASON_UNREADABLE : "CopyRefused",
                "the API server refuses its copy", reply);
}

static void on_successor(const struct kube_reply *reply, void *arg)
{
    struct live_read *reading = arg;
    if (!kube_ok(reply)) {
        give_up(reading, REASON_UNREADABLE, "cannot read its twin", reply);
        return;
    }
    reading->copy_check->successor_fields = fields_digest(reply->body);
    /* The groups are named, because "old" and "new" mislead when a migration goes back. */
    const struct migration_spec *spec = reading->copy_checks->spec;
    AUTO_FREE char *start = format("its twin in %s lacks or contradicts", spec->to.group);
    AUTO_FREE char *way_out =
        format("make either agree with the other, or delete the one in %s", spec->from.group);
    finish(reading, "TwinDiffers",
           describe_loss(start, buf_span(&reading->old), reply->body, way_out), false);
}

static void on_original(const struct kube_reply *reply, void *arg)
{
    struct live_read *reading = arg;
    struct copy_checks *copy_checks = reading->copy_checks;
    struct copy_check *copy_check = reading->copy_check;
    struct meta meta;
    if (!kube_ok(reply) || !meta_read(reply->body, &meta)) {
        give_up(reading, REASON_UNREADABLE, "cannot read it", reply);
        return;
    }
    char *clash = NULL;
    AUTO_FREE char *converted = fields_convert(copy_checks->spec, reply->body, &clash);
    buf_add_text(&reading->old, converted);
    copy_check->source = source_digest(copy_checks->spec, span_of(converted), &meta);
    if (clash) {
        finish(reading, REASON_FIELDS_CLASH, clash, false);
        return;
    }
    if (reading->has_successor && !reading->for_status) {
        reading->call =
            kube_fetch(copy_checks->kube, &(struct kube_request){ .path = reading->new_path },
                       on_successor, reading);
        return;
    }
    copy_check->body = copy_body(copy_checks->spec, span_of(converted), &clash);
    copy_check->metadata = xstrndup(meta.whole.data, meta.whole.size);
    if (clash || reading->for_status) {
        finish(reading, "KeysClash", clash, false);
        return;
    }
    AUTO_FREE char *path =
        format("%s?dryRun=All&fieldValidation=Strict&fieldManager=baton", reading->new_path);
    struct kube_request request = { "POST", path, .body = span_of(copy_check->body) };
    reading->call = kube_fetch(copy_checks->kube, &request, on_dry_run, reading);
}

/* Starts a check. The obstacle of the previous check stays in the view until this one ends. */
static void start(struct copy_checks *copy_checks, const struct migration_view *view,
                  const struct cached *original)
{
    const struct cached *entry = map_get(view->successors, original->key);
    const struct successor *successor = entry ? entry->data : NULL;
    struct copy_check *copy_check = map_get(&copy_checks->all, original->key);
    if (!copy_check) {
        copy_check = xcalloc(1, sizeof *copy_check + strlen(original->key) + 1);
        stpcpy(copy_check->key, original->key);
        map_put(&copy_checks->all, copy_check->key, copy_check);
    }
    if (copy_check->pending)
        return;
    uint64_t source = ((const struct original *)original->data)->source,
             fields = successor ? successor->fields : 0;
    if (copy_check->source != source || copy_check->successor_fields != fields)
        free(take(&copy_check->obstacle));
    drop_body(copy_check);
    copy_check->pending = true;
    copy_check->source = source;
    copy_check->successor_fields = fields;

    /* The server may answer from its cache, with this version or a later one. */
    AUTO_FREE char *path = kind_path(view->old_kind, original->namespace, original->name);
    struct live_read *reading = NEW(struct live_read);
    *reading = (struct live_read){
        .copy_checks = copy_checks,
        .copy_check = copy_check,
        .old_path = format("%s?resourceVersion=%" PRId64, path, original->version),
        .new_path = kind_path(view->new_kind, original->namespace, entry ? original->name : NULL),
        .has_successor = entry != NULL,
        .for_status = successor && successor->unfinished
    };
    vec_push(&copy_checks->readings, reading);
}

static void drop(struct copy_checks *copy_checks, struct copy_check *copy_check)
{
    for (size_t i = copy_checks->readings.count; copy_check->pending && i-- > 0;)
        if (((struct live_read *)copy_checks->readings.items[i])->copy_check == copy_check)
            reading_free(copy_checks->readings.items[i]);
    map_remove(&copy_checks->all, copy_check->key);
    drop_body(copy_check);
    free(copy_check->obstacle);
    free(copy_check);
}

void copy_checks_update(struct copy_checks *copy_checks, const struct migration_view *view,
                        const struct migration_jobs *jobs)
{
    AUTO(map_free) struct map wanted = { 0 };
    VEC_FOREACH (struct cached *, original, &jobs->kept)
        map_put(&wanted, original->key, original);
    VEC_FOREACH (struct cached *, original, &jobs->copy_checks) {
        map_put(&wanted, original->key, original);
        start(copy_checks, view, original);
    }
    bool made_room = false;
    MAP_FOREACH (struct copy_check *, copy_check, &copy_checks->all) {
        if (!map_get(&wanted, copy_check->key)) {
            made_room |= copy_check->pending || copy_check->body;
            drop(copy_checks, copy_check);
        }
    }
    start_next(copy_checks);
    if (made_room)
        copy_checks->changed(copy_checks->arg);
}

const struct map *copy_checks_results(const struct copy_checks *copy_checks)
{
    return &copy_checks->all;
}

struct copy_checks *copy_checks_new(struct kube *kube, const struct migration_spec *spec,
                                    void (*changed)(void *arg), void *arg)
{
    struct copy_checks *copy_checks = NEW(struct copy_checks);
    *copy_checks =
        (struct copy_checks){ .kube = kube, .spec = spec, .changed = changed, .arg = arg };
    return copy_checks;
}

void copy_checks_free(struct copy_checks *copy_checks)
{
    if (!copy_checks)
        return;
    MAP_FOREACH (struct copy_check *, copy_check, &copy_checks->all)
        drop(copy_checks, copy_check);
    map_free(&copy_checks->all);
    vec_free(&copy_checks->readings);
    free(copy_checks);
}
