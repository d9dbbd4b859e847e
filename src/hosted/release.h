/* A release: the manifests of a control plane, in levels. docs/releases.md has the format. Pure. */
#ifndef BATON_HOSTED_RELEASE_H
#define BATON_HOSTED_RELEASE_H

#include "base/error.h"
#include "base/json.h"
#include "base/vec.h"
#include "kube/kind.h"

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

struct release_version {
    long major, minor, patch;
};

/* 1.34.3 or v1.34.3, perhaps with a -suffix or a +suffix. */
bool release_version_parse(const char *text, struct release_version *ret);
void release_free(struct release *release); /* accepts NULL */

#endif
