#include "sidecar/access.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "base/clock.h"
#include "base/encode.h"
#include "base/file.h"
#include "base/pki.h"
#include "base/text.h"
#include "kube/yaml.h"

#define VALID_DAYS 3650 /* nothing could hand a renewed one to a running operator */

static char *state_path(const struct sidecar_options *options)
{
    return format("%s.state", options->write_kubeconfig);
}

static json_t *new_state(struct error *err)
{
    AUTO(key_pair_free) struct key_pair authority = { 0 }, serving = { 0 };
    struct certificate_request root = { .common_name = "baton-sidecar-ca", .days = VALID_DAYS };
    struct certificate_request leaf = { "baton-sidecar", "IP:127.0.0.1,DNS:localhost", "serverAuth",
                                        .days = VALID_DAYS };
    char token[65];
    random_hex(token, sizeof token);
    if (pki_issue(&root, NULL, &authority, err) < 0 ||
        pki_issue(&leaf, &authority, &serving, err) < 0)
        return NULL;
    return json_build("{s:s,s:s,s:s,s:s}", "token", token, "ca", buf_text(&authority.certificate),
                      "certificate", buf_text(&serving.certificate), "key", buf_text(&serving.key));
}

static SSL_CTX *tls_from(const json_t *state)
{
    BIO *certificate_pem = must(BIO_new_mem_buf(json_text_at(state, "certificate"), -1));
    BIO *key_pem = must(BIO_new_mem_buf(json_text_at(state, "key"), -1));
    X509 *certificate = PEM_read_bio_X509(certificate_pem, NULL, NULL, NULL);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(key_pem, NULL, NULL, "");
    SSL_CTX *tls = must(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(tls, 0);
    if (!certificate || !key || !SSL_CTX_use_certificate(tls, certificate) ||
        !SSL_CTX_use_PrivateKey(tls, key))
        SSL_CTX_free(take(&tls));
    X509_free(certificate);
    EVP_PKEY_free(key);
    BIO_free(certificate_pem);
    BIO_free(key_pem);
    return tls;
}

int access_open(struct access *access, const struct sidecar_options *options, struct error *err)
{
    AUTO_FREE char *path = state_path(options);
    AUTO_BUF struct buf text = { 0 };
    if (file_read(path, 64 * KIB, &text, err) == 0)
        access->state = json_parse(buf_span(&text));
    else if (errno != ENOENT || !(access->state = new_state(err)))
        return -1;
    access->tls = tls_from(access->state);
    if (!access->tls || is_empty(json_string_at(access->state, "token")) ||
        !json_string_at(access->state, "ca"))
        return fail(err, "%s is not a sidecar's state; delete it, and restart the operator too",
                    path);
    return 0;
}

void access_close(struct access *access)
{
    json_decref(take(&access->state));
    SSL_CTX_free(take(&access->tls));
}

int access_last_port(const struct access *access)
{
    return (int)json_integer_value(json_object_get(access->state, "port"));
}

static int write_service_account(const struct access *access, const char *directory,
                                 const char *namespace, mode_t mode, struct error *err)
{
    const char *files[][2] = { { "ca.crt", json_string_at(access->state, "ca") },
                               { "namespace", namespace },
                               { "token", json_string_at(access->state, "token") } };
    if (mkdir(directory, 0755) < 0 && errno != EEXIST)
        return fail(err, "cannot make %s: %s", directory, strerror(errno));
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_FREE char *path = format("%s/%s", directory, files[i][0]);
        if (file_replace(path, span_of(files[i][1]), mode, err) < 0)
            return -1;
    }
    return 0;
}

static void add_kubeconfig(struct buf *out, const struct access *access, const char *namespace)
{
    AUTO_BUF struct buf authority = { 0 };
    buf_add_base64(&authority, span_of(json_string_at(access->state, "ca")));
    json_auto_t *config = json_build(
        "{s:s,s:s,s:s, s:[{s:s,s:{s:o,s:s}}], s:[{s:s,s:{s:O}}], s:[{s:s,s:{s:s,s:s,s:o}}]}",
        "apiVersion", "v1", "kind", "Config", "current-context", "baton", "clusters", "name",
        "baton", "cluster", "server",
        json_sprintf("https://127.0.0.1:%d", access_last_port(access)),
        "certificate-authority-data", buf_text(&authority), "users", "name", "baton", "user",
        "token", json_object_get(access->state, "token"), "contexts", "name", "baton", "context",
        "cluster", "baton", "user", "baton", "namespace", json_printable(namespace));
    buf_add_yaml(out, config);
}

int access_publish(struct access *access, const struct sidecar_options *options, int port,
                   const char *namespace, struct error *err)
{
    /* In a pod the operator may run as another user, and the volume is the pod's alone. */
    mode_t mode = options->write_service_account ? 0644 : 0600;
    AUTO_FREE char *path = state_path(options);
    AUTO_BUF struct buf state = { 0 }, kubeconfig = { 0 };
    json_object_set_new(access->state, "port", json_integer(port));
    buf_add_json(&state, access->state);
    add_kubeconfig(&kubeconfig, access, namespace);
    if (options->write_service_account &&
        write_service_account(access, options->write_service_account, namespace, mode, err) < 0)
        return -1;
    if (file_replace(path, buf_span(&state), 0600, err) < 0)
        return -1;
    return file_replace(options->write_kubeconfig, buf_span(&kubeconfig), mode, err);
}

bool access_allows(const struct access *access, const char *authorization)
{
    struct span token = span_of(json_string_at(access->state, "token"));
    if (!authorization || strncasecmp(authorization, "Bearer ", 7) != 0)
        return false;
    struct span given = span_trim(span_of(authorization + 7));
    return given.size == token.size && CRYPTO_memcmp(given.data, token.data, token.size) == 0;
}
