#include "kube/config/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

/* Without this callback, OpenSSL would prompt for a passphrase on the terminal. */
static int no_password(char *out UNUSED, int size UNUSED, int writing UNUSED, void *arg UNUSED)
{
    return -1;
}

static X509 *read_certificate(struct span text)
{
    BIO *input = must(BIO_new_mem_buf(text.data, (int)text.size));
    X509 *certificate = PEM_read_bio_X509(input, NULL, no_password, NULL);
    BIO_free(input);
    return certificate;
}

static EVP_PKEY *read_key(struct span text)
{
    BIO *input = must(BIO_new_mem_buf(text.data, (int)text.size));
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, no_password, NULL);
    BIO_free(input);
    return key;
}

int pem_check_authorities(struct span bundle, struct error *err)
{
    X509 *first = read_certificate(bundle);
    int result = first ? 0 : fail(err, "it holds no PEM certificate; use the cluster's ca.crt");
    X509_free(first);
    ERR_clear_error();
    return result;
}

int pem_check_pair(struct span certificate, struct span key, struct error *err)
{
    X509 *public = read_certificate(certificate);
    EVP_PKEY *private = read_key(key);
    int result = 0;
    if (!public)
        result = fail(err, "the client certificate is not valid PEM; get a new copy");
    else if (!private)
        result = fail(err, "the client key is not valid PEM, or has a passphrase; use a plain key");
    else if (X509_check_private_key(public, private) != 1)
        result =
            fail(err, "the client key does not belong to the certificate; use a matching pair");
    X509_free(public);
    EVP_PKEY_free(private);
    ERR_clear_error();
    return result;
}
