/* Parses the name of a release in a registry: HOST[:PORT]/REPOSITORY[:TAG][@sha256:HEX]. */
#ifndef BATON_OCI_REFERENCE_H
#define BATON_OCI_REFERENCE_H

#include <stdbool.h>

#include "base/error.h"
#include "base/span.h"

#define DIGEST_SIZE 72 /* A digest is "sha256:", 64 digits and a NUL. */

struct reference {
    char host[256], repository[256];
    /* An absent tag or digest is "". At least one of the two is present. */
    char tag[129], digest[DIGEST_SIZE];
};

int reference_parse(const char *text, struct reference *ret, struct error *err);
/* Checks a value of --release-repository, which is a host with an optional path. */
int repository_check(const char *allowed, struct error *err);
/* True if the reference is in the repository `allowed` or below it. Only whole path segments
 * match. */
bool reference_within(const struct reference *reference, const char *allowed);
/* Returns HOST/REPOSITORY@DIGEST, or NULL if `image` is not a valid reference. The caller frees the
 * result. */
char *reference_pin(const char *image, const char *digest);
/* Returns HOST/v2/REPOSITORY, the repository's address in the registry API. The caller frees the
 * result. */
char *reference_api_path(const struct reference *reference);

bool is_digest(const char *text); /* accepts NULL */
void digest_of(struct span content, char ret[DIGEST_SIZE]);

#endif
