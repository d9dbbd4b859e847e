#include "cli/cmd/install/agent_pod.h"

#include <libgen.h>

#include "base/text.h"
#include "cli/common/deploy.h"
#include "cli/common/flag_groups.h"
#include "yaml/yaml.h"

#define ACCESS_FILE "agent/access.yaml"

static json_t *first_at(const json_t *holder, const char *path)
{
    return json_array_get(json_at(holder, path), 0);
}

static int add_access(json_t *pod, const char *name, struct error *err)
{
    const struct embedded_file *file = deploy_find(ACCESS_FILE);
    AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
    if (yaml_read_all(span_of(file->text), ACCESS_FILE, &stream, err) < 0)
        return -1;
    VEC_FOREACH (struct yaml_document *, document, &stream.documents) {
        const json_t *access = json_at(document->value, name);
        json_object_update_recursive(pod, json_at(access, "pod"));
        json_object_update_recursive(first_at(pod, "containers"), json_at(access, "container"));
    }
    return 0;
}

/* Points the pod's only volume at the host's `path`, and returns its mount path in the
 * container. */
static const char *mount(json_t *pod, const char *path)
{
    json_object_set_new(json_at(first_at(pod, "volumes"), "hostPath"), "path",
                        json_printable(path));
    return json_string_at(first_at(first_at(pod, "containers"), "volumeMounts"), "mountPath");
}

/* Returns the word as a container argument. Each "$$" is doubled, because Kubernetes would turn a
 * shell's "$$" into "$". */
static json_t *argument(const char *word)
{
    AUTO_BUF struct buf escaped = { 0 };
    for (const char *mark; (mark = strstr(word, "$$")); word = mark + 2) {
        buf_add_span(&escaped, span_between(word, mark));
        buf_add_text(&escaped, "$$$$");
    }
    buf_add_text(&escaped, word);
    return json_string(buf_text(&escaped));
}

static int add_flags(json_t *pod, struct agent_options *options, struct error *err)
{
    const struct flag_group groups[] = { { agent_flags, options }, { 0 } };
    AUTO_STRINGS struct vec words = { 0 };
    vec_push(&words, format("--provider=%s", options->provider));
    flags_to_arguments(groups, groups, &(struct agent_options)AGENT_DEFAULTS, &words);
    VEC_FOREACH (const char *, word, &words)
        if (json_array_append_new(json_at(first_at(pod, "containers"), "args"), argument(word)) < 0)
            return fail(err, "%.*s: a manifest can hold only UTF-8", (int)strcspn(word, "="), word);
    return 0;
}

int agent_pod_fill(json_t *pod, const struct agent_options *options, struct error *err)
{
    /* This copy of the options gets the paths as the container sees them. */
    struct agent_options inside = *options;
    if (same(options->provider, "bottlerocket")) {
        if (add_access(pod, "socket", err) < 0)
            return -1;
        inside.socket = mount(pod, options->socket ? options->socket : DEFAULT_HOST_SOCKET);
        return add_flags(pod, &inside, err);
    }
    bool runs_commands = options->check_command || options->reboot_command;
    if (add_access(pod, runs_commands ? "commands" : "signal", err) < 0)
        return -1;
    if (!same(options->provider, "sentinel"))
        return add_flags(pod, &inside, err);
    if (add_access(pod, "sentinel", err) < 0)
        return -1;
    const char *file = options->sentinel_file ? options->sentinel_file : DEFAULT_SENTINEL_FILE;
    AUTO_FREE char *copy = xstrdup(file);
    AUTO_FREE char *mounted = format("%s%s", mount(pod, dirname(copy)), strrchr(file, '/'));
    inside.sentinel_file = mounted;
    return add_flags(pod, &inside, err);
}
