#include "migration/studies.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "migration/copy.h"

#define AT_ONCE 8
#define RETRY (5 * SECOND) /* before jitter */

struct studies {
    struct kube *kube;
    const struct migration_spec *spec;
    void (*changed)(void *arg);
    void *arg;
    struct map all;
    struct vec readings; /* the first AT_ONCE are under way */
};

/* The making of one study. */
struct reading {
    struct studies *studies;
    struct study *study;
    struct kube_call *call;
    char *old_path, *new_path;
    bool has_successor, for_status;
    struct buf old;
};

static void on_original(const struct kube_reply *reply, void *arg);

static void start_next(struct studies *studies)
{
    for (size_t i = 0; i < MIN(studies->readings.count, AT_ONCE); i++) {
        struct reading *reading = studies->readings.items[i];
        if (!reading->call)
            reading->call =
                kube_fetch(studies->kube, &(struct kube_request){ .path = reading->old_path },
                           on_original, reading);
    }
}

static void reading_free(struct reading *reading)
{
    vec_remove(&reading->studies->readings, reading);
    kube_cancel(reading->call);
    buf_free(&reading->old);
    free(reading->old_path);
    free(reading->new_path);
    free(reading);
}

/* Takes over `obstacle`, which may be NULL. */
static void finish(struct reading *reading, const char *reason, char *obstacle, bool may_go)
{
    struct studies *studies = reading->studies;
    struct study *study = reading->study;
    study->pending = false;
    study->reason = reason;
    free(study->obstacle);
    study->obstacle = obstacle;
    study->retry_at = may_go ? clock_now() + jitter(RETRY) : 0;
    if (obstacle)
        free(take(&study->body));
    reading->call = NULL;
    reading_free(reading);
    start_next(studies);
    studies->changed(studies->arg);
}

static void give_up(struct reading *reading, const char *reason, const char *what,
                    const struct kube_reply *reply)
{
    struct error err;
    kube_explain(reply, &err);
    bool passing = !reply->status || reply->status >= 500 || reply->status == 429;
    finish(reading, passing ? REASON_UNREADABLE : reason, format("%s: %.400s", what, err.message),
           true);
}

/* NULL if nothing is lost. */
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
    struct reading *reading = arg;
    if (kube_ok(reply))
        finish(reading, "FieldsWouldBeLost",
               describe_loss("its copy would be stored without", buf_span(&reading->old),
                             reply->body, "a webhook of the new kind may be changing it"),
               false);
    else if (span_contains(reply->body, "unknown field"))
        give_up(reading, "FieldsWouldBeLost",
                "the new schema would prune some of it; add that to the schema, or remove it here",
                reply);
    else
        give_up(reading, reply->status == 409 ? REASON_UNREADABLE : "CopyRefused",
                "the API server refuses its copy", reply);
}

static void on_successor(const struct kube_reply *reply, void *arg)
{
    struct reading *reading = arg;
    if (!kube_ok(reply)) {
        give_up(reading, REASON_UNREADABLE, "cannot read its twin", reply);
        return;
    }
    reading->study->successor_fields = fields_digest(reply->body);
    finish(reading, "TwinDiffers",
           describe_loss("its twin in the new group lacks or contradicts", buf_span(&reading->old),
                         reply->body, "make either agree with the other, or delete the old one"),
           false);
}

static void on_original(const struct kube_reply *reply, void *arg)
{
    struct reading *reading = arg;
    struct studies *studies = reading->studies;
    struct study *study = reading->study;
    struct meta meta;
    if (!kube_ok(reply) || !meta_read(reply->body, &meta)) {
        give_up(reading, REASON_UNREADABLE, "cannot read it", reply);
        return;
    }
    study->source = source_digest(studies->spec, reply->body, &meta);
    buf_add_span(&reading->old, reply->body);
    if (reading->has_successor && !reading->for_status) {
        reading->call =
            kube_fetch(studies->kube, &(struct kube_request){ .path = reading->new_path },
                       on_successor, reading);
        return;
    }
    char *clash = NULL;
    study->body = copy_body(studies->spec, reply->body, &clash);
    if (clash || reading->for_status) {
        finish(reading, "KeysClash", clash, false);
        return;
    }
    AUTO_FREE char *path =
        format("%s?dryRun=All&fieldValidation=Strict&fieldManager=baton", reading->new_path);
    struct kube_request request = { "POST", path, .body = span_of(study->body) };
    reading->call = kube_fetch(studies->kube, &request, on_dry_run, reading);
}

/* An obstacle stays in view while it is looked at again. */
static void start(struct studies *studies, const struct migration_view *view,
                  const struct cached *original)
{
    const struct cached *entry = map_get(view->successors, original->key);
    const struct successor *successor = entry ? entry->data : NULL;
    struct study *study = map_get(&studies->all, original->key);
    if (!study) {
        study = xcalloc(1, sizeof *study + strlen(original->key) + 1);
        stpcpy(study->key, original->key);
        map_put(&studies->all, study->key, study);
    }
    if (study->pending)
        return;
    uint64_t source = ((const struct original *)original->data)->source,
             fields = successor ? successor->fields : 0;
    if (study->source != source || study->successor_fields != fields)
        free(take(&study->obstacle));
    free(take(&study->body));
    study->pending = true;
    study->source = source;
    study->successor_fields = fields;

    /* The server may answer from its cache, with this version or a later one. */
    AUTO_FREE char *path = kind_path(view->old_kind, original->namespace, original->name);
    struct reading *reading = NEW(struct reading);
    *reading = (struct reading){
        .studies = studies,
        .study = study,
        .old_path = format("%s?resourceVersion=%" PRId64, path, original->version),
        .new_path = kind_path(view->new_kind, original->namespace, entry ? original->name : NULL),
        .has_successor = entry != NULL,
        .for_status = successor && successor->unfinished
    };
    vec_push(&studies->readings, reading);
}

static void drop(struct studies *studies, struct study *study)
{
    for (size_t i = studies->readings.count; study->pending && i-- > 0;)
        if (((struct reading *)studies->readings.items[i])->study == study)
            reading_free(studies->readings.items[i]);
    map_remove(&studies->all, study->key);
    free(study->body);
    free(study->obstacle);
    free(study);
}

void studies_follow(struct studies *studies, const struct migration_view *view,
                    const struct migration_jobs *jobs)
{
    AUTO(map_free) struct map wanted = { 0 };
    VEC_FOREACH (struct cached *, original, &jobs->kept)
        map_put(&wanted, original->key, original);
    VEC_FOREACH (struct cached *, original, &jobs->studies) {
        map_put(&wanted, original->key, original);
        start(studies, view, original);
    }
    bool made_room = false;
    MAP_FOREACH (struct study *, study, &studies->all) {
        if (!map_get(&wanted, study->key)) {
            made_room |= study->pending || study->body;
            drop(studies, study);
        }
    }
    start_next(studies);
    if (made_room)
        studies->changed(studies->arg);
}

const struct map *studies_all(const struct studies *studies)
{
    return &studies->all;
}

struct studies *studies_new(struct kube *kube, const struct migration_spec *spec,
                            void (*changed)(void *arg), void *arg)
{
    struct studies *studies = NEW(struct studies);
    *studies = (struct studies){ .kube = kube, .spec = spec, .changed = changed, .arg = arg };
    return studies;
}

void studies_free(struct studies *studies)
{
    if (!studies)
        return;
    MAP_FOREACH (struct study *, study, &studies->all)
        drop(studies, study);
    map_free(&studies->all);
    vec_free(&studies->readings);
    free(studies);
}
