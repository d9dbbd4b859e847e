/* Classifies a request by what it does to its target. Does no I/O. */
#ifndef BATON_PROXY_ACTION_H
#define BATON_PROXY_ACTION_H

#include "kube/object/route.h"

enum action {
    ACTION_READ,
    ACTION_CREATE,
    ACTION_UPDATE,
    ACTION_DELETE,  /* includes evictions */
    ACTION_CONNECT, /* exec, attach, port-forward, and writes through a proxy */
};

enum action action_of(const char *method, const struct route *route, bool upgrade);

#endif
