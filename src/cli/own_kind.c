#include "cli/own_kind.h"

#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/follow.h"
#include "cli/installation.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/progress.h"

/* So that what `kubectl get -o name` prints, and what `why` and `wait` take, will do here too. */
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

int own_name(const struct own_kind *own, const struct arguments *arguments, bool optional,
             const char **ret, struct error *err)
{
    const struct vec *words = &arguments->words;
    if (words->count > 1 || (!words->count && !optional))
        return misuse(err, "name one %s; `baton %s status` lists them", own->noun, own->command);
    *ret = words->count ? without_kind(own->kind, words->items[0]) : NULL;
    if (*ret && !is_dns_subdomain(*ret))
        return misuse(err, "\"%s\" is no name of a %s; " DNS_LABEL_RULE, *ret, own->noun);
    return 0;
}

bool own_is_served(const struct own_kind *own, const struct session *session)
{
    AUTO_FREE char *api_version = kind_api_version(own->kind);
    return discovery_by_kind(session->discovery, api_version, own->kind->kind) != NULL;
}

int own_open(const struct own_kind *own, struct session *session,
             const struct kube_options *options, struct error *err)
{
    if (session_open(session, options, err) < 0)
        return -1;
    return own_is_served(own, session) ? 0 : fail(err, "%s", own->no_crd);
}

json_t *own_read(const struct own_kind *own, const struct session *session, const char *name,
                 const struct scope *scope, struct error *err)
{
    struct watch_options all = { own->kind, session_namespace(session, own->kind, scope),
                                 .label_selector = scope ? scope->selector : NULL };
    if (!name)
        return object_list(session->kube, &all, err);
    json_t *object = object_get(session->kube, own->kind, all.namespace, name, err);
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

json_t *own_submit(const struct own_kind *own, struct kube *kube, const json_t *draft, bool dry_run,
                   struct error *err)
{
    const char *name = json_string_at(draft, "metadata.name");
    for (int conflicts = 0;; conflicts++) {
        json_auto_t *old = NULL;
        if (object_find(kube, own->kind, NULL, name, &old, err) < 0 ||
            (old && own->check_replaceable && own->check_replaceable(old, draft, err) < 0))
            return NULL;
        if (old)
            put_draft_into(old, draft);
        AUTO_FREE char *path = kind_path(own->kind, NULL, old ? name : NULL);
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

struct viewer {
    const struct own_kind *own;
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
    if (viewer->shown && same(viewer->output, "yaml"))
        print_line("---");
    print_object(object, viewer->output);
    set_string(&viewer->shown, version);
}

static struct screen see(struct viewer *viewer, const json_t *object, const char *outage)
{
    struct screen screen = { object, &viewer->pace, clock_wall(), viewer->progress.colour, outage };
    if (viewer->own->time)
        viewer->own->time(&viewer->pace, object, screen.wall);
    return screen;
}

static void print_screen(struct viewer *viewer, const struct screen *screen)
{
    AUTO_BUF struct buf text = { 0 };
    viewer->own->render(screen, &text);
    progress_erase(&viewer->progress);
    print_buf(&text);
}

static void show_progress(struct viewer *viewer, const struct screen *screen)
{
    AUTO_BUF struct buf text = { 0 }, line = { 0 };
    AUTO_FREE char *topic =
        format("%s %lld %s", viewer->own->phase(screen->object),
               (long long)json_integer_at(screen->object, "status.wave"),
               or_empty(condition_text(screen->object, "Progressing", "reason")));
    if (viewer->progress.terminal) {
        viewer->own->render(screen, &text);
    } else {
        viewer->own->summarise(screen, &line);
        if (screen->outage)
            buf_printf(&line, " (this may be out of date: %s)", screen->outage);
        buf_add_printable(&text, buf_text(&line));
        buf_add_char(&text, '\n');
    }
    progress_show_text(&viewer->progress, buf_text(&text), !same(topic, viewer->shown));
    set_string(&viewer->shown, topic);
}

static int look(const json_t *object, const char *outage, void *arg, struct error *err)
{
    struct viewer *viewer = arg;
    const struct own_kind *own = viewer->own;
    struct screen screen = see(viewer, object, outage);
    bool ended = own->has_ended(object);
    if (viewer->output)
        show_document(viewer, object);
    else if (ended)
        print_screen(viewer, &screen);
    else
        show_progress(viewer, &screen);
    if (!ended)
        return FOLLOW_ON;
    if (same(own->phase(object), "Completed"))
        return FOLLOW_DONE;
    return fail(err, "the %s ended as %s: %s", own->noun, own->phase(object),
                or_empty(condition_text(object, "Degraded", "message")));
}

int own_watch(const struct own_kind *own, struct kube *kube, const char *name, const char *output,
              int64_t timeout, struct error *err)
{
    struct viewer viewer = { own, .output = output };
    struct following following = { own->kind, own->kind->namespaced ? kube_namespace(kube) : NULL,
                                   name,      timeout,
                                   look,      &viewer };
    progress_init(&viewer.progress);
    int result = object_follow(kube, &following, err);
    progress_free(&viewer.progress);
    free(viewer.shown);
    if (result == FOLLOW_ON)
        return fail(
            err,
            "timed out after %s, and the %s %s goes on; `baton why %s/%s` says what it waits for",
            format_duration(timeout).text, own->noun, name, own->kind->plural, name);
    return result < 0 ? -1 : 0;
}

int own_status(const struct own_kind *own, const struct arguments *arguments,
               const struct status_options *options, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    const char *name;
    if (own_name(own, arguments, !options->watch.on, &name, err) < 0 ||
        watching_check(&options->watch, err) < 0)
        return MISUSE;
    if (name && (options->scope.all_namespaces || options->scope.selector))
        return misuse(err, "-A and -l are for a list; leave them out, or the name");
    if (own_open(own, &session, &options->kube, err) < 0)
        return -1;
    json_auto_t *objects = own_read(own, &session, name, &options->scope, err);
    if (!objects)
        return -1;
    bool open = false;
    for (size_t i = 0; i < json_array_size(objects); i++)
        open |= !own->has_ended(json_array_get(objects, i));
    if (open && controller_is_absent(session.kube))
        tell("warning", NO_CONTROLLER);
    if (options->watch.on)
        return own_watch(own, session.kube, name, options->output, options->watch.timeout, err);

    if (options->output) {
        json_auto_t *list =
            json_build("{s:s,s:s,s:O}", "apiVersion", "v1", "kind", "List", "items", objects);
        print_object(name ? json_array_get(objects, 0) : list, options->output);
    } else if (name) {
        struct viewer viewer = { .own = own };
        progress_init(&viewer.progress);
        struct screen screen = see(&viewer, json_array_get(objects, 0), NULL);
        print_screen(&viewer, &screen);
    } else if (json_array_size(objects)) {
        own->print_all(objects);
    } else {
        tell("note", "%s", own->none);
    }
    return 0;
}
