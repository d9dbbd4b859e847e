/* Creates and checks keys and X.509 certificates. */
#ifndef BATON_BASE_PKI_H
#define BATON_BASE_PKI_H

#include <stdint.h>

#include <openssl/types.h>

#include "base/buf.h"
#include "base/error.h"

/* A certificate and its private key, both in PEM. */
struct key_pair {
    struct buf certificate, key;
};

struct certificate_request {
    const char *common_name;
    /* The subject alternative names look like "DNS:localhost,IP:127.0.0.1". They may be NULL. */
    const char *alternative_names;
    /* The extended key usage is "serverAuth" or similar. NULL requests a certificate authority. */
    const char *usage;
    int days;
    const char *organization; /* The organization may be NULL. */
};

/* Generates a P-256 key and a certificate for it. If `issuer` is NULL, the certificate is
 * self-signed. */
int pki_issue(const struct certificate_request *request, const struct key_pair *issuer,
              struct key_pair *ret, struct error *err);
/* Returns when the certificate expires, in milliseconds since 1970. Returns 0 if the certificate is
 * unreadable, does not match its key, does not have the names in `request`, or was not signed by
 * `issuer`. `request` and `issuer` may be NULL to skip those checks. */
int64_t pki_valid_until(const struct key_pair *pair, const struct certificate_request *request,
                        const struct key_pair *issuer);
void key_pair_free(struct key_pair *pair);

/* Appends a new P-256 private key, in PEM. */
void pki_add_new_key(struct buf *out);
/* Appends the public half of a key, in PEM. Returns false if the private key is unreadable. */
bool pki_add_public_key(struct buf *out, const struct buf *private_key);
/* Appends "sha256:" and the hash of a certificate's public key, as kubeadm pins a CA. Returns false
 * if the certificate is unreadable. */
bool pki_add_public_key_hash(struct buf *out, const struct buf *certificate_pem);

/* Returns a TLS server's context, without a certificate. */
SSL_CTX *tls_server_new(void);
/* Sets the certificate and key, both in PEM, for later connections. Returns false if they are
 * unreadable or do not match. */
bool tls_use_key_pair(SSL_CTX *tls, const char *certificate_pem, const char *key_pem);

#endif
