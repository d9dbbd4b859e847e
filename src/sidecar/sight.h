/* What the operator has asked to see and has been shown, and so what it may wrongly believe. */
#ifndef BATON_SIDECAR_SIGHT_H
#define BATON_SIDECAR_SIGHT_H

#include "kube/route.h"
#include "sidecar/state.h"

struct scope;

/* `watch_lost` runs when sight_reconnecting() has ended. */
struct sight *sight_new(struct sidecar *sidecar, void (*watch_lost)(void *sidecar));
void sight_free(struct sight *sight); /* accepts NULL */

/* The operator lists or watches a source. Call it before the view is added to the route. The scope
 * is the sight's, and stays valid until sight_leave(). */
struct scope *sight_enter(struct sight *sight, const struct source *source,
                          const struct route *route);
/* The server has accepted that watch. */
void sight_open(struct sight *sight, struct scope *scope);
void sight_leave(struct sight *sight, struct scope *scope); /* accepts NULL */

/* A list or a watch passed this object to the operator. Returns whether that was awaited. */
bool sight_show(struct sight *sight, struct source *source, const struct meta *meta, bool deleted);
/* Counts the awaited showings, and so orders them against writes. */
uint64_t sight_showings(const struct sight *sight);
/* The operator created or updated something of the resource, in a request that came at that count.
 */
void sight_note_write(struct sight *sight, struct resource *resource, uint64_t showings);
/* Whether a watch has closed so lately that it may just be being opened again. */
bool sight_reconnecting(const struct sight *sight);

bool sight_watching(const struct sight *sight);
/* Whether an open watch would match the resource, were it this owner's. */
bool sight_watches(const struct sight *sight, const struct resource *resource);
/* Whether it was shown since it became this owner's. */
bool sight_shown(const struct sight *sight, struct resource *resource);
bool sight_false_absence(const struct sight *sight, struct resource *resource);

/* One example of each, or NULL. */
struct blind_spots {
    const struct resource *hidden, *falsely_absent, *unconfirmed;
};
struct blind_spots sight_blind_spots(struct sight *sight);

#endif
