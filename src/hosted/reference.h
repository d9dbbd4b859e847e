/* The name of a release in a registry: HOST[:PORT]/REPOSITORY[:TAG][@sha256:HEX]. Pure. */
#ifndef BATON_HOSTED_REFERENCE_H
#define BATON_HOSTED_REFERENCE_H

#include <stdbool.h>

#include "base/error.h"
#include "base/span.h"

#define DIGEST_SIZE 72 /* "sha256:", 64 digits and the NUL */

struct reference {
    char host[256], repository[256];
    char tag[129], digest[DIGEST_SIZE]; /* "" if absent; one of the two is there */
};

int reference_parse(const char *text, struct reference *ret, struct error *err);
/* Checks a --release-repository: a host, and perhaps some segments of a path. */
int repository_check(const char *allowed, struct error *err);
/* Whether it is in that repository or below it, by whole segments. */
bool reference_within(const struct reference *reference, const char *allowed);
/* HOST/REPOSITORY@DIGEST, to be freed; NULL if `image` is no reference. */
char *reference_pin(const char *image, const char *digest);
/* HOST/v2/REPOSITORY, where the registry's API has it. To be freed. */
char *reference_api_path(const struct reference *reference);

bool is_digest(const char *text); /* accepts NULL */
void digest_of(struct span content, char ret[DIGEST_SIZE]);

#endif
