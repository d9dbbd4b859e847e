/* Hosted control planes and their releases: what the commands use of this part. */
#ifndef BATON_HOSTED_HOSTED_H
#define BATON_HOSTED_HOSTED_H

#include "hosted/kinds.h"
#include "hosted/pull.h"
#include "hosted/push.h"
#include "hosted/reference.h"
#include "hosted/release.h"
#include "runtime/part.h"

extern const struct part part_hosted;

#endif
