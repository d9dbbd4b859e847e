/* Holds back an operator's upgrade under OLM while it is busy.
 *
 *     if (baton_gate_begin(gate, "shop/orders", error) < 0)
 *         return retry_later(error);
 *     bool done = fail_over(...);
 *     baton_gate_end(gate, "shop/orders", done ? BATON_GATE_DONE : BATON_GATE_RETRY);
 *
 * The calls block, need no event loop, and may come from any number of threads. Any number of
 * processes may share one OperatorCondition. A gate has a thread of its own, so it does not survive
 * fork(). Without OLM every call succeeds and does nothing. Nothing is logged.
 *
 * When memory runs out, baton_gate_open() and baton_gate_begin() fail, and the other calls still
 * take effect. Keys that are busy are renewed again once there is memory. If the host gives jansson
 * allocation functions of its own, it must do so before it opens a gate. A host that initialises
 * libcurl before that relies on libcurl's own handling of failed allocations. */
#ifndef BATON_GATE_H
#define BATON_GATE_H

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

/* Where `error` is not NULL, a failure leaves its cause there. */
#define BATON_ERROR_SIZE 1024

struct baton_gate;

enum baton_gate_outcome {
    BATON_GATE_DONE = 0,  /* also when only a periodic recheck is left */
    BATON_GATE_RETRY = 1, /* it failed or is unfinished: the key stays busy until a later DONE */
};

/* `options` is NULL, or "NAME=VALUE" strings that end with NULL:
 *
 *   condition      the OperatorCondition (default: OPERATOR_CONDITION_NAME; with neither, no OLM)
 *   namespace, kubeconfig, context   as for kubectl; in a pod, its own
 *   echo-timeout   how long to wait for OLM (2m)
 *   quiet-period   how long nothing must be busy before upgrades are let through (2s)
 *   expiry         how long the keys of a process that has died still count (1m)
 *
 * Open it at start-up and keep it: while open, it also clears up after processes that have died.
 * Returns NULL on failure. */
struct baton_gate *baton_gate_open(const char *const *options, char error[BATON_ERROR_SIZE]);

/* Marks the key busy, and returns 0 once OLM will hold an upgrade back. On -1 the work must not
 * start, and baton_gate_end() is not called. Use one key for each object. Undoing work needs no
 * gate. */
int baton_gate_begin(struct baton_gate *gate, const char *key, char error[BATON_ERROR_SIZE]);
/* Once for each begin that succeeded. */
void baton_gate_end(struct baton_gate *gate, const char *key, enum baton_gate_outcome outcome);
/* The object is gone, paused or halted, so the retry that its key waits for will not come. */
void baton_gate_forget(struct baton_gate *gate, const char *key);

/* With no key busy, waits for the quiet period and lets upgrades through. Keys that are busy are
 * left to expire, so that the next process can take up the work. No other call may be under way.
 * Accepts NULL. */
void baton_gate_close(struct baton_gate *gate);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
