/* Parses what a registry login involves: Docker's config.json, a WWW-Authenticate challenge and a
 * token reply. This file does no I/O. Its messages never quote the input, which holds secrets. */
#ifndef BATON_OCI_LOGIN_H
#define BATON_OCI_LOGIN_H

#include "oci/reference.h"

#define LOGIN_MAX_TOKEN_REPLY (64 * KIB)

struct login {
    char *basic; /* This is the value for an Authorization header, or NULL. */
    /* If `basic` is NULL, this is the credential helper that the config names, or NULL. */
    char *helper;
};

/* Finds the config's entry that matches the longest part of the repository's name. `docker_config`
 * may be NULL. */
int login_find(const char *docker_config, const struct reference *reference, struct login *ret,
               struct error *err);
void login_free(struct login *login);

enum challenge_scheme { CHALLENGE_OTHER, CHALLENGE_BASIC, CHALLENGE_BEARER };

struct challenge {
    enum challenge_scheme scheme;
    char *realm, *service; /* Only a Bearer challenge has these, and its `realm` is never NULL. */
};

/* Parses the WWW-Authenticate values, joined by commas, and returns the best challenge: Bearer, or
 * else Basic. */
struct challenge challenge_parse(const char *header);
void challenge_free(struct challenge *challenge);
/* Returns the URL at which to request a token for a Bearer challenge. The caller frees the URL. */
char *challenge_token_url(const struct challenge *challenge, const char *scope);
/* Returns the value for an Authorization header, or NULL if the reply has no usable token. The
 * caller frees the value. */
char *token_parse(struct span reply);

#endif
