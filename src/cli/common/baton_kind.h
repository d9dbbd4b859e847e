/* What the commands do in the same way for each of Baton's kinds: create, list, show and follow its
 * objects. */
#ifndef BATON_CLI_COMMON_BATON_KIND_H
#define BATON_CLI_COMMON_BATON_KIND_H

#include "cli/common/session.h"
#include "cli/framework/command.h"
#include "cli/ui/screen.h"

/* Describes one of Baton's kinds to the functions below. */
struct baton_kind {
    const struct kind *kind;
    const char *noun, *command; /* such as "migration" and "migrate" */
    const char *no_crd;         /* the error when the CRD is not installed */
    const char *none;           /* the note when there are no objects to list */
    const char *(*phase)(const json_t *object);
    /* True if the controller has nothing left to do until a person acts. */
    bool (*has_ended)(const json_t *object);
    /* Optional. Fails if the existing object must not be given the draft's spec. */
    int (*check_replaceable)(const json_t *object, const json_t *draft, struct error *err);
    /* Optional. Is called with the object before each drawing, to measure how fast the work
     * goes. */
    void (*time)(struct pace *pace, const json_t *object, int64_t wall);
    /* Appends the whole status screen, as printable lines. */
    void (*render)(const struct screen *screen, struct buf *out);
    /* Appends a one-line summary without a newline, for output that is not a terminal. */
    void (*summarise)(const struct screen *screen, struct buf *out);
    void (*print_all)(const json_t *objects);
};

/* Reads the object's name from the command's only argument. With `optional`, no argument leaves
 * NULL in *ret. Returns 0 or MISUSE. */
int baton_kind_parse_name(const struct baton_kind *baton_kind, const struct arguments *arguments,
                          bool optional, const char **ret, struct error *err);
/* Like session_open(), but also fails if the kind's CRD is not installed. */
int baton_kind_open(const struct baton_kind *baton_kind, struct session *session,
                    const struct kube_options *options, struct error *err);
/* Returns an array that holds the named object, or all objects if `name` is NULL. `scope` may be
 * NULL. */
json_t *baton_kind_read(const struct baton_kind *baton_kind, const struct session *session,
                        const char *name, const struct scope *scope, struct error *err);
/* Creates the draft, or copies its spec, labels and annotations into the existing object of that
 * name. Returns the object as the API server answered it. */
json_t *baton_kind_submit(const struct baton_kind *baton_kind, struct kube *kube,
                          const json_t *draft, bool dry_run, struct error *err);
int baton_kind_set_paused(const struct baton_kind *baton_kind, const struct session *session,
                          const char *name, bool paused, struct error *err);
/* Shows the object until it has ended, and fails unless its phase is then Completed. `output` is
 * the value of -o, or NULL. */
int baton_kind_watch(const struct baton_kind *baton_kind, struct kube *kube, const char *name,
                     const char *output, int64_t timeout, struct error *err);

struct status_options {
    struct kube_options kube;
    struct scope scope; /* used only for a namespaced kind */
    const char *output;
    struct watching watch;
};

/* Runs `baton COMMAND status` for the kind. */
int baton_kind_status(const struct baton_kind *baton_kind, const struct arguments *arguments,
                      const struct status_options *options, struct error *err);

#endif
