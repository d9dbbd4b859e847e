/* Turns what the operator did to the overlay into changes and verdicts. Pure. */
#ifndef BATON_PREVIEW_MODEL_VERDICT_H
#define BATON_PREVIEW_MODEL_VERDICT_H

#include "preview/model/overlay.h"
#include "preview/model/resources.h"

/* In rising order: a resource gets the highest verdict of its changes. Unknown is above Changes,
 * because an operator that something held up might have gone on to restart pods. */
enum preview_verdict {
    VERDICT_UNCHANGED,
    VERDICT_CHANGES,
    VERDICT_UNKNOWN,
    VERDICT_RESTARTS,
    VERDICT_DELETES,
    VERDICT_REJECTED,
    VERDICT_COUNT,
};

extern const char *const preview_verdict_names[VERDICT_COUNT];
/* Each of these follows a count of resources in a report. */
extern const char *const preview_verdict_words[VERDICT_COUNT];
/* Ignores case. Returns VERDICT_COUNT for any other name. */
enum preview_verdict preview_verdict_named(const char *name);

/* Returns true if the pod's containers have all ended, so that deleting it restarts nothing. */
bool pod_has_ended(struct span pod);

/* Must be called before the operator changes or deletes an object. `before` is the object as the
 * operator sees it now, or NULL. */
void entry_before_change(struct overlay_entry *entry, const char *before);
/* Returns the entry as one of a result's `changes`, or NULL if the operator left it as it was. */
json_t *change_of_entry(const struct overlay_entry *entry);

/* Returns {"resources": [...], "otherChanges": [...]}, as docs/preview.md has them. `problem`,
 * which may be NULL, concerns every resource whose preview had not ended. */
json_t *preview_result(const struct previewed_resources *all, const struct overlay *overlay,
                       const char *problem);
/* Returns an entry for a result's `resources`, with the verdict Unchanged. */
json_t *result_new_resource(const char *resource, const char *namespace, const char *name,
                            const char *uid, int64_t generation);
/* Sets a result's `output` to the last lines of a failed operator's output. */
void result_set_output(json_t *result, const char *output);
/* Returns the note that a profile's setting has replaced the user's. The caller frees it. */
char *setting_note(const char *name, const char *value);
/* Makes one of a result's `resources` Unknown for that reason, unless its verdict is higher. */
void result_mark_unknown(json_t *resource, const char *reason);

#endif
