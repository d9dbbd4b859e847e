/* One process's client of the upgrade gate: a set of busy keys, mirrored to an OperatorCondition.
 * OLM grants no permission to watch that object, so the client polls. */
#ifndef BATON_GATE_CLIENT_H
#define BATON_GATE_CLIENT_H

#include "gate/options.h"
#include "kube/client/events.h"

#define GATE_ERROR_REASON "OperatorConditionError"
#define GATE_HOLDER_SIZE 17

struct gate_client;

/* The OperatorCondition is in the namespace of `kube`. `changed` runs after each request to the
 * server, and must not free the client. */
struct gate_client *gate_client_new(struct kube *kube, struct events *events,
                                    const struct gate_options *options, void (*changed)(void *arg),
                                    void *arg);
/* Keys that are still busy are left to expire. Accepts NULL. */
void gate_client_free(struct gate_client *gate_client);

void gate_client_set(struct gate_client *gate_client, const char *key, bool busy);
/* While this is set, the caller may have busy keys that it has not reported yet, so
 * Upgradeable=True is not written. */
void gate_client_set_keys_incomplete(struct gate_client *gate_client, bool keys_incomplete);

/* True if work may start: Upgradeable=False is stored with this process's annotation, and OLM has
 * copied it to the status. */
bool gate_client_is_closed(const struct gate_client *gate_client);
/* Counts the failed reads and writes, and the times that OLM was too slow to update the status. */
unsigned gate_client_failures(const struct gate_client *gate_client);
/* Returns the message of the last failure until the gate works again, and otherwise NULL. */
const char *gate_client_problem(const struct gate_client *gate_client);
size_t gate_client_busy_count(const struct gate_client *gate_client);
void gate_client_metrics(const struct gate_client *gate_client, struct buf *out); /* accepts NULL */
/* True if the process has no busy key and the OperatorCondition reflects that, so that the process
 * can exit. */
bool gate_client_is_synced(const struct gate_client *gate_client);

#endif
