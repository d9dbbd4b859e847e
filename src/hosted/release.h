/* A release: the manifests of a control plane, in levels. docs/releases.md has the format. Pure. */
#ifndef BATON_HOSTED_RELEASE_H
#define BATON_HOSTED_RELEASE_H

#include "base/error.h"
#include "base/json.h"
#include "base/vec.h"
#include "kube/kind.h"

/* A release is parsed in one turn of the controller's loop, so it is kept small. */
#define RELEASE_MAX_FILES 100
#define RELEASE_MAX_BYTES (512 * KIB) /* of all files */
#define RELEASE_MAX_OBJECTS 200
#define RELEASE_MAX_JSON (2 * MIB) /* of all objects, with aliases expanded */

#define RELEASE_VERSION_RULE "write it like 1.34.3 or v1.34.3-rc.1"

/* All that a release may write. */
enum component_kind {
    COMPONENT_CONFIG_MAP,
    COMPONENT_CLAIM,
    COMPONENT_SERVICE,
    COMPONENT_BUDGET,
    COMPONENT_STATEFUL_SET,
    COMPONENT_DEPLOYMENT,
    COMPONENT_JOB,
    COMPONENT_KINDS,
};

extern const struct kind *const component_kinds[COMPONENT_KINDS];

struct component {
    int level;
    enum component_kind kind;
    char *file, *name;
    char *manifest; /* JSON text, with no namespace and no status */
};

struct release {
    char *version, *digest; /* the digest is NULL until it is in a registry */
    struct vec components;  /* by level, then in the order of component_kind */
};

/* Why a release cannot be used. The message is the same each time that the cause is. */
struct refusal {
    const char *reason; /* a literal, for a condition */
    struct error error;
};

/* Makes the message printable. */
void refusal_set(struct refusal *refusal, const char *reason, const char *template, ...)
    PRINTF(3, 4);
/* Gives -1, like fail(). */
#define fail_as(...) (refusal_set(__VA_ARGS__), -1)

struct release_file {
    char *name;
    struct buf content;
};

/* Whether a file counts: it is YAML, however misnamed, and not hidden. */
bool release_takes_file(const char *name);
/* Refuses files that are too many or too large in all, which is known before they are read. */
int release_check_size(size_t files, size_t bytes, struct refusal *refusal);
/* Sorts `files`, a vec of struct release_file, by name; then parses and checks them. */
struct release *release_read(struct vec *files, const char *version, struct refusal *refusal);
void release_files_free(struct vec *files);

struct release_version {
    long major, minor, patch;
};

/* 1.34.3 or v1.34.3, perhaps with a -suffix or a +suffix. */
bool release_version_parse(const char *text, struct release_version *ret);
void release_free(struct release *release); /* accepts NULL */

#endif
