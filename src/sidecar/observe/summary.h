/* Formats the summary that --observe prints. Does no I/O. */
#ifndef BATON_SIDECAR_OBSERVE_SUMMARY_H
#define BATON_SIDECAR_OBSERVE_SUMMARY_H

#include "sidecar/observe/findings.h"

void buf_add_summary(struct buf *out, const struct evidence *evidence,
                     const struct findings *findings);

#endif
