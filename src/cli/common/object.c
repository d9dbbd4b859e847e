#include "cli/common/object.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtime/plan.h"

int object_find(struct kube *kube, const struct kind *kind, const char *namespace, const char *name,
                json_t **ret, struct error *err)
{
    AUTO_FREE char *path = kind_path(kind, namespace, name);
    const struct kube_reply *reply = kube_wait(kube, &(struct kube_request){ .path = path });
    if (!kube_ok(reply) && reply->status != 404)
        return kube_explain(reply, err);
    json_t *object = kube_ok(reply) ? json_parse(reply->body) : NULL;
    if (kube_ok(reply) && !object)
        return fail(err, "%s did not answer with JSON", kube_server(kube));
    *ret = object;
    return 0;
}

static int not_found(const struct kind *kind, const char *namespace, const char *name,
                     struct error *err)
{
    AUTO_FREE char *kind_text = kind_name(kind);
    return fail(err, "%s \"%s\" not found%s%s", kind_text, name,
                namespace ? " in the namespace " : "", or_empty(namespace));
}

json_t *object_get(struct kube *kube, const struct kind *kind, const char *namespace,
                   const char *name, struct error *err)
{
    json_t *object = NULL;
    if (object_find(kube, kind, namespace, name, &object, err) == 0 && !object)
        not_found(kind, namespace, name, err);
    return object;
}

static void clear_items(void *items)
{
    json_array_clear(items);
}

static void add_item(struct span object, bool gone UNUSED, void *items)
{
    json_array_append_new(items, json_parse(object));
}

json_t *object_list(struct kube *kube, const struct watch_options *options, struct error *err)
{
    static const struct watch_handler handler = { .list_begin = clear_items, .object = add_item };
    json_auto_t *items = json_array();
    return watch_list(kube, options, &handler, items, err) < 0 ? NULL : take(&items);
}

const struct kube_reply *object_send(struct kube *kube, const char *method, const char *path,
                                     const json_t *body, bool dry_run)
{
    AUTO_FREE char *text = json_text(body);
    AUTO_FREE char *query = format("%s?fieldManager=baton&fieldValidation=Strict%s", path,
                                   dry_run ? "&dryRun=All" : "");
    struct kube_request request = { .method = method,
                                    .path = query,
                                    .content_type = same(method, "PATCH") ? TYPE_MERGE_PATCH : NULL,
                                    .body = span_of(text) };
    return kube_wait(kube, &request);
}

bool object_is_observed(const json_t *object)
{
    return json_integer_at(object, "status.observedGeneration") >=
           json_integer_at(object, "metadata.generation");
}

const char *condition_text(const json_t *object, const char *type, const char *member)
{
    return json_string_at(status_find_condition(json_at(object, "status"), type), member);
}

bool condition_is_true(const json_t *object, const char *type)
{
    return same(condition_text(object, type, "status"), "True");
}

const char *object_phase(const json_t *object)
{
    return object_is_observed(object) ? json_text_at(object, "status.phase") : "Pending";
}

bool object_is_completed_or_blocked(const json_t *object)
{
    return same(object_phase(object), "Completed") || same(object_phase(object), "Blocked");
}

const char *object_progress_message(const json_t *object)
{
    return object_is_observed(object) ? or_empty(condition_text(object, "Progressing", "message"))
                                      : NOT_OBSERVED;
}

char *relative_time(int64_t then, int64_t wall)
{
    return then > wall ? format("in %s", format_age(then - wall + SECOND - 1).text)
                       : format("%s ago", format_age(wall - then).text);
}
