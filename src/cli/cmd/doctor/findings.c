#include "cli/cmd/doctor/findings.h"

#include "base/text.h"
#include "cli/ui/output.h"

void findings_add(struct doctor *doctor, enum severity severity, const char *fix,
                  const char *template, ...)
{
    static const char *const names[] = { "ok", "skipped", "warning", "problem" };
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *message = vformat(template, arguments);
    va_end(arguments);
    doctor->counts[severity]++;
    json_array_append_new(doctor->findings,
                          json_build("{s:s,s:s,s:o,s:o}", "check", doctor->check, "result",
                                     names[severity], "message", json_printable(message), "fix",
                                     json_optional(fix)));
}

void findings_add_error(struct doctor *doctor, const struct error *failure)
{
    findings_add(doctor, failure->status == 403 ? FINDING_SKIPPED : FINDING_PROBLEM, NULL, "%s",
                 failure->message);
}
