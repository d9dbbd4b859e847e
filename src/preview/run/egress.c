#include "preview/run/egress.h"

#include "base/text.h"
#include "kube/informer/watch.h"
#include "kube/object/selector.h"

/* Each kind of policy, and where its spec selects pods. */
static const struct policy_kind {
    const char *resource, *selector;
} policy_kinds[] = {
    { "networkpolicies.networking.k8s.io", "podSelector" },
    { "adminnetworkpolicies.policy.networking.k8s.io", "subject.pods.podSelector" },
    { "clusternetworkpolicies.policy.networking.k8s.io", "subject.pods.podSelector" },
    { "ciliumnetworkpolicies.cilium.io", "endpointSelector" },
    { "ciliumclusterwidenetworkpolicies.cilium.io", "endpointSelector" },
    { "networkpolicies.crd.projectcalico.org", "selector" },
    { "globalnetworkpolicies.crd.projectcalico.org", "selector" },
};

struct policy_search {
    const struct policy_kind *kind;
    const char *labels;
    char *found;
};

/* A selector that this function cannot evaluate may select the pod. */
static bool may_select(const json_t *selector, const char *labels)
{
    const char *expression = json_string_value(selector);
    if (expression)
        return !strstr(expression, "==") || strpbrk(expression, "!|") ||
               strstr(expression, "projectcalico.org/");
    AUTO_FREE char *text = selector_text(selector);
    /* Cilium adds labels of its own, and allows a prefix such as "k8s:" on a key. */
    return strchr(or_empty(text), ':') || strstr(or_empty(text), "io.kubernetes.") ||
           strstr(or_empty(text), "io.cilium.") || labels_match(text, span_of(labels));
}

static bool lets_out(const struct policy_search *search, const json_t *spec)
{
    size_t index;
    json_t *rule;
    if (json_at(spec, "nodeSelector") ||
        (json_at(spec, "policyTypes") && !json_array_has(json_at(spec, "policyTypes"), "Egress")))
        return false;
    json_array_foreach (json_at(spec, "egress"), index, rule) {
        const char *action = json_string_at(rule, "action");
        if (!action || same(action, "Allow") || same(action, "Accept"))
            return may_select(json_at(spec, search->kind->selector), search->labels);
    }
    return false;
}

static void on_policy(struct span text, bool gone UNUSED, void *arg)
{
    struct policy_search *search = arg;
    json_auto_t *policy = json_parse(text);
    bool open = lets_out(search, json_at(policy, "spec"));
    size_t index;
    json_t *spec;
    json_array_foreach (json_at(policy, "specs"), index, spec)
        open |= lets_out(search, spec);
    if (open)
        set_string(&search->found, json_text_at(policy, "metadata.name"));
}

int egress_check(const struct preview *preview, const char *labels, struct error *err)
{
    for (size_t i = 0; i < COUNT(policy_kinds); i++) {
        const struct kind *kind =
            discovery_resolve(preview->discovery, policy_kinds[i].resource, &(struct error){ 0 });
        struct policy_search search = { &policy_kinds[i], labels, NULL };
        int result = kind ? watch_list(preview->kube,
                                       &(struct watch_options){ .kind = kind,
                                                                .namespace = preview->namespace },
                                       &(struct watch_handler){ .object = on_policy }, &search, err)
                          : 0;
        AUTO_FREE char *found = search.found;
        if (result < 0)
            return fail_in(err, "cannot tell whether a network policy would let the operator out");
        if (found)
            return fail(err,
                        "the %s %s would let the previewed operator out; make it select only pods "
                        "with labels of your own, or preview a local program",
                        kind->kind, found);
    }
    return 0;
}
