/* Parses and validates a release: the manifests of a control plane, grouped into levels that are
 * applied in order. docs/releases.md describes the format. This code is pure. */
#ifndef BATON_HOSTED_RELEASE_RELEASE_H
#define BATON_HOSTED_RELEASE_RELEASE_H

#include "base/error.h"
#include "base/json.h"
#include "base/vec.h"
#include "kube/object/kind.h"
#include "oci/refusal.h"

/* The limits are low because the controller's event loop is blocked while it parses a release. */
#define RELEASE_MAX_FILES 100
#define RELEASE_MAX_BYTES (512 * KIB) /* the total size of the files */
#define RELEASE_MAX_OBJECTS 200
#define RELEASE_MAX_JSON (2 * MIB) /* the total size as JSON, with YAML aliases expanded */

#define RELEASE_VERSION_RULE "write it like 1.34.3 or v1.34.3-rc.1"

/* The only kinds that a release may contain. */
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
    char *version, *digest; /* `digest` is NULL until the release is pushed or pulled. */
    struct vec components;  /* struct component, sorted by level, kind and name */
};

struct release_file {
    char *name;
    struct buf content;
};

/* True if a file of this name is part of a release. Every YAML file that is not hidden is, even if
 * it is misnamed, so that the mistake is reported. */
bool release_takes_file(const char *name);
/* Fails if a release has too many files or bytes. Callers can check this before they read the
 * files. */
int release_check_size(size_t files, size_t bytes, struct refusal *refusal);
/* Sorts `files`, a vec of struct release_file, by name, and then parses and validates them. Returns
 * NULL if the release is refused. */
struct release *release_read(struct vec *files, const char *version, struct refusal *refusal);
void release_files_free(struct vec *files);

struct release_version {
    long major, minor, patch;
};

/* Parses a version such as 1.34.3 or v1.34.3, with an optional suffix that begins with - or +. */
bool release_version_parse(const char *text, struct release_version *ret);
void release_free(struct release *release); /* accepts NULL */

#endif
