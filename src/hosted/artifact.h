/* The OCI manifest of a release, in ORAS's layout: one layer for each file. Pure. */
#ifndef BATON_HOSTED_ARTIFACT_H
#define BATON_HOSTED_ARTIFACT_H

#include "hosted/reference.h"
#include "hosted/release.h"

#define ARTIFACT_MAX_MANIFEST (256 * KIB)
#define ARTIFACT_MANIFEST_TYPE "application/vnd.oci.image.manifest.v1+json"
/* The blob that stands for no configuration. */
#define ARTIFACT_CONFIG "{}"

struct layer {
    char *file;
    char digest[DIGEST_SIZE];
    size_t size;
};

struct artifact {
    char *version;
    struct vec layers; /* only those of files that a release takes */
};

int artifact_parse(struct span manifest, struct artifact *ret, struct refusal *refusal);
void artifact_free(struct artifact *artifact);
/* For files that release_read() has accepted. The same ones give the same text, to be freed. */
char *artifact_manifest(const struct vec *files, const char *version);

#endif
