/* Records which resources the running operator process has been shown, and which were withheld.
 *
 * The record must survive a crash of the sidecar, so each change is appended to a file before the
 * operator can see it. The file is used only while the operator's credentials stay the same. */
#ifndef BATON_SIDECAR_STORE_DELIVERIES_H
#define BATON_SIDECAR_STORE_DELIVERIES_H

#include "sidecar/store/resources.h"

/* Facts about the process as a whole. */
enum process_fact {
    PROCESS_NEEDS_RESTART = 1 << 0,
    /* A write to a shared object was held back. The process may make it once this version is the
     * newest, the default owner, or the default owner with no resource hidden, respectively. */
    PROCESS_WAITS_FOR_NEWEST = 1 << 1,
    PROCESS_WAITS_FOR_DEFAULT = 1 << 2,
    PROCESS_WAITS_FOR_FULL_VIEW = 1 << 3,
    /* A resource outside --watch-namespace, which the store does not track, was hidden from the
     * process. */
    PROCESS_MISSED_UNWATCHED = 1 << 4,
};

/* Opens the file at `path`. Its records are discarded unless they were written with the same
 * `identity`, which identifies the operator's credentials. */
struct deliveries *deliveries_open(struct store *store, const char *path, const char *identity,
                                   struct error *err);
void deliveries_close(struct deliveries *deliveries); /* accepts NULL */

/* Applies the file's saved record, if there is one, to a resource that has just entered the
 * store. */
void deliveries_restore(struct deliveries *deliveries, struct resource *resource);
/* Drops the saved records that are still unmatched. Call this once the store has listed every kind,
 * when they can only describe deleted resources. */
void deliveries_restored(struct deliveries *deliveries);
/* True if an unmatched saved record says that a resource was hidden from the process. */
bool deliveries_missed_unknown(const struct deliveries *deliveries);

void deliveries_update(struct deliveries *deliveries, struct resource *resource,
                       const struct delivered *delivered);
bool deliveries_has(const struct deliveries *deliveries, enum process_fact fact);
void deliveries_add(struct deliveries *deliveries, enum process_fact fact);
/* Clears one or more facts, joined with |. */
void deliveries_remove(struct deliveries *deliveries, unsigned facts);
/* Writes pending changes to the file. If this returns false, they must not be sent to the
 * operator. */
bool deliveries_flush(struct deliveries *deliveries);

/* The next three functions track the objects that the process created after a resource was withheld
 * from it. The fence lets the process delete those objects again. */
void deliveries_note_created(struct deliveries *deliveries, const char *uid);
bool deliveries_was_created(const struct deliveries *deliveries, const char *uid);
void deliveries_note_deleted(struct deliveries *deliveries, const char *uid);

/* False if nothing was ever withheld from the process, so that callers can skip a walk over the
 * store. */
bool deliveries_any_withheld(const struct deliveries *deliveries);
/* Clears the records of resources after the operator process has ended. The process facts are kept,
 * because they may already describe the next process. */
void deliveries_reset(struct deliveries *deliveries);

#endif
