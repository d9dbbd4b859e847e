/* Keys and certificates. */
#ifndef BATON_BASE_PKI_H
#define BATON_BASE_PKI_H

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
};

/* Makes a P-256 key and its certificate, which signs itself if there is no issuer. */
int pki_issue(const struct certificate_request *request, const struct key_pair *issuer,
              struct key_pair *ret, struct error *err);
void key_pair_free(struct key_pair *pair);

#endif
