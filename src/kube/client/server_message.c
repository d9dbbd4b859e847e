#include "kube/client/server_message.h"

#include <strings.h>

#include "base/scan.h"

bool server_says_webhook_failed(struct span text)
{
    return span_contains(text, "failed calling webhook");
}

bool server_says_forbidden(struct span text)
{
    return span_contains(text, "forbidden");
}

bool server_says_rbac_denied(struct span message)
{
    return span_contains(message, "\" cannot ");
}

bool server_says_schema_mismatch(struct span text)
{
    return span_contains(text, "failed to create typed patch object");
}

bool server_says_unknown_field(struct span text)
{
    return span_contains(text, "unknown field");
}

bool server_says_version_too_large(struct span body)
{
    return span_contains(body, "ResourceVersionTooLarge");
}

char *server_pod_security_warning(const char *header_line)
{
    const char *start = strstr(header_line, "\"would violate PodSecurity");
    return start ? scan_dup(scan_value(span_of(start))) : NULL;
}

bool server_says_dry_run_is_inconclusive(struct span message)
{
    static const char *const causes[] = { "forbidden: User ", "attempting to grant RBAC",
                                          "not found", "already allocated",
                                          "does not support dry run" };
    for (size_t i = 0; i < COUNT(causes); i++)
        if (span_contains(message, causes[i]))
            return true;
    return false;
}

bool server_warns_of_unknown_field(const char *header_line)
{
    return strncasecmp(header_line, "Warning:", strlen("Warning:")) == 0 &&
           strstr(header_line, "unknown field");
}
