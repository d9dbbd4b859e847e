#include "oci/login.h"

#include <ctype.h>
#include <strings.h>

#include "base/encode.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/object/kind.h"

static bool is_docker_hub(struct span host)
{
    return span_is(host, "docker.io") || span_is(host, "index.docker.io") ||
           span_is(host, "registry-1.docker.io");
}

/* Scores how closely a key of Docker's config matches the repository, where 0 is no match. A key is
 * a host, a repository, or a URL like https://index.docker.io/v1/. */
static size_t match_score(const char *key, const struct reference *reference)
{
    const char *scheme_end = strstr(key, "://");
    struct span path = span_of(scheme_end ? scheme_end + 3 : key), host;
    span_split(&path, '/', &host);
    path.size -= path.size && path.data[path.size - 1] == '/';
    if (span_is(path, "v1") || span_is(path, "v2"))
        path.size = 0;
    if (is_docker_hub(host) && is_docker_hub(span_of(reference->host)))
        host = span_of(reference->host);
    AUTO_FREE char *parent = format("%.*s/%.*s", SPAN_ARG(host), SPAN_ARG(path));
    return reference_within(reference, parent) ? path.size + 1 : 0;
}

/* Reads an entry's "USER:PASSWORD" into `pair`. `pair` stays empty if the entry has no login, for
 * example because a credential helper stores it. */
static bool read_entry(const json_t *entry, struct buf *pair)
{
    const char *auth = json_string_at(entry, "auth"), *user = json_string_at(entry, "username");
    if (!is_empty(auth))
        return buf_add_from_base64(pair, span_of(auth)) && span_contains(buf_span(pair), ":");
    if (!is_empty(user))
        buf_printf(pair, "%s:%s", user, json_text_at(entry, "password"));
    return true;
}

static const char *find_helper(const json_t *config, const struct reference *reference)
{
    const char *key;
    json_t *helper;
    json_object_foreach (json_object_get(config, "credHelpers"), key, helper)
        if (match_score(key, reference))
            return json_string_value(helper);
    return json_string_at(config, "credsStore");
}

int login_find(const char *docker_config, const struct reference *reference, struct login *ret,
               struct error *err)
{
    struct span text = span_trim(span_of(docker_config));
    json_auto_t *config = text.size ? json_parse(text) : json_object();
    if (!json_is_object(config))
        return fail(err, "the registry credentials are not a JSON object; give them in the form of "
                         "Docker's config.json, saved as UTF-8 without a byte order mark");
    AUTO_BUF struct buf best = { 0 };
    size_t closest = 0;
    const char *key;
    json_t *entry;
    json_object_foreach (json_object_get(config, "auths"), key, entry) {
        size_t close = match_score(key, reference);
        if (close <= closest)
            continue;
        AUTO_BUF struct buf pair = { 0 };
        if (!read_entry(entry, &pair))
            return fail(err,
                        "the \"auth\" for %s in the registry credentials is not base64 of "
                        "USER:PASSWORD; write it again",
                        reference->host);
        if (pair.size) {
            buf_replace(&best, &pair);
            closest = close;
        }
    }
    if (!closest) {
        const char *helper = find_helper(config, reference);
        *ret = (struct login){ .helper = is_empty(helper) ? NULL : xstrdup(helper) };
        return 0;
    }
    struct buf basic = { 0 };
    buf_add_text(&basic, "Basic ");
    buf_add_base64(&basic, buf_span(&best));
    *ret = (struct login){ .basic = buf_take(&basic) };
    return 0;
}

void login_free(struct login *login)
{
    free(take(&login->basic));
    free(take(&login->helper));
}

static bool is_named(struct span word, const char *name)
{
    return word.size == strlen(name) && strncasecmp(word.data, name, word.size) == 0;
}

/* Reads a quoted or unquoted value and advances the cursor. Returns NULL if a quote is never
 * closed. */
static char *read_value(const char **cursor)
{
    const char *at = *cursor + strspn(*cursor, " \t");
    if (*at != '"') {
        *cursor = at + strcspn(at, " \t,");
        return xstrndup(at, (size_t)(*cursor - at));
    }
    AUTO_BUF struct buf value = { 0 };
    for (at++; *at && *at != '"'; at++) {
        at += *at == '\\' && at[1];
        buf_add_char(&value, *at);
    }
    *cursor = at + (*at == '"');
    return *at ? buf_take(&value) : NULL;
}

struct challenge challenge_parse(const char *header)
{
    struct challenge challenge = { 0 };
    bool in_bearer = false, has_basic = false;
    for (const char *at = or_empty(header); *(at += strspn(at, " \t,"));) {
        struct span word = { at, strcspn(at, " \t,=") };
        at += word.size;
        at += strspn(at, " \t");
        if (*at != '=') {
            /* A word without "=" is a scheme, which starts the next challenge. */
            if (challenge.realm)
                break;
            challenge_free(&challenge);
            in_bearer = is_named(word, "Bearer");
            has_basic |= is_named(word, "Basic");
            continue;
        }
        at++;
        AUTO_FREE char *value = read_value(&at);
        if (in_bearer && !is_empty(value) && is_named(word, "realm"))
            set_string(&challenge.realm, value);
        else if (in_bearer && is_named(word, "service"))
            set_string(&challenge.service, value);
    }
    challenge.scheme = challenge.realm ? CHALLENGE_BEARER
                       : has_basic     ? CHALLENGE_BASIC
                                       : CHALLENGE_OTHER;
    return challenge;
}

void challenge_free(struct challenge *challenge)
{
    free(take(&challenge->realm));
    free(take(&challenge->service));
}

char *challenge_token_url(const struct challenge *challenge, const char *scope)
{
    struct buf url = { 0 };
    buf_add_text(&url, challenge->realm);
    buf_add_query(&url, "service", challenge->service);
    buf_add_query(&url, "scope", scope);
    return buf_take(&url);
}

char *token_parse(struct span reply)
{
    json_auto_t *root = json_parse(reply);
    const char *token = json_string_at(root, "token");
    if (is_empty(token))
        token = json_string_at(root, "access_token");
    if (is_empty(token))
        return NULL;
    for (const char *at = token; *at; at++)
        if (!isascii(*at) || !isgraph((unsigned char)*at))
            return NULL;
    return format("Bearer %s", token);
}
