#include "cli/rollouts.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/installation.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/rollout_screen.h"

int rollout_name(const struct arguments *arguments, bool optional, const char **ret,
                 struct error *err)
{
    const struct vec *words = &arguments->words;
    if (words->count > 1 || (!words->count && !optional))
        return misuse(err, "name one rollout; `baton rollout status` lists them");
    if (words->count && !is_dns_subdomain(words->items[0]))
        return misuse(err, "\"%s\" is no name of a rollout; " DNS_LABEL_RULE,
                      (const char *)words->items[0]);
    *ret = words->count ? words->items[0] : NULL;
    return 0;
}

bool rollout_is_served(const struct session *session)
{
    AUTO_FREE char *api_version = kind_api_version(&kind_rollout);
    return discovery_by_kind(session->discovery, api_version, kind_rollout.kind) != NULL;
}

int rollout_session_open(struct session *session, const struct kube_options *options,
                         struct error *err)
{
    if (session_open(session, options, err) < 0)
        return -1;
    return rollout_is_served(session) ? 0 : fail(err, NO_CRD);
}

const char *rollout_phase(const json_t *object)
{
    const char *phase = json_string_at(object, "status.phase");
    return phase && rollout_has_begun(object) ? phase : "Pending";
}

bool rollout_has_begun(const json_t *object)
{
    const json_t *run = json_array_get(json_at(object, "status.history"), 0);
    return same(json_string_at(run, "from"), json_string_at(object, "spec.from")) &&
           same(json_string_at(run, "to"), json_string_at(object, "spec.to"));
}

bool rollout_has_ended(const json_t *object)
{
    return rollout_phase_is_final(rollout_phase(object)) && !json_at(object, "status.request");
}

struct viewer {
    const char *output;
    struct progress progress;
    struct pace pace;
    char *shown; /* the resourceVersion of the last document, or what the last line was about */
};

static void show_document(struct viewer *viewer, const json_t *object)
{
    const char *version = json_string_at(object, "metadata.resourceVersion");
    if (same(version, viewer->shown))
        return;
    json_auto_t *document = json_printable_copy(object);
    if (viewer->shown && same(viewer->output, "yaml"))
        print_line("---");
    print_document(document, viewer->output);
    set_string(&viewer->shown, version);
}

static void show_progress(struct viewer *viewer, const struct screen *screen)
{
    AUTO_BUF struct buf text = { 0 };
    AUTO_FREE char *topic =
        format("%s %lld %s", rollout_phase(screen->object),
               (long long)json_integer_at(screen->object, "status.wave"),
               or_empty(condition_text(screen->object, "Progressing", "reason")));
    if (viewer->progress.terminal)
        screen_render(screen, &text);
    else
        screen_summarise(screen, &text);
    progress_show_text(&viewer->progress, buf_text(&text), !same(topic, viewer->shown));
    set_string(&viewer->shown, topic);
}

static int look(const json_t *object, const char *outage, void *arg, struct error *err)
{
    struct viewer *viewer = arg;
    struct screen screen = { object, &viewer->pace, clock_wall(), viewer->progress.colour, outage };
    bool ended = rollout_has_ended(object);
    pace_see(&viewer->pace, object, screen.wall);
    if (viewer->output) {
        show_document(viewer, object);
    } else if (!ended) {
        show_progress(viewer, &screen);
    } else {
        AUTO_BUF struct buf text = { 0 };
        screen_render(&screen, &text);
        progress_erase(&viewer->progress);
        print_buf(&text);
    }
    if (!ended)
        return FOLLOW_ON;
    if (same(rollout_phase(object), "Completed"))
        return FOLLOW_DONE;
    return fail(err, "the rollout ended as %s: %s", rollout_phase(object),
                or_empty(condition_text(object, "Degraded", "message")));
}

int rollout_watch(struct kube *kube, const char *name, const char *output, struct error *err)
{
    struct viewer viewer = { .output = output };
    struct following following = { &kind_rollout, .name = name, .look = look, .arg = &viewer };
    progress_init(&viewer.progress);
    int result = object_follow(kube, &following, err);
    progress_free(&viewer.progress);
    free(viewer.shown);
    return result < 0 ? -1 : 0;
}
