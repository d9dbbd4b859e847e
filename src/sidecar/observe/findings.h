/* The result of --observe: a profile, and notes for the user. Does no I/O. */
#ifndef BATON_SIDECAR_OBSERVE_FINDINGS_H
#define BATON_SIDECAR_OBSERVE_FINDINGS_H

#include "sidecar/observe/evidence.h"

/* Each vec holds lines of text for the summary. */
struct findings {
    json_t *profile;
    struct vec inputs;   /* kinds that are not handed off */
    struct vec shared;   /* objects that the profile declares shared */
    struct vec problems; /* problems, each with its fix */
};

void findings_free(struct findings *findings);
/* Returns the kind's entry in the profile, or NULL if `kind` is NULL or is not handed off. */
json_t *findings_entry(const struct findings *findings, const struct seen_kind *kind);
/* Appends `item` to the array `list` of `parent`, unless it is already there. Steals `item`. */
void append_unique(json_t *parent, const char *list, json_t *item);

#endif
