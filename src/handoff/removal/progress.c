/* Reports the progress of a removal, and waits between its searches. */
#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "handoff/removal/state.h"

#define POLL_MS 250

void removal_say(struct removal *removal, const char *label, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    AUTO_FREE char *message = vformat(template, arguments);
    va_end(arguments);
    if (strings_add(&removal->said, message))
        removal->request->say(label, message, removal->request->arg);
}

int removal_pause(const struct removal *removal, struct error *err, const char *template, ...)
{
    if (removal->deadline && clock_now() >= removal->deadline) {
        va_list arguments;
        va_start(arguments, template);
        AUTO_FREE char *awaited = vformat(template, arguments);
        va_end(arguments);
        return fail(err, "timed out after %s of waiting for %s. Run the command again to go on",
                    format_duration(removal->request->timeout_ms).text, awaited);
    }
    loop_run_for(kube_loop(removal->kube), POLL_MS);
    return 0;
}
