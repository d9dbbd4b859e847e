#include "oci/reference.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>

#include <openssl/sha.h>

#include "base/text.h"
#include "kube/object/names.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz" DIGITS
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* No message in this file quotes the reference, because someone may have put a password in it. */

static bool copy_whole(char *out, size_t size, struct span text)
{
    return (size_t)snprintf(out, size, "%.*s", SPAN_ARG(text)) < size;
}

static bool is_host(const char *text)
{
    AUTO_FREE char *name = xstrdup(text);
    char *port = strrchr(name, ':');
    int64_t number;
    if (port && !strchr(port, ']')) {
        if (!parse_integer(span_of(port + 1), &number) || number < 1 || number > 65535)
            return false;
        *port = '\0';
    }
    if (*name == '[' && has_suffix(name, "]")) {
        struct in6_addr address;
        name[strlen(name) - 1] = '\0';
        return inet_pton(AF_INET6, name + 1, &address) == 1;
    }
    /* As in Docker, a host must have a dot or a port, or be localhost. Any other name is the first
     * segment of a repository. */
    return is_dns_subdomain(name) && (port || strchr(name, '.') || same(name, "localhost"));
}

static int read_host(struct span text, struct reference *reference, struct error *err)
{
    bool fits = copy_whole(reference->host, sizeof reference->host, text);
    for (char *at = reference->host; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (!fits || !is_host(reference->host))
        return fail(err, "the name does not start with a registry's host; write one first, with no "
                         "scheme, as in registry.example.com/team/release");
    return 0;
}

static bool is_repository(const char *text)
{
    for (size_t size; (size = strspn(text, LOWER)); text += size) {
        text += size;
        if (!*text)
            return true;
        size = *text == '-' ? strspn(text, "-") : after_prefix(text, "__") ? 2 : 1;
        if (!strchr("-_./", *text))
            break;
    }
    return false;
}

static int read_repository(struct span text, struct reference *reference, struct error *err)
{
    if (!copy_whole(reference->repository, sizeof reference->repository, text) ||
        !is_repository(reference->repository))
        return fail(err, "the repository after the host is not valid; use up to 255 lower-case "
                         "letters and digits, with '/', '.', '_' or '-' between them");
    return 0;
}

static bool is_tag(const char *text)
{
    return strspn(text, LOWER UPPER "_") && !text[strspn(text, LOWER UPPER "_.-")];
}

int reference_parse(const char *text, struct reference *ret, struct error *err)
{
    struct reference reference = { 0 };
    struct span rest = span_of(or_empty(text)), host, name, repository;
    span_split(&rest, '/', &host);
    if (read_host(rest.data ? host : span_of(""), &reference, err) < 0)
        return -1;
    span_split(&rest, '@', &name);
    span_split(&name, ':', &repository);
    if (read_repository(repository, &reference, err) < 0)
        return -1;
    if (name.data &&
        !(copy_whole(reference.tag, sizeof reference.tag, name) && is_tag(reference.tag)))
        return fail(err, "the tag is not valid; use up to 128 letters, digits, '_', '.' and '-', "
                         "not starting with '.' or '-'");
    if (rest.data && !(copy_whole(reference.digest, sizeof reference.digest, rest) &&
                       is_digest(reference.digest)))
        return fail(err, "the digest is not valid; write sha256: and 64 lower-case hexadecimal "
                         "digits");
    if (!name.data && !rest.data)
        return fail(err, "the name has no tag and no digest; add :TAG or @sha256:HEX");
    *ret = reference;
    return 0;
}

static int read_allowed(const char *text, struct reference *ret, struct error *err)
{
    struct span rest = span_of(or_empty(text)), host;
    rest.size -= has_suffix(rest.data, "/");
    span_split(&rest, '/', &host);
    if (read_host(host, ret, err) < 0)
        return -1;
    if (span_contains(rest, ":") || span_contains(rest, "@"))
        return fail(err, "the name has a tag or a digest; name the repository alone");
    return rest.data ? read_repository(rest, ret, err) : 0;
}

int repository_check(const char *allowed, struct error *err)
{
    struct reference parsed = { 0 };
    return read_allowed(allowed, &parsed, err);
}

bool reference_within(const struct reference *reference, const char *allowed)
{
    struct reference parent = { 0 };
    struct error ignored;
    if (read_allowed(allowed, &parent, &ignored) < 0 || !same(parent.host, reference->host))
        return false;
    const char *rest = after_prefix(reference->repository, parent.repository);
    return !*parent.repository || (rest && (!*rest || *rest == '/'));
}

char *reference_pin(const char *image, const char *digest)
{
    struct reference reference;
    struct error ignored;
    if (reference_parse(image, &reference, &ignored) < 0)
        return NULL;
    return format("%s/%s@%s", reference.host, reference.repository, digest);
}

char *reference_api_path(const struct reference *reference)
{
    if (!same(reference->host, "docker.io") && !same(reference->host, "index.docker.io"))
        return format("%s/v2/%s", reference->host, reference->repository);
    return format("registry-1.docker.io/v2/%s%s",
                  strchr(reference->repository, '/') ? "" : "library/", reference->repository);
}

bool is_digest(const char *text)
{
    const char *hex = after_prefix(text, "sha256:");
    return hex && strlen(text) == DIGEST_SIZE - 1 && !hex[strspn(hex, DIGITS "abcdef")];
}

void digest_of(struct span content, char ret[DIGEST_SIZE])
{
    unsigned char hash[SHA256_DIGEST_LENGTH];
    must(SHA256((const unsigned char *)or_empty(content.data), content.size, hash));
    int used = snprintf(ret, DIGEST_SIZE, "sha256:");
    for (size_t i = 0; i < sizeof hash; i++)
        used += snprintf(ret + used, 3, "%02x", hash[i]);
}
