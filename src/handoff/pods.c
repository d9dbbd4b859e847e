#include "handoff/pods.h"

#include "base/text.h"
#include "kube/object/meta.h"

static struct span entry_named(struct span list, const char *name)
{
    for (struct scan it = scan_array(list); scan_next(&it);)
        if (scan_equals(scan_get(it.value, "name"), name))
            return it.value;
    return span_of(NULL);
}

struct span sidecar_container(struct span pod_spec)
{
    struct span native = entry_named(scan_get(pod_spec, "initContainers"), SIDECAR_CONTAINER);
    return native.data ? native : entry_named(scan_get(pod_spec, "containers"), SIDECAR_CONTAINER);
}

static void read_words(struct span container, struct vec *words)
{
    static const char *const lists[] = { "command", "args" };
    for (size_t i = 0; i < COUNT(lists); i++)
        for (struct scan it = scan_array(scan_get(container, lists[i])); scan_next(&it);)
            if (scan_is_string(it.value))
                vec_push(words, must(scan_dup(it.value)));
}

void container_flag_values(struct span container, const char *flag, struct vec *values)
{
    AUTO_STRINGS struct vec words = { 0 };
    read_words(container, &words);
    for (size_t i = 0; i < words.count; i++) {
        const char *value = after_prefix(after_prefix(words.items[i], flag), "=");
        if (same(words.items[i], flag) && i + 1 < words.count)
            value = words.items[++i];
        if (value)
            vec_push(values, xstrdup(value));
    }
}

char *container_flag(struct span container, const char *flag)
{
    AUTO_STRINGS struct vec values = { 0 };
    container_flag_values(container, flag, &values);
    const char *last = values.count ? values.items[values.count - 1] : NULL;
    return last && !strstr(last, "$(") ? xstrdup(last) : NULL;
}

void sidecar_election_leases(struct span sidecar, const char *namespace, struct vec *keys)
{
    AUTO_STRINGS struct vec leases = { 0 };
    AUTO_FREE char *id = container_flag(sidecar, "--owner-id");
    if (!id)
        return;
    AUTO_FREE char *suffix = name_part(id);
    container_flag_values(sidecar, "--election-lease", &leases);
    VEC_FOREACH (const char *, lease, &leases) {
        AUTO_FREE char *key = object_key(strchr(lease, '/') ? NULL : namespace, lease);
        AUTO_FREE char *suffixed = join_with(key, "-", suffix);
        strings_add(keys, suffixed);
    }
}

bool pod_is_live(struct span pod)
{
    struct span phase = scan_path(pod, "status.phase");
    return !scan_is_string(scan_path(pod, "metadata.deletionTimestamp")) &&
           !scan_equals(phase, "Succeeded") && !scan_equals(phase, "Failed");
}

bool pod_is_fenced(struct span pod)
{
    AUTO_STRINGS struct vec words = { 0 };
    struct span sidecar = sidecar_container(scan_get(pod, "spec"));
    read_words(sidecar, &words);
    return sidecar.data && !strings_have(&words, "--observe") &&
           !strings_have(&words, "--observe=true");
}

static bool same_text_at(struct span a, struct span b, const char *path)
{
    AUTO_FREE char *first = scan_dup(scan_path(a, path)), *second = scan_dup(scan_path(b, path));
    return same(first, second);
}

static bool is_behind_sidecar(struct span container)
{
    struct span host = entry_named(scan_get(container, "env"), "KUBERNETES_SERVICE_HOST");
    return scan_equals(scan_get(host, "value"), "127.0.0.1");
}

/* Returns what identifies a program across versions: the container's name, the last part of its
 * image's name, and the words of its command before the first flag. The caller frees it. */
static char *program_of(struct span container)
{
    AUTO_STRINGS struct vec words = { 0 };
    AUTO_FREE char *name = scan_dup(scan_get(container, "name"));
    AUTO_FREE char *image = scan_dup(scan_get(container, "image"));
    const char *slash = strrchr(or_empty(image), '/'), *last = slash ? slash + 1 : or_empty(image);
    struct buf program = { 0 };
    buf_printf(&program, "%s %.*s", or_empty(name), (int)strcspn(last, ":@"), last);
    read_words(container, &words);
    for (size_t i = 0; i < words.count && !after_prefix(words.items[i], "-"); i++)
        buf_printf(&program, " %s", (const char *)words.items[i]);
    return buf_take(&program);
}

static bool runs_program(struct span pod, const char *program)
{
    for (struct scan it = scan_array(scan_path(pod, "spec.containers")); scan_next(&it);) {
        AUTO_FREE char *own = program_of(it.value);
        if (same(own, program))
            return true;
    }
    return false;
}

bool pod_lacks_sidecar(struct span fenced, struct span other)
{
    /* A previewed operator has no sidecar, but cannot write either. */
    if (scan_get(scan_path(other, "metadata.labels"), PREVIEW_LABEL).data)
        return false;
    if (!pod_is_fenced(fenced) || !pod_is_live(other) || pod_is_fenced(other) ||
        !same_text_at(fenced, other, "metadata.namespace") ||
        !same_text_at(fenced, other, "spec.serviceAccountName"))
        return false;
    for (struct scan it = scan_array(scan_path(fenced, "spec.containers")); scan_next(&it);) {
        AUTO_FREE char *program = program_of(it.value);
        if (is_behind_sidecar(it.value) && runs_program(other, program))
            return true;
    }
    return false;
}
