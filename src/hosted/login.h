/* The texts of logging in to a registry: Docker's config, a challenge and a token. Pure. No message
 * quotes any of them. */
#ifndef BATON_HOSTED_LOGIN_H
#define BATON_HOSTED_LOGIN_H

#include "hosted/reference.h"

#define LOGIN_MAX_TOKEN_REPLY (64 * KIB)

struct login {
    char *basic;  /* the value of an Authorization header, or NULL */
    char *helper; /* without that, the credential helper that the config names, or NULL */
};

/* Takes the entry that names most of the repository. `docker_config` may be NULL. */
int login_find(const char *docker_config, const struct reference *reference, struct login *ret,
               struct error *err);
void login_free(struct login *login);

enum challenge_scheme { CHALLENGE_OTHER, CHALLENGE_BASIC, CHALLENGE_BEARER };

struct challenge {
    enum challenge_scheme scheme;
    char *realm, *service; /* of a Bearer challenge, which always has the first */
};

/* The best that the values of WWW-Authenticate, joined by commas, offer. */
struct challenge challenge_parse(const char *header);
void challenge_free(struct challenge *challenge);
/* Where to ask for a token for a Bearer challenge. To be freed. */
char *challenge_token_url(const struct challenge *challenge, const char *scope);
/* The value of an Authorization header, to be freed; NULL if the reply has no usable token. */
char *token_parse(struct span reply);

#endif
