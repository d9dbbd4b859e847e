/* Finds out whether a process that was given no OperatorCondition name runs under OLM anyway. */
#include "base/scan.h"
#include "base/text.h"
#include "gate/gate.h"

#define RULES_PATH "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"

static bool lists(struct span array, const char *text)
{
    for (struct scan it = scan_array(array); scan_next(&it);)
        if (scan_equals(it.value, text))
            return true;
    return false;
}

/* OLM grants an operator's service accounts a Role that names its OperatorCondition. */
static void add_granted(struct vec *names, struct span review)
{
    for (struct scan it = scan_array(scan_path(review, "status.resourceRules")); scan_next(&it);) {
        if (!lists(scan_get(it.value, "resources"), kind_operator_condition.plural))
            continue;
        for (struct scan name = scan_array(scan_get(it.value, "resourceNames"));
             scan_next(&name);) {
            AUTO_FREE char *text = scan_dup(name.value);
            strings_add(names, or_empty(text));
        }
    }
}

static void add_listed(struct vec *names, struct span list)
{
    for (struct scan it = scan_array(scan_get(list, "items")); scan_next(&it);) {
        AUTO_FREE char *name = scan_dup(scan_path(it.value, "metadata.name"));
        strings_add(names, or_empty(name));
    }
}

static int find_candidates(struct kube *kube, struct vec *names, struct error *err)
{
    AUTO_FREE char *path = kind_path(&kind_operator_condition, kube_namespace(kube), NULL);
    const struct kube_reply *reply = kube_wait(kube, &(struct kube_request){ .path = path });
    if (kube_ok(reply))
        add_listed(names, reply->body);
    if (kube_ok(reply) || reply->status == 404)
        return 0;
    if (reply->status != 403)
        return kube_explain(reply, err);
    json_auto_t *review =
        json_build("{s:{s:o}}", "spec", "namespace", json_printable(kube_namespace(kube)));
    AUTO_FREE char *body = json_text(review);
    reply = kube_wait(kube, &(struct kube_request){ "POST", RULES_PATH, .body = span_of(body) });
    if (!kube_ok(reply))
        return kube_explain(reply, err);
    add_granted(names, reply->body);
    return 0;
}

int gate_check_no_olm(struct kube *kube, struct error *err)
{
    AUTO_STRINGS struct vec names = { 0 };
    if (find_candidates(kube, &names, err) < 0)
        return fail_in(err, GATE_UNNAMED ", and it is not known whether OLM runs here");
    if (!names.count)
        return 0;
    strings_sort(&names);
    AUTO_FREE char *list = strings_join(&names, " or ");
    return fail(err,
                GATE_UNNAMED
                ", but OLM manages an operator in the namespace %s; give --condition "
                "%.500s (OLM sets the variable in no init container or native sidecar)",
                kube_namespace(kube), list);
}
