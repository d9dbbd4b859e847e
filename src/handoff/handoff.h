/* Handoff, as the other parts and the commands use it. */
#ifndef BATON_HANDOFF_HANDOFF_H
#define BATON_HANDOFF_HANDOFF_H

#include "baton/ownership.h"
#include "handoff/diagnosis.h"
#include "handoff/keys.h"
#include "handoff/lease_watch.h"
#include "handoff/lookup.h"
#include "handoff/move/move.h"
#include "handoff/operator.h"
#include "handoff/owner_leases.h"
#include "handoff/pods.h"
#include "handoff/removal/removal.h"
#include "handoff/report.h"

#endif
