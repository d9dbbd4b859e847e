#include "hosted/release/etcd.h"

#include "base/text.h"
#include "hosted/release/placeholders.h"

static bool has_base_name(const char *path, const char *name)
{
    const char *slash = strrchr(or_empty(path), '/');
    const char *rest = after_prefix(slash ? slash + 1 : path, name);
    return rest && (!*rest || *rest == ':' || *rest == '@');
}

static bool runs_etcd(const json_t *container)
{
    const char *program = json_string_value(json_array_get(json_at(container, "command"), 0));
    return has_base_name(program, "etcd") ||
           has_base_name(json_string_at(container, "image"), "etcd");
}

static json_t *find_named(const json_t *list, const char *name)
{
    json_t *item;
    size_t index;
    json_array_foreach (list, index, item)
        if (same(json_string_at(item, "metadata.name"), name))
            return item;
    return NULL;
}

const char *etcd_flag(const struct etcd *etcd, const char *flag)
{
    static const char *const lists[] = { "command", "args" };
    const char *value = NULL, *previous = NULL;
    json_t *word;
    size_t index;
    for (size_t i = 0; i < COUNT(lists); i++) {
        json_array_foreach (json_at(etcd->container, lists[i]), index, word) {
            const char *text = json_string_value(word), *rest = after_prefix(text, flag);
            if (same(previous, flag))
                value = text;
            else if (rest && *rest == '=')
                value = rest + 1;
            previous = text;
        }
    }
    return value;
}

/* Finds the mount with the longest path that contains the data folder. */
static json_t *find_data_mount(const struct etcd *etcd)
{
    json_t *mount, *found = NULL;
    size_t index;
    json_array_foreach (json_at(etcd->container, "volumeMounts"), index, mount) {
        const char *path = json_text_at(mount, "mountPath");
        const char *rest = after_prefix(etcd->data_dir, path);
        if (rest && (!*rest || *rest == '/' || has_suffix(path, "/")) &&
            strlen(path) > strlen(json_text_at(found, "mountPath")))
            found = mount;
    }
    return found;
}

static int read_layout(struct etcd *etcd, struct error *err)
{
    const json_t *spec = json_at(etcd->stateful_set, "spec"), *replicas = json_at(spec, "replicas");
    etcd->first = json_integer_at(spec, "ordinals.start");
    etcd->replicas = replicas ? json_integer_value(replicas) : 1;
    etcd->data_dir = etcd_flag(etcd, "--data-dir");
    etcd->mount = find_data_mount(etcd);
    etcd->claim_template =
        find_named(json_at(spec, "volumeClaimTemplates"), json_string_at(etcd->mount, "name"));
    if (!same(json_string_at(etcd->stateful_set, "kind"), "StatefulSet"))
        return fail(err, "it is not a StatefulSet");
    if (etcd->replicas < 1 || etcd->replicas > ETCD_MAX_MEMBERS || etcd->first < 0 ||
        etcd->first > INT32_MAX)
        return fail(err, "it does not have 1 to %d members", ETCD_MAX_MEMBERS);
    if (!etcd->data_dir || etcd_flag(etcd, "--wal-dir") || etcd_flag(etcd, "--config-file"))
        return fail(err, "its arguments must have --data-dir, and no --wal-dir or --config-file");
    if (!etcd->mount || !etcd->claim_template)
        return fail(err, "its --data-dir is not on a volume from volumeClaimTemplates");
    AUTO_FREE char *container = json_text(etcd->container);
    if (strstr(container, PLACEHOLDER_OPENING))
        return fail(err, "its container has a placeholder");
    if (is_empty(json_string_at(spec, "serviceName")))
        return fail(err, "it has no serviceName");
    /* Without these, a restored member would form a cluster that the others are not part of. */
    if (etcd->replicas > 1 && (!etcd_flag(etcd, "--name") || !etcd_flag(etcd, "--initial-cluster")))
        return fail(err, "its arguments lack --name or --initial-cluster");
    return 0;
}

int etcd_find(const struct release *release, struct etcd *ret, struct error *err)
{
    *ret = (struct etcd){ 0 };
    VEC_FOREACH (const struct component *, component, &release->components) {
        if (component->kind != COMPONENT_STATEFUL_SET && component->kind != COMPONENT_DEPLOYMENT)
            continue;
        json_auto_t *workload = must(json_parse(span_of(component->manifest)));
        json_t *pod = json_at(workload, "spec.template.spec"), *container;
        size_t index;
        json_array_foreach (json_at(pod, "containers"), index, container) {
            if (!runs_etcd(container))
                continue;
            if (ret->stateful_set)
                return fail(err, "it has more than one etcd: %s and %s", ret->name,
                            component->name);
            *ret = (struct etcd){ json_incref(workload), json_string_at(workload, "metadata.name"),
                                  pod, .container = container };
            break;
        }
    }
    if (ret->stateful_set && read_layout(ret, err) < 0)
        return fail_in(err, "the workload %s", ret->name);
    return 0;
}

void etcd_free(struct etcd *etcd)
{
    json_decref(etcd->stateful_set);
}

char *etcd_claim(const struct etcd *etcd, int64_t ordinal)
{
    return format("%s-%s-%lld", json_text_at(etcd->mount, "name"), etcd->name, (long long)ordinal);
}
