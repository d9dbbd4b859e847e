/* Keys and certificates. */
#ifndef BATON_BASE_PKI_H
#define BATON_BASE_PKI_H

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

/* Both in PEM. */
struct key_pair {
    struct buf certificate, key;
};

struct certificate_request {
    const char *common_name;
    const char *alternative_names; /* "DNS:localhost,IP:127.0.0.1", or NULL */
    const char *usage;             /* "serverAuth" and the like; NULL makes an authority */
    int days;
    const char *organization; /* or NULL */
};

/* Makes a P-256 key and its certificate, which signs itself if there is no issuer. */
int pki_issue(const struct certificate_request *request, const struct key_pair *issuer,
              struct key_pair *ret, struct error *err);
/* When the certificate ends, in milliseconds since 1970. 0 if it is unreadable or not the key's,
 * or, where they are given, if it has not the request's names or was not signed by the issuer. */
int64_t pki_valid_until(const struct key_pair *pair, const struct certificate_request *request,
                        const struct key_pair *issuer);
void key_pair_free(struct key_pair *pair);

/* Both add PEM. The second is false if it cannot read the private key. */
void pki_add_new_key(struct buf *out);
bool pki_add_public_key(struct buf *out, const struct buf *private_key);

#endif
