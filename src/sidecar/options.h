/* The sidecar's flags. */
#ifndef BATON_SIDECAR_OPTIONS_H
#define BATON_SIDECAR_OPTIONS_H

#include "base/duration.h"
#include "profile/profile.h"
#include "runtime/daemon.h"

/* The struct has one field for each flag. Strings are borrowed, and NULL if the flag was not
 * given. */
struct sidecar_options {
    struct daemon_options daemon;
    struct profile_flags rules;
    const char *operator_name, *owner_id;
    const char *key_prefix, *unowned;
    struct vec native_owners;
    const char *listen, *write_kubeconfig, *write_service_account, *write_profile;
    const char *restart_command;
    /* `baton inject` sets these fields. `workload` is KIND/NAME, and each entry of `config_copies`
     * is RESOURCE/NAME=COPY. */
    const char *pod_name, *pod_uid, *workload;
    struct vec config_copies;
    int64_t lease_duration, write_timeout, quiet_period, quiet_timeout, busy_timeout;
    int64_t restart_interval;
    bool observe;
};

/* The write timeout equals the API server's own, 34 s, because a write that waits for a webhook
 * that fails open may need that long. */
#define SIDECAR_DEFAULTS                                                                           \
    {                                                                                              \
        .lease_duration = 15 * SECOND, .write_timeout = 34 * SECOND, .quiet_period = SECOND,       \
        .quiet_timeout = 10 * SECOND, .busy_timeout = 10 * MINUTE, .restart_interval = 30 * SECOND \
    }

/* Validates the flags as far as possible without a cluster. */
int sidecar_check(const struct sidecar_options *options, struct error *err);

#endif
