#include "kube/client/access_review.h"

#include "base/json.h"
#include "base/scan.h"
#include "base/text.h"

char *access_review(const char *verb, const struct kind *kind, const char *namespace,
                    const char *name)
{
    json_auto_t *review =
        json_build("{s:{s:{s:s,s:s,s:s,s:o,s:o}}}", "spec", "resourceAttributes", "verb", verb,
                   "group", kind->group, "resource", kind->plural, "namespace",
                   json_printable(namespace), "name", json_printable(name));
    return json_text(review);
}

bool access_review_denies(const struct kube_reply *reply)
{
    return kube_ok(reply) && span_is(scan_path(reply->body, "status.allowed"), "false");
}

bool access_denied(struct kube *kube, const char *verb, const struct kind *kind,
                   const char *namespace, const char *name)
{
    AUTO_FREE char *body = access_review(verb, kind, namespace, name);
    struct kube_request request = { "POST", ACCESS_REVIEW_PATH, .body = span_of(body) };
    return access_review_denies(kube_wait(kube, &request));
}

int access_check(struct kube *kube, const char *verbs, const struct kind *kind,
                 const char *namespace, const char *name, struct error *err)
{
    AUTO_BUF struct buf missing = { 0 };
    for (struct span rest = span_of(verbs), part; span_split(&rest, ',', &part);) {
        AUTO_FREE char *verb = xstrndup(part.data, part.size);
        if (access_denied(kube, verb, kind, namespace, name)) {
            buf_separate(&missing, ", ");
            buf_add_text(&missing, verb);
        }
    }
    if (!missing.size)
        return 0;
    AUTO_FREE char *what = kind_name(kind);
    const char *where = !is_empty(namespace) ? " in the namespace "
                        : kind->namespaced   ? " in all namespaces"
                                             : "";
    return fail(
        err, "forbidden: you may not %s %s%s%s; nothing was changed. Ask for a role that allows it",
        buf_text(&missing), what, where, or_empty(namespace));
}
