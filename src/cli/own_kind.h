/* What the commands do alike for each of Baton's kinds: write, show and follow it. */
#ifndef BATON_CLI_OWN_KIND_H
#define BATON_CLI_OWN_KIND_H

#include "cli/command.h"
#include "cli/screen.h"
#include "cli/session.h"

struct own_kind {
    const struct kind *kind;
    const char *noun, *command; /* "migration", and "migrate" */
    const char *no_crd;         /* the message for that */
    const char *none;           /* and for an empty list */
    const char *(*phase)(const json_t *object);
    /* Whether the controller has nothing left to do until a person acts. */
    bool (*has_ended)(const json_t *object);
    /* Optional. Fails if the object may not be given the draft's spec. */
    int (*check_replaceable)(const json_t *object, const json_t *draft, struct error *err);
    /* Optional. Gets each sight of the object. */
    void (*time)(struct pace *pace, const json_t *object, int64_t wall);
    void (*render)(const struct screen *screen, struct buf *out);    /* printable lines */
    void (*summarise)(const struct screen *screen, struct buf *out); /* a few words */
    void (*print_all)(const json_t *objects);
};

/* The one argument. Returns 0 or MISUSE; with `optional`, *ret may be left NULL. */
int own_name(const struct own_kind *own, const struct arguments *arguments, bool optional,
             const char **ret, struct error *err);
bool own_is_served(const struct own_kind *own, const struct session *session);
/* session_open(), which also fails without the CRD. */
int own_open(const struct own_kind *own, struct session *session,
             const struct kube_options *options, struct error *err);
/* An array of the one that is named, or of all. `scope` is optional. */
json_t *own_read(const struct own_kind *own, const struct session *session, const char *name,
                 const struct scope *scope, struct error *err);
/* Creates it, or gives its spec to the object of that name. Returns what the server made of it. */
json_t *own_submit(const struct own_kind *own, struct kube *kube, const json_t *draft, bool dry_run,
                   struct error *err);
/* Shows it until it has ended, and fails unless it is then Completed. `output` is as for -o. */
int own_watch(const struct own_kind *own, struct kube *kube, const char *name, const char *output,
              int64_t timeout, struct error *err);

struct status_options {
    struct kube_options kube;
    struct scope scope; /* for a kind that has namespaces */
    const char *output;
    struct watching watch;
};

/* The whole of `baton COMMAND status`. */
int own_status(const struct own_kind *own, const struct arguments *arguments,
               const struct status_options *options, struct error *err);

#endif
