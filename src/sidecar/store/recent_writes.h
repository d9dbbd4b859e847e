/* Remembers the metadata of the objects that the operator has lately written, so that the next
 * write to one need not read it first. The metadata holds for one resourceVersion only, so a write
 * that rests on it must have that version as a precondition. Does no I/O. */
#ifndef BATON_SIDECAR_STORE_RECENT_WRITES_H
#define BATON_SIDECAR_STORE_RECENT_WRITES_H

#include "base/map.h"

/* A zeroed struct is empty. When `recent` is full it becomes `older`, and the older ones are
 * forgotten. */
struct recent_writes {
    struct map recent, older;
};

/* Records an object as a write has left it. `path` is its URL path. */
void recent_writes_note_written(struct recent_writes *writes, const char *path, struct span object);
/* Records an object as it was just read. */
void recent_writes_note_read(struct recent_writes *writes, const char *path, struct span object);
/* Returns the object's metadata as an object with that one member, or an absent span. An object
 * that another client changed between the operator's last two writes is not returned, because the
 * write would probably meet a conflict. */
struct span recent_writes_recall(const struct recent_writes *writes, const char *path);
/* Records that what recent_writes_recall() returned was out of date, or was not enough. */
void recent_writes_distrust(struct recent_writes *writes, const char *path);
void recent_writes_free(struct recent_writes *writes);

#endif
