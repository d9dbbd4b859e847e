#include <signal.h>

#include <event2/event.h>

#include "base/loop.h"
#include "preview/run/run.h"

#define TICK 200

static void on_signal(evutil_socket_t number UNUSED, short what UNUSED, void *arg)
{
    ((struct preview *)arg)->interrupted = true;
}

void preview_catch_signals(struct preview *preview)
{
    static const int numbers[COUNT(preview->signals)] = { SIGINT, SIGTERM, SIGHUP };
    /* The events are not persistent, so a second signal ends the process at once. */
    for (size_t i = 0; i < COUNT(numbers); i++) {
        preview->signals[i] =
            must(event_new(kube_loop(preview->kube), numbers[i], EV_SIGNAL, on_signal, preview));
        loop_add(preview->signals[i], NULL);
    }
}

void preview_release_signals(struct preview *preview)
{
    for (size_t i = 0; i < COUNT(preview->signals); i++)
        if (preview->signals[i])
            event_free(take(&preview->signals[i]));
}

int preview_tick(struct preview *preview, const char *step, const json_t *state, struct error *err)
{
    preview->options->progress(step, state, preview->options->arg);
    loop_run_for(kube_loop(preview->kube), TICK);
    return preview->interrupted ? fail(err, "interrupted") : 0;
}
