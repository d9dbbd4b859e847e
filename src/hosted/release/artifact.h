/* Reads and writes a release's OCI manifest. As with ORAS, each file is one layer. This code is
 * pure. */
#ifndef BATON_HOSTED_RELEASE_ARTIFACT_H
#define BATON_HOSTED_RELEASE_ARTIFACT_H

#include "hosted/release/release.h"
#include "oci/reference.h"

#define ARTIFACT_MAX_MANIFEST (256 * KIB)
#define ARTIFACT_MANIFEST_TYPE "application/vnd.oci.image.manifest.v1+json"
/* The content of OCI's empty config blob. */
#define ARTIFACT_CONFIG "{}"

struct layer {
    char *file;
    char digest[DIGEST_SIZE];
    size_t size;
};

struct artifact {
    char *version;
    struct vec layers; /* a struct layer for each file that release_takes_file() accepts */
};

int artifact_parse(struct span manifest, struct artifact *ret, struct refusal *refusal);
void artifact_free(struct artifact *artifact);
/* Returns the OCI manifest for files that release_read() has accepted. The caller frees it. The
 * same files and version always give the same text. */
char *artifact_manifest(const struct vec *files, const char *version);

#endif
