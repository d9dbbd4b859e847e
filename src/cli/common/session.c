#include "cli/common/session.h"

#include "base/loop.h"
#include "base/text.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"

static int add_name(struct target *target, const char *word, const char *name, struct error *err)
{
    if (!*name || strchr(name, '/') || same(name, ".") || same(name, ".."))
        return misuse(err, "\"%s\" names no resource; write RESOURCE NAME or RESOURCE/NAME", word);
    strings_add(&target->names, name);
    return 0;
}

int target_parse(const struct vec *words, struct target *target, struct error *err)
{
    const char *first = words->count ? words->items[0] : "";
    size_t length = strcspn(first, "/");
    bool slashed = first[length];
    if (!length)
        return misuse(err, "name the kind of resource, such as deployments.apps");
    target->resource = xstrndup(first, length);
    for (size_t i = slashed ? 0 : 1; i < words->count; i++) {
        const char *word = words->items[i];
        if (slashed && strncmp(word, first, length + 1) != 0)
            return misuse(err, "\"%s\" does not start with \"%s/\"; name one kind at a time", word,
                          target->resource);
        if (add_name(target, word, slashed ? word + length + 1 : word, err) < 0)
            return MISUSE;
    }
    return 0;
}

void target_free(struct target *target)
{
    free(target->resource);
    vec_free_all(&target->names);
}

int session_open(struct session *session, const struct kube_options *options, struct error *err)
{
    session->loop = loop_new();
    session->kube = kube_open(session->loop, options, err);
    if (!session->kube)
        return -1;
    session->discovery = discovery_new(session->kube);
    return discovery_load(session->discovery, err);
}

void session_close(struct session *session)
{
    discovery_free(session->discovery);
    kube_close(session->kube);
    loop_free(session->loop);
    *session = (struct session){ 0 };
}

const struct kind *session_open_for(struct session *session, const struct kube_options *options,
                                    const char *resource, struct error *err)
{
    if (session_open(session, options, err) < 0)
        return NULL;
    return discovery_resolve(session->discovery, resource, err);
}

bool session_serves(const struct session *session, const struct kind *kind)
{
    AUTO_FREE char *api_version = kind_api_version(kind);
    return discovery_by_kind(session->discovery, api_version, kind->kind) != NULL;
}

const char *session_namespace(const struct session *session, const struct kind *kind,
                              const struct scope *scope)
{
    bool everywhere = !kind->namespaced || (scope && scope->all_namespaces);
    return everywhere ? NULL : kube_namespace(session->kube);
}

int operator_flags_check(const struct operator_choice *choice, struct error *err)
{
    struct keys keys;
    return keys_init(&keys, choice->key_prefix, err) < 0 ? MISUSE : 0;
}

int session_operator(const struct session *session, const struct kind *kind, const char *namespace,
                     const struct operator_choice *choice, struct operator_view *ret,
                     struct error *err)
{
    if (operator_find(session->kube, kind, namespace, choice, ret, err) < 0)
        return -1;
    if (ret->hidden)
        tell("note", "%s, so which owners are running is unknown", ret->hidden);
    return 0;
}
