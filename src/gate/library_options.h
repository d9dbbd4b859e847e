/* The options of baton_gate_open(). This code runs on a thread of the host program, so it reports a
 * failed allocation instead of aborting. */
#ifndef BATON_GATE_LIBRARY_OPTIONS_H
#define BATON_GATE_LIBRARY_OPTIONS_H

#include "gate/options.h"
#include "kube/client/client.h"

/* The struct owns its strings. */
struct library_options {
    struct kube_options kube;
    struct gate_options gate;
};

/* The caller must free the options even after a failure. */
int library_options_read(struct library_options *ret, const char *const *options, char *error,
                         size_t error_size);
void library_options_free(struct library_options *options);

#endif
