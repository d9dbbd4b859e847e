#include "base/pki.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#define BACKDATE_SECONDS 3600 /* Backdating allows for peers whose clock is behind. */

static void free_key(EVP_PKEY **key)
{
    EVP_PKEY_free(*key);
}

static void free_certificate(X509 **certificate)
{
    X509_free(*certificate);
}

static void free_bio(BIO **bio)
{
    BIO_free(*bio);
}

static BIO *reader(const struct buf *pem)
{
    return must(BIO_new_mem_buf(buf_text(pem), (int)pem->size));
}

static X509 *read_certificate(const struct buf *pem)
{
    AUTO(free_bio) BIO *bio = reader(pem);
    return PEM_read_bio_X509(bio, NULL, NULL, "");
}

static EVP_PKEY *read_key(const struct buf *pem)
{
    AUTO(free_bio) BIO *bio = reader(pem);
    return PEM_read_bio_PrivateKey(bio, NULL, NULL, "");
}

static bool add_name(X509_NAME *name, const char *field, const char *value)
{
    return !value || X509_NAME_add_entry_by_txt(name, field, MBSTRING_UTF8,
                                                (const unsigned char *)value, -1, -1, 0);
}

static bool set_subject(X509 *certificate, const struct certificate_request *request)
{
    X509_NAME *subject = X509_get_subject_name(certificate);
    return add_name(subject, "O", request->organization) &&
           add_name(subject, "CN", request->common_name);
}

static bool extend(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    if (!value)
        return true;
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool set_serial(X509 *certificate)
{
    BIGNUM *serial = must(BN_new());
    bool set = BN_rand(serial, 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
               BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return set;
}

/* Strict verifiers, such as Python's, insist on the key identifiers and usages. */
static bool fill(X509 *certificate, const struct certificate_request *request, EVP_PKEY *key,
                 X509 *issuer)
{
    bool authority = !request->usage;
    return X509_set_version(certificate, X509_VERSION_3) && set_serial(certificate) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), -BACKDATE_SECONDS) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), request->days, 0, NULL) &&
           set_subject(certificate, request) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           X509_set_pubkey(certificate, key) &&
           extend(certificate, issuer, NID_basic_constraints,
                  authority ? "critical,CA:TRUE" : "critical,CA:FALSE") &&
           extend(certificate, issuer, NID_key_usage,
                  authority ? "critical,keyCertSign" : "critical,digitalSignature") &&
           extend(certificate, issuer, NID_ext_key_usage, request->usage) &&
           extend(certificate, issuer, NID_subject_key_identifier, "hash") &&
           extend(certificate, issuer, NID_authority_key_identifier, "keyid") &&
           extend(certificate, issuer, NID_subject_alt_name, request->alternative_names);
}

static void add_written(struct buf *out, BIO *bio)
{
    char *data = NULL;
    long size = BIO_get_mem_data(bio, &data);
    buf_add(out, data, (size_t)size);
}

int pki_issue(const struct certificate_request *request, const struct key_pair *issuer,
              struct key_pair *ret, struct error *err)
{
    AUTO(free_key) EVP_PKEY *key = EVP_EC_gen("P-256"), *issuer_key = NULL;
    AUTO(free_certificate) X509 *certificate = must(X509_new()), *issuer_certificate = NULL;
    if (issuer) {
        issuer_certificate = read_certificate(&issuer->certificate);
        issuer_key = read_key(&issuer->key);
        if (!issuer_certificate || !issuer_key)
            return fail(err, "the CA's certificate or key is not valid PEM");
    }
    AUTO(free_bio) BIO *certificate_pem = must(BIO_new(BIO_s_mem()));
    AUTO(free_bio) BIO *key_pem = must(BIO_new(BIO_s_mem()));
    if (!key || !fill(certificate, request, key, issuer ? issuer_certificate : certificate) ||
        !X509_sign(certificate, issuer ? issuer_key : key, EVP_sha256()) ||
        !PEM_write_bio_X509(certificate_pem, certificate) ||
        !PEM_write_bio_PrivateKey(key_pem, key, NULL, NULL, 0, NULL, NULL))
        return fail(err, "cannot make a certificate for %s: %s", request->common_name,
                    ERR_error_string(ERR_get_error(), (char[256]){ 0 }));
    *ret = (struct key_pair){ 0 };
    add_written(&ret->certificate, certificate_pem);
    add_written(&ret->key, key_pem);
    return 0;
}

static const ASN1_OCTET_STRING *alternative_names(const X509 *certificate)
{
    X509_EXTENSION *extension =
        X509_get_ext(certificate, X509_get_ext_by_NID(certificate, NID_subject_alt_name, -1));
    return extension ? X509_EXTENSION_get_data(extension) : NULL;
}

static bool has_names(const X509 *certificate, const struct certificate_request *request)
{
    AUTO(free_certificate) X509 *model = must(X509_new());
    if (!set_subject(model, request) ||
        !extend(model, model, NID_subject_alt_name, request->alternative_names) ||
        X509_subject_name_cmp(certificate, model) != 0)
        return false;
    const ASN1_OCTET_STRING *has = alternative_names(certificate),
                            *wants = alternative_names(model);
    return has && wants ? ASN1_OCTET_STRING_cmp(has, wants) == 0 : has == wants;
}

static bool is_signed_by(X509 *certificate, const struct key_pair *issuer)
{
    AUTO(free_certificate) X509 *authority = read_certificate(&issuer->certificate);
    return authority && X509_check_issued(authority, certificate) == X509_V_OK &&
           X509_verify(certificate, X509_get0_pubkey(authority)) == 1;
}

int64_t pki_valid_until(const struct key_pair *pair, const struct certificate_request *request,
                        const struct key_pair *issuer)
{
    AUTO(free_certificate) X509 *certificate = read_certificate(&pair->certificate);
    AUTO(free_key) EVP_PKEY *key = certificate ? read_key(&pair->key) : NULL;
    struct tm end;
    bool valid = key && X509_check_private_key(certificate, key) == 1 &&
                 (!request || has_names(certificate, request)) &&
                 (!issuer || is_signed_by(certificate, issuer)) &&
                 ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end);
    /* An error left in OpenSSL's queue would be blamed on the next TLS call. */
    ERR_clear_error();
    return valid ? (int64_t)timegm(&end) * 1000 : 0;
}

void pki_add_new_key(struct buf *out)
{
    AUTO(free_key) EVP_PKEY *key = must(EVP_EC_gen("P-256"));
    AUTO(free_bio) BIO *pem = must(BIO_new(BIO_s_mem()));
    if (PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL))
        add_written(out, pem);
}

bool pki_add_public_key(struct buf *out, const struct buf *private_key)
{
    AUTO(free_key) EVP_PKEY *key = read_key(private_key);
    AUTO(free_bio) BIO *pem = must(BIO_new(BIO_s_mem()));
    bool written = key && PEM_write_bio_PUBKEY(pem, key);
    ERR_clear_error();
    if (written)
        add_written(out, pem);
    return written;
}

bool pki_add_public_key_hash(struct buf *out, const struct buf *certificate_pem)
{
    AUTO(free_certificate) X509 *certificate = read_certificate(certificate_pem);
    unsigned char *encoded = NULL, hash[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    int length = certificate ? i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &encoded) : 0;
    bool hashed =
        length > 0 && EVP_Digest(encoded, (size_t)length, hash, &size, EVP_sha256(), NULL);
    OPENSSL_free(encoded);
    ERR_clear_error();
    for (unsigned i = 0; hashed && i < size; i++)
        buf_printf(out, "%s%02x", i ? "" : "sha256:", hash[i]);
    return hashed;
}

void key_pair_free(struct key_pair *pair)
{
    buf_free(&pair->certificate);
    buf_free(&pair->key);
}

SSL_CTX *tls_server_new(void)
{
    SSL_CTX *tls = must(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(tls, 0);
    return tls;
}

bool tls_use_key_pair(SSL_CTX *tls, const char *certificate_pem, const char *key_pem)
{
    AUTO(key_pair_free) struct key_pair pair = { 0 };
    buf_add_text(&pair.certificate, certificate_pem);
    buf_add_text(&pair.key, key_pem);
    AUTO(free_certificate) X509 *certificate = read_certificate(&pair.certificate);
    AUTO(free_key) EVP_PKEY *key = read_key(&pair.key);
    return certificate && key && SSL_CTX_use_cert_and_key(tls, certificate, key, NULL, true);
}
