/* Infers an operator's profile from the evidence that --observe has collected. Does no I/O. */
#ifndef BATON_SIDECAR_OBSERVE_INFER_H
#define BATON_SIDECAR_OBSERVE_INFER_H

#include "sidecar/observe/findings.h"

void infer(const struct evidence *evidence, struct findings *ret);

#endif
