/* Handoff, as the other parts and the commands use it. */
#ifndef BATON_HANDOFF_HANDOFF_H
#define BATON_HANDOFF_HANDOFF_H

#include "baton/ownership.h"
#include "handoff/diagnosis.h"
#include "handoff/keys.h"
#include "handoff/move.h"
#include "handoff/operator.h"
#include "handoff/report.h"
#include "handoff/roster.h"
#include "handoff/survey.h"

#endif
