/* Infers which kinds are handed off, and which of them depend on another. Does no I/O. */
#ifndef BATON_SIDECAR_OBSERVE_INFER_KINDS_H
#define BATON_SIDECAR_OBSERVE_INFER_KINDS_H

#include "sidecar/observe/findings.h"

void infer_kinds(const struct evidence *evidence, struct findings *findings);

#endif
