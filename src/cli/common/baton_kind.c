#include "cli/common/baton_kind.h"

#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/common/follow.h"
#include "cli/common/installation.h"
#include "cli/common/object.h"
#include "cli/ui/output.h"
#include "cli/ui/progress.h"

/* Strips a leading "KIND/" from a name, so that these commands also accept what `kubectl get -o
 * name` prints and what `baton why` and `baton wait` take. */
static const char *without_kind(const struct kind *kind, const char *word)
{
    const char *const spellings[] = { kind->kind, kind->plural };
    const char *slash = strchr(word, '/');
    size_t length = strcspn(word, "./");
    for (size_t i = 0; slash && i < COUNT(spellings); i++)
        if (strlen(spellings[i]) == length && strncasecmp(word, spellings[i], length) == 0)
            return slash + 1;
    return word;
}

int baton_kind_parse_name(const struct baton_kind *baton_kind, const struct arguments *arguments,
                          bool optional, const char **ret, struct error *err)
{
    const struct vec *words = &arguments->words;
    if (words->count > 1 || (!words->count && !optional))
        return misuse(err, "name one %s; `baton %s status` lists them", baton_kind->noun,
                      baton_kind->command);
    *ret = words->count ? without_kind(baton_kind->kind, words->items[0]) : NULL;
    if (*ret && !is_dns_subdomain(*ret))
        return misuse(err, "\"%s\" is not a valid name for a %s; " DNS_LABEL_RULE, *ret,
                      baton_kind->noun);
    return 0;
}

int baton_kind_open(const struct baton_kind *baton_kind, struct session *session,
                    const struct kube_options *options, struct error *err)
{
    if (session_open(session, options, err) < 0)
        return -1;
    return session_serves(session, baton_kind->kind) ? 0 : fail(err, "%s", baton_kind->no_crd);
}

json_t *baton_kind_read(const struct baton_kind *baton_kind, const struct session *session,
                        const char *name, const struct scope *scope, struct error *err)
{
    struct watch_options all = { baton_kind->kind,
                                 session_namespace(session, baton_kind->kind, scope),
                                 .label_selector = scope ? scope->selector : NULL };
    if (!name)
        return object_list(session->kube, &all, err);
    json_t *object = object_get(session->kube, baton_kind->kind, all.namespace, name, err);
    return object ? json_build("[o]", object) : NULL;
}

static void put_draft_into(json_t *old, const json_t *draft)
{
    static const char *const maps[] = { "labels", "annotations" };
    json_object_set(old, "spec", json_at(draft, "spec"));
    for (size_t i = 0; i < COUNT(maps); i++) {
        json_t *given = json_at(json_at(draft, "metadata"), maps[i]);
        if (given)
            json_object_update(json_ensure_object(json_at(old, "metadata"), maps[i]), given);
    }
}

json_t *baton_kind_submit(const struct baton_kind *baton_kind, struct kube *kube,
                          const json_t *draft, bool dry_run, struct error *err)
{
    const char *name = json_string_at(draft, "metadata.name");
    for (int conflicts = 0;; conflicts++) {
        json_auto_t *old = NULL;
        if (object_find(kube, baton_kind->kind, NULL, name, &old, err) < 0 ||
            (old && baton_kind->check_replaceable &&
             baton_kind->check_replaceable(old, draft, err) < 0))
            return NULL;
        if (old)
            put_draft_into(old, draft);
        AUTO_FREE char *path = kind_path(baton_kind->kind, NULL, old ? name : NULL);
        const struct kube_reply *reply =
            object_send(kube, old ? "PUT" : "POST", path, old ? old : draft, dry_run);
        if (reply->status == 409 && conflicts < MAX_CONFLICTS)
            continue;
        json_t *object = kube_ok(reply) ? json_parse(reply->body) : NULL;
        if (!object)
            kube_explain(reply, err);
        return object;
    }
}

int baton_kind_set_paused(const struct baton_kind *baton_kind, const struct session *session,
                          const char *name, bool paused, struct error *err)
{
    AUTO_FREE char *path =
        kind_path(baton_kind->kind, session_namespace(session, baton_kind->kind, NULL), name);
    json_auto_t *patch =
        json_build("{s:{s:o}}", "spec", "paused", paused ? json_true() : json_null());
    const struct kube_reply *reply = object_send(session->kube, "PATCH", path, patch, false);
    return kube_ok(reply) ? 0 : kube_explain(reply, err);
}

struct viewer {
    const struct baton_kind *baton_kind;
    const char *output;
    struct progress progress;
    struct pace pace;
    /* Identifies the last output: with -o the object's resourceVersion, and otherwise its phase,
     * wave and reason. */
    char *shown;
};

static void show_document(struct viewer *viewer, const json_t *object)
{
    const char *version = json_string_at(object, "metadata.resourceVersion");
    if (same(version, viewer->shown))
        return;
    if (viewer->shown && same(viewer->output, "yaml"))
        print_line("---");
    print_object(object, viewer->output);
    set_string(&viewer->shown, version);
}

static struct screen make_screen(struct viewer *viewer, const json_t *object, const char *outage)
{
    struct screen screen = { object, &viewer->pace, clock_wall(), viewer->progress.colour, outage };
    if (viewer->baton_kind->time)
        viewer->baton_kind->time(&viewer->pace, object, screen.wall);
    return screen;
}

static void print_screen(struct viewer *viewer, const struct screen *screen)
{
    AUTO_BUF struct buf text = { 0 };
    viewer->baton_kind->render(screen, &text);
    progress_erase(&viewer->progress);
    print_buf(&text);
}

static void show_progress(struct viewer *viewer, const struct screen *screen)
{
    AUTO_BUF struct buf text = { 0 }, line = { 0 };
    AUTO_FREE char *topic =
        format("%s %lld %s", viewer->baton_kind->phase(screen->object),
               (long long)json_integer_at(screen->object, "status.wave"),
               or_empty(condition_text(screen->object, "Progressing", "reason")));
    if (viewer->progress.terminal) {
        viewer->baton_kind->render(screen, &text);
    } else {
        viewer->baton_kind->summarise(screen, &line);
        if (screen->outage)
            buf_printf(&line, " (this may be out of date: %s)", screen->outage);
        buf_add_printable(&text, buf_text(&line));
        buf_add_char(&text, '\n');
    }
    progress_show_text(&viewer->progress, buf_text(&text), !same(topic, viewer->shown));
    set_string(&viewer->shown, topic);
}

static int check_and_show(const json_t *object, const char *outage, void *arg, struct error *err)
{
    struct viewer *viewer = arg;
    const struct baton_kind *baton_kind = viewer->baton_kind;
    struct screen screen = make_screen(viewer, object, outage);
    bool ended = baton_kind->has_ended(object);
    if (viewer->output)
        show_document(viewer, object);
    else if (ended)
        print_screen(viewer, &screen);
    else
        show_progress(viewer, &screen);
    if (!ended)
        return FOLLOW_CONTINUE;
    if (same(baton_kind->phase(object), "Completed"))
        return FOLLOW_DONE;
    return fail(err, "the %s ended as %s: %s", baton_kind->noun, baton_kind->phase(object),
                or_empty(condition_text(object, "Degraded", "message")));
}

int baton_kind_watch(const struct baton_kind *baton_kind, struct kube *kube, const char *name,
                     const char *output, int64_t timeout, struct error *err)
{
    struct viewer viewer = { baton_kind, .output = output };
    struct follow_request request = { baton_kind->kind,
                                      baton_kind->kind->namespaced ? kube_namespace(kube) : NULL,
                                      name,
                                      timeout,
                                      check_and_show,
                                      &viewer };
    progress_init(&viewer.progress);
    int result = object_follow(kube, &request, err);
    progress_free(&viewer.progress);
    free(viewer.shown);
    if (result == FOLLOW_CONTINUE)
        return fail(err,
                    "timed out after %s, and the %s %s is still in progress; `baton why %s/%s` "
                    "says what it waits for",
                    format_duration(timeout).text, baton_kind->noun, name, baton_kind->kind->plural,
                    name);
    return result < 0 ? -1 : 0;
}

int baton_kind_status(const struct baton_kind *baton_kind, const struct arguments *arguments,
                      const struct status_options *options, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    const char *name;
    if (baton_kind_parse_name(baton_kind, arguments, !options->watch.on, &name, err) < 0 ||
        watching_check(&options->watch, err) < 0)
        return MISUSE;
    if (name && (options->scope.all_namespaces || options->scope.selector))
        return misuse(err, "-A and -l are for a list, and cannot be combined with a name; leave "
                           "out one or the other");
    if (baton_kind_open(baton_kind, &session, &options->kube, err) < 0)
        return -1;
    json_auto_t *objects = baton_kind_read(baton_kind, &session, name, &options->scope, err);
    if (!objects)
        return -1;
    bool open = false;
    for (size_t i = 0; i < json_array_size(objects); i++)
        open |= !baton_kind->has_ended(json_array_get(objects, i));
    if (open && controller_is_absent(session.kube))
        tell("warning", NO_CONTROLLER);
    if (options->watch.on)
        return baton_kind_watch(baton_kind, session.kube, name, options->output,
                                options->watch.timeout, err);

    if (options->output) {
        json_auto_t *list =
            json_build("{s:s,s:s,s:O}", "apiVersion", "v1", "kind", "List", "items", objects);
        print_object(name ? json_array_get(objects, 0) : list, options->output);
    } else if (name) {
        struct viewer viewer = { .baton_kind = baton_kind };
        progress_init(&viewer.progress);
        struct screen screen = make_screen(&viewer, json_array_get(objects, 0), NULL);
        print_screen(&viewer, &screen);
    } else if (json_array_size(objects)) {
        baton_kind->print_all(objects);
    } else {
        tell("note", "%s", baton_kind->none);
    }
    return 0;
}
