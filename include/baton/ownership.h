/* The ownership protocol, for operators that speak it themselves.
 *
 * Three keys on a resource say which version of an operator has it:
 *
 *   label       PREFIX/desired-operator-owner   who should have it; set by a person or a rollout
 *   annotation  PREFIX/operator-owner-claim     "I am running and ready"; set by the desired owner
 *   label       PREFIX/operator-owner           who has it; moved by the current owner
 *
 * In each pass over a resource, reconcile it only if baton_may_reconcile(). At the end of the pass,
 * whether or not it did, take baton_next_step(): send baton_step_patch() as a JSON merge patch, and
 * on 409 read the resource again.
 *
 * These functions do no I/O, allocate nothing and keep no state. For a key that the resource lacks,
 * pass NULL or "". */
#ifndef BATON_OWNERSHIP_H
#define BATON_OWNERSHIP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

#define BATON_KEY_PREFIX "baton.dev"
/* Each of these follows the prefix and a slash. */
#define BATON_OWNER_LABEL "operator-owner"
#define BATON_DESIRED_LABEL "desired-operator-owner"
#define BATON_CLAIM_ANNOTATION "operator-owner-claim"

/* Room for any owner id, and for any patch, with the NUL. */
#define BATON_OWNER_ID_SIZE 64
#define BATON_PATCH_SIZE 1024

enum baton_step {
    BATON_STEP_NONE = 0,
    BATON_STEP_CLAIM = 1,    /* I am the desired owner: say that I am ready */
    BATON_STEP_WITHDRAW = 2, /* my claim is no longer wanted */
    BATON_STEP_HAND_OFF = 3, /* claim and desire agree: finish my writes, then move the label */
    BATON_STEP_TAKE = 4,     /* I have claimed it, and there is no owner to hand it to me */
};

/* The environment's OPERATOR_OWNER_ID, or else build_version. */
const char *baton_owner_id(const char *build_version);
/* An id must be a label value: up to 63 of [A-Za-z0-9._-], alphanumeric at both ends. */
bool baton_owner_id_valid(const char *id);

/* A resource with no owner is every instance's. */
bool baton_may_reconcile(const char *me, const char *owner);

/* Reads the id out of the claim annotation's value. A claim that cannot be decoded is no claim:
 * the result is then false, and `id` is "". */
bool baton_claimant(const char *claim, char id[BATON_OWNER_ID_SIZE]);

/* `claim` is the annotation's value. `desired_alive` is false if the desired owner has a Lease that
 * has run out or was released; an id that never had one counts as alive. */
enum baton_step baton_next_step(const char *me, const char *owner, const char *desired,
                                const char *claim, bool desired_alive);

/* Writes the merge patch for a step, conditional on the resourceVersion that the step was decided
 * from, so that a stale decision earns a 409. A NULL prefix is BATON_KEY_PREFIX, and `now` is in
 * seconds since 1970. Returns the length, or -1 if there is nothing to send, an argument is invalid
 * or `size` is too small. */
int baton_step_patch(char *patch, size_t size, enum baton_step step, const char *prefix,
                     const char *me, const char *desired, const char *resource_version,
                     int64_t now);

/* The reason for the Event that reports a step, or NULL if it has none. */
const char *baton_step_reason(enum baton_step step);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
