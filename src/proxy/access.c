#include "proxy/access.h"

#include <dirent.h>
#include <errno.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "base/clock.h"
#include "base/encode.h"
#include "base/file.h"
#include "base/log.h"
#include "base/pki.h"
#include "base/text.h"
#include "kube/config/config.h"
#include "yaml/yaml.h"

/* A running operator never reloads its CA, so the certificates must not need renewal. */
#define VALID_DAYS 3650
#define COPY_PERIOD (2 * SECOND)
#define MAX_FILES 256 /* limit on the files in the service account's folder */
/* Some clients read their token only once, so a rotated token stays valid until it has been unused
 * for this long. */
#define TOKEN_IDLE_LIMIT (24 * HOUR)

static char *state_path(const struct proxy_options *options)
{
    return format("%s.state", options->write_kubeconfig);
}

static json_t *new_state(const char *pod_ip, struct error *err)
{
    AUTO_FREE char *names =
        format("IP:127.0.0.1,DNS:localhost%s%s", pod_ip ? ",IP:" : "", or_empty(pod_ip));
    AUTO(key_pair_free) struct key_pair authority = { 0 }, serving = { 0 };
    struct certificate_request root = { .common_name = "baton-sidecar-ca", .days = VALID_DAYS };
    struct certificate_request leaf = { "baton-sidecar", names, "serverAuth", .days = VALID_DAYS };
    char token[65];
    random_hex(token, sizeof token);
    if (pki_issue(&root, NULL, &authority, err) < 0 ||
        pki_issue(&leaf, &authority, &serving, err) < 0)
        return NULL;
    return json_build("{s:s,s:s,s:s,s:s}", "token", token, "ca", buf_text(&authority.certificate),
                      "certificate", buf_text(&serving.certificate), "key", buf_text(&serving.key));
}

int access_open(struct access *access, const struct proxy_options *options, struct error *err)
{
    AUTO_FREE char *path = state_path(options);
    AUTO_BUF struct buf text = { 0 };
    if (file_read(path, MIB, &text, err) == 0)
        access->state = json_parse(buf_span(&text));
    else if (errno != ENOENT || !(access->state = new_state(options->pod_ip, err)))
        return -1;
    access->tls = tls_server_new();
    if (!tls_use_key_pair(access->tls, json_text_at(access->state, "certificate"),
                          json_text_at(access->state, "key")) ||
        is_empty(json_string_at(access->state, "token")) || !json_string_at(access->state, "ca"))
        return fail(err, "%s is not a sidecar's state; delete it, and restart the operator too",
                    path);
    if (is_empty(access_identity(access))) {
        char identity[9];
        random_hex(identity, sizeof identity);
        json_object_set_new(access->state, "identity", json_string(identity));
    }
    return 0;
}

void access_close(struct access *access)
{
    timer_free(take(&access->timer));
    json_decref(take(&access->copied));
    json_decref(take(&access->state));
    SSL_CTX_free(take(&access->tls));
}

const char *access_identity(const struct access *access)
{
    return json_text_at(access->state, "identity");
}

int access_last_port(const struct access *access)
{
    return (int)json_integer_value(json_object_get(access->state, "port"));
}

static int save_state(const struct access *access, const struct proxy_options *options,
                      struct error *err)
{
    AUTO_FREE char *path = state_path(options), *text = json_text(access->state);
    return file_replace(path, span_of(text), 0600, err);
}

/* Returns the SHA-256 digest in base64. The caller frees it. */
static char *digest_of(struct span content)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    struct buf text = { 0 };
    SHA256((const unsigned char *)content.data, content.size, digest);
    buf_add_base64(&text, (struct span){ (const char *)digest, sizeof digest });
    return buf_take(&text);
}

/* Records the digest of a service account token in the state, with the time of its last use. The
 * state is saved before the operator can read the token, so that a restarted sidecar accepts it. */
static int accept_token(struct access *access, const struct proxy_options *options,
                        struct span token, struct error *err)
{
    json_t *tokens = json_ensure_object(access->state, "podTokens"), *used;
    AUTO_FREE char *newest = digest_of(span_trim(token));
    const char *digest;
    void *next;
    json_object_foreach_safe (tokens, next, digest, used)
        if (clock_wall() - json_integer_value(used) > TOKEN_IDLE_LIMIT)
            json_object_del(tokens, digest);
    json_object_set_new(tokens, newest, json_integer(clock_wall()));
    return save_state(access, options, err);
}

static int make_folder(const char *path, struct error *err)
{
    if (mkdir(path, 0755) < 0 && errno != EEXIST)
        return fail(err, "cannot create the folder %s: %s", path, strerror(errno));
    return 0;
}

/* The file is world-readable because the operator may run as another user. Only this pod mounts the
 * volume. */
static int write_account_file(const struct proxy_options *options, const char *name,
                              struct span content, struct error *err)
{
    AUTO_FREE char *path = format("%s/%s", options->write_service_account, name);
    return file_replace(path, content, 0644, err);
}

static int copy_file(struct access *access, const struct proxy_options *options, const char *name,
                     struct error *err)
{
    AUTO_FREE char *path = format(SERVICE_ACCOUNT_DIRECTORY "/%s", name);
    AUTO_BUF struct buf real = { 0 }, content = { 0 };
    if (file_read(path, CONFIG_MAX_FILE, &real, err) < 0)
        return -1;
    AUTO_FREE char *digest = digest_of(buf_span(&real));
    bool is_token = same(name, "token");
    if (same(json_string_value(json_object_get(access->copied, name)), digest) ||
        (is_token && !span_trim(buf_span(&real)).size))
        return 0;
    if (same(name, "ca.crt"))
        buf_add_text(&content, json_text_at(access->state, "ca"));
    buf_add_span(&content, buf_span(&real));
    if ((is_token && accept_token(access, options, buf_span(&real), err) < 0) ||
        write_account_file(options, name, buf_span(&content), err) < 0)
        return -1;
    json_object_set_new_nocheck(access->copied, name, json_string(digest));
    return 0;
}

/* Adds the entries of a subfolder of the real service account folder to `names`. `prefix` is "" or
 * ends with a slash. */
static int list_real_folder(const char *prefix, struct vec *names, struct error *err)
{
    AUTO_FREE char *path = format(SERVICE_ACCOUNT_DIRECTORY "/%s", prefix);
    DIR *folder = opendir(path);
    if (!folder)
        return fail(err, "cannot read %s: %s", path, strerror(errno));
    /* The kubelet keeps its own links and versions under names that start with two dots. */
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!same(entry->d_name, ".") && !after_prefix(entry->d_name, ".."))
            vec_push(names, format("%s%s", prefix, entry->d_name));
    closedir(folder);
    return names->count > MAX_FILES ? fail(err, "%s has more than %d files", path, MAX_FILES) : 0;
}

static int copy_entry(struct access *access, const struct proxy_options *options, const char *name,
                      struct vec *names, struct error *err)
{
    AUTO_FREE char *real = format(SERVICE_ACCOUNT_DIRECTORY "/%s", name);
    struct stat status;
    if (stat(real, &status) < 0 || !S_ISDIR(status.st_mode))
        return copy_file(access, options, name, err);
    AUTO_FREE char *prefix = format("%s/", name);
    AUTO_FREE char *copy = format("%s/%s", options->write_service_account, name);
    return make_folder(copy, err) < 0 ? -1 : list_real_folder(prefix, names, err);
}

static void remove_stale_copies(struct access *access, const struct proxy_options *options,
                                const struct vec *names)
{
    const char *name;
    json_t *digest;
    void *next;
    json_object_foreach_safe (access->copied, next, name, digest) {
        /* The token and the CA are never removed: the operator needs both to reach the sidecar. */
        if (strings_have(names, name) || same(name, "token") || same(name, "ca.crt"))
            continue;
        AUTO_FREE char *path = format("%s/%s", options->write_service_account, name);
        unlink(path);
        json_object_del(access->copied, name);
    }
}

/* Refreshes the operator's copy of the service account folder. A file that cannot be copied keeps
 * its last content, and the other files are still copied. */
static void copy_real_account(struct access *access, const struct proxy_options *options)
{
    AUTO_STRINGS struct vec names = { 0 };
    struct error err;
    if (!access->copied)
        access->copied = json_object();
    bool failed = list_real_folder("", &names, &err) < 0;
    for (size_t i = 0; i < MIN(names.count, MAX_FILES); i++)
        failed |= copy_entry(access, options, names.items[i], &names, &err) < 0;
    if (!failed)
        remove_stale_copies(access, options, &names);
    else if (!access->failing)
        log_warning("the operator's copy of the service account's files is not current: %s",
                    err.message);
    access->failing = failed;
}

static void on_timer(void *arg)
{
    struct access *access = arg;
    copy_real_account(access, access->options);
    timer_after(access->timer, COPY_PERIOD);
}

void access_follow(struct access *access, const struct proxy_options *options,
                   struct event_base *loop)
{
    if (!options->copy_pod_account)
        return;
    access->options = options;
    access->timer = timer_new(loop, on_timer, access);
    timer_after(access->timer, COPY_PERIOD);
}

static int write_service_account(struct access *access, const struct proxy_options *options,
                                 const char *namespace, struct error *err)
{
    const char *own_files[][2] = { { "ca.crt", json_string_at(access->state, "ca") },
                                   { "namespace", namespace },
                                   { "token", json_string_at(access->state, "token") } };
    if (make_folder(options->write_service_account, err) < 0)
        return -1;
    if (options->copy_pod_account)
        copy_real_account(access, options);
    for (size_t i = 0; i < COUNT(own_files); i++)
        if (!json_object_get(access->copied, own_files[i][0]) &&
            write_account_file(options, own_files[i][0], span_of(own_files[i][1]), err) < 0)
            return -1;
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

int access_publish(struct access *access, const struct proxy_options *options, int port,
                   const char *namespace, struct error *err)
{
    AUTO_BUF struct buf kubeconfig = { 0 };
    json_object_set_new(access->state, "port", json_integer(port));
    add_kubeconfig(&kubeconfig, access, namespace);
    if ((options->write_service_account &&
         write_service_account(access, options, namespace, err) < 0) ||
        save_state(access, options, err) < 0)
        return -1;
    return file_replace(options->write_kubeconfig, buf_span(&kubeconfig),
                        options->write_service_account ? 0644 : 0600, err);
}

/* True if `given` is one of the pod's service account tokens, whose last use is then recorded.
 * Digests are compared, so the timing reveals nothing about a token. */
static bool is_pod_token(const struct access *access, struct span given)
{
    AUTO_FREE char *digest = digest_of(given);
    json_t *used = json_object_get(json_object_get(access->state, "podTokens"), digest);
    return json_integer_set(used, clock_wall()) == 0;
}

bool access_allows(const struct access *access, const char *authorization)
{
    struct span token = span_of(json_string_at(access->state, "token"));
    if (!authorization || strncasecmp(authorization, "Bearer ", 7) != 0)
        return false;
    struct span given = span_trim(span_of(authorization + 7));
    return (given.size == token.size && CRYPTO_memcmp(given.data, token.data, token.size) == 0) ||
           is_pod_token(access, given);
}
