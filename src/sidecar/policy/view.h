/* Decides how one item of a list or a watch is presented to the operator: unchanged, omitted, or
 * with the pause mark. Does no I/O.
 *
 * For the paused view, this file only sets `marked`. filters/present.c adds the mark to the
 * object. */
#ifndef BATON_SIDECAR_POLICY_VIEW_H
#define BATON_SIDECAR_POLICY_VIEW_H

#include "proxy/items.h"
#include "sidecar/store/resource.h"

struct item_view {
    enum view view;
    enum item_event event;
    int64_t version;
    uint64_t uid_hash;
    bool owned; /* at this resourceVersion, this owner has the resource or is about to */
    bool can_restart;
    bool dependent_withheld; /* a dependent has not been shown to the operator yet */
    bool parent_shown;       /* the resource is a dependent whose parent is still in view */
    struct delivered delivered;
};

struct item_decision {
    enum item_result result;
    enum item_event event;
    bool marked; /* the object is delivered with the profile's pause mark */
    bool gained, lost;
    struct delivered delivered;
};

struct item_decision decide_item(const struct item_view *item);

#endif
