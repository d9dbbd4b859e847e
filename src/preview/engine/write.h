/* One write of the previewed operator, from its arrival to its answer.
 *
 *   write.c     reads the stored object, and finds the resource that it belongs to
 *   update.c    creates, updates and patches
 *   delete.c    deletes and evictions
 *   dry_run.c   the only code that sends a write to the API server, and its bookkeeping
 */
#ifndef BATON_PREVIEW_ENGINE_WRITE_H
#define BATON_PREVIEW_ENGINE_WRITE_H

#include "preview/engine/state.h"
#include "proxy/body.h"

struct preview_write {
    struct engine *engine;
    struct exchange *exchange;
    const char *refusal; /* why the request may not be sent at all, or NULL */
    char *resource;
    char name[NAME_SIZE]; /* "" for a deletecollection, and for a create with generateName */
    struct body body;
    bool is_new;       /* see request_begin() */
    bool own_dry_run;  /* the operator itself asked for a dry run, so the overlay is unchanged */
    struct buf stored; /* the cluster's object after present_object(); empty if there is none */
    struct previewed_resource *owner;
    unsigned owner_lookups;
    char *owner_resource; /* the kind of the owner that is being read */
    json_t *wanted;       /* the object that the operator asked for, where that is known */
    enum { SENT_AS_IS, SENT_AS_PATCH, SENT_AS_CREATE } sent;
};

/* write.c */

/* Handles a write by the previewed operator. If `refusal` is not NULL, the write is refused for
 * that reason, and recorded as a problem of its resource. */
void serve_write(struct engine *engine, struct exchange *exchange, const char *refusal);

/* update.c and delete.c: each answers the operator, at once or later. */

void run_update(struct preview_write *write);
void run_delete(struct preview_write *write);
void run_delete_collection(struct preview_write *write);

/* dry_run.c */

struct dry_run {
    const char *method;
    bool to_collection; /* send it to the object's collection, whatever the operator's URL was */
    const char *content_type;
    struct span body; /* ignored for a delete or an eviction, which get a body of their own */
    void (*done)(const struct kube_reply *reply, void *write);
};

void send_dry_run(struct preview_write *write, const struct dry_run *dry_run);
/* Returns the overlay's entry for the write's object, or NULL. */
struct overlay_entry *write_find_entry(const struct preview_write *write);
/* Like write_find_entry(), but adds the entry if it is missing. */
struct overlay_entry *write_entry(const struct preview_write *write);
/* Returns the object as the operator is shown it now, or an absent span. */
struct span write_current(const struct preview_write *write);
/* Records why a dry run failed, and passes the failure on to the operator. */
void write_failed(struct preview_write *write, const struct kube_reply *reply);
/* Answers 409 with that reason. */
void write_conflicts(struct preview_write *write, const char *reason, const char *why);
/* Records a problem for the write's resource, or for all if it has none. Takes over the text. */
void write_note_problem(struct preview_write *write, char *problem);

#endif
