#include "kube/object/status.h"

#include "base/json.h"

static const char *reason_for(int code)
{
    static const struct {
        int code;
        const char *reason;
    } reasons[] = {
        { 400, "BadRequest" },
        { 401, "Unauthorized" },
        { 403, "Forbidden" },
        { 404, "NotFound" },
        { 405, "MethodNotAllowed" },
        { 409, "Conflict" },
        { 413, "RequestEntityTooLarge" },
        { 415, "UnsupportedMediaType" },
        { 429, "TooManyRequests" },
        { 503, "ServiceUnavailable" },
        { 504, "Timeout" },
    };
    for (size_t i = 0; i < COUNT(reasons); i++)
        if (reasons[i].code == code)
            return reasons[i].reason;
    return code < 500 ? "BadRequest" : "InternalError";
}

char *status_text_with_reason(int code, const char *reason, const char *message)
{
    json_auto_t *status = json_build("{s:s,s:s,s:{},s:s,s:o,s:s,s:i}", "kind", "Status",
                                     "apiVersion", "v1", "metadata", "status", "Failure", "message",
                                     json_printable(message), "reason", reason, "code", code);
    return json_text(status);
}

char *status_text(int code, const char *message)
{
    return status_text_with_reason(code, reason_for(code), message);
}
