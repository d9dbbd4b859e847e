#include "kube/client/headers.h"

#include <strings.h>

#include "base/text.h"
#include "kube/config/config.h"

bool header_is_safe(const char *text)
{
    for (; *text; text++)
        if (((unsigned char)*text < 0x20 && *text != '\t') || *text == 0x7f)
            return false;
    return true;
}

static const char *value_if_named(const char *line, const char *name)
{
    size_t length = strlen(name);
    if (strncasecmp(line, name, length) != 0 || line[length] != ':')
        return NULL;
    return line + length + 1 + strspn(line + length + 1, " \t");
}

const char *kube_header(const struct vec *headers, const char *name)
{
    const char *value = NULL;
    for (size_t i = 0; headers && i < headers->count && !value; i++)
        value = value_if_named(headers->items[i], name);
    return value;
}

static bool is_allowed_header(const struct config *config, const char *line)
{
    static const char *const reserved[] = { "Authorization", "Host", "Content-Length",
                                            "Transfer-Encoding", "Expect" };
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (value_if_named(line, reserved[i]))
            return false;
    return !config->impersonation.count ||
           strncasecmp(line, "Impersonate-", strlen("Impersonate-")) != 0;
}

static bool is_word(const char *text)
{
    return header_is_safe(text) && !strpbrk(text, " \t#");
}

int headers_prepare(const struct config *config, const struct kube_request *request,
                    struct vec *lines, struct error *err)
{
    if (!after_prefix(request->path, "/") || !is_word(request->path) ||
        !is_word(or_empty(request->method)))
        return fail(err, "the request's method or path is malformed; start the path with \"/\" and "
                         "escape it");
    bool safe = header_is_safe(or_empty(request->accept)) &&
                header_is_safe(or_empty(request->content_type));
    vec_push(lines, format("Host: %s", config->server.authority));
    if (!kube_header(request->headers, "User-Agent"))
        vec_push(lines, xstrdup("User-Agent: baton/" BATON_VERSION));
    VEC_FOREACH (const char *, line, &config->impersonation)
        vec_push(lines, xstrdup(line));
    for (size_t i = 0; request->headers && i < request->headers->count; i++) {
        const char *line = request->headers->items[i];
        size_t name_size = strcspn(line, ": \t");
        safe = safe && header_is_safe(line) && name_size && line[name_size] == ':';
        if (is_allowed_header(config, line))
            vec_push(lines, xstrdup(line));
    }
    return safe ? 0
                : fail(err, "a header of the request is malformed; write \"Name: value\" on "
                            "one line");
}

void headers_authorize(const struct config *config, struct vec *lines)
{
    if (config->token)
        vec_push(lines, format("Authorization: Bearer %s", config->token));
    else if (config->basic)
        vec_push(lines, format("Authorization: Basic %s", config->basic));
}
