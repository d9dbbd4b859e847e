/* Finds admission webhooks that can block a rollback. A move is a patch of the resource, so a
 * webhook that fails closed blocks the move while the webhook is down. */
#include "cli/common/webhooks.h"
#include "base/text.h"
#include "cli/cmd/doctor/checks.h"

static const struct kind *guarded_kind(const struct doctor *doctor, const json_t *webhook)
{
    VEC_FOREACH (const struct kind *, kind, &doctor->kinds)
        if (webhook_intercepts_updates(webhook, kind, NULL))
            return kind;
    return NULL;
}

static void check_webhook(struct doctor *doctor, const json_t *webhook)
{
    const struct kind *kind = guarded_kind(doctor, webhook);
    if (!kind)
        return;
    const json_t *service = json_at(webhook, "clientConfig.service");
    AUTO_FREE char *name = kind_name(kind);
    AUTO_FREE char *fix = format("serve the webhook from pods that outlive a bad version, or set "
                                 "its failurePolicy to Ignore in the %s %s while you roll out",
                                 json_text_at(webhook, "kind"), json_text_at(webhook, "holder"));
    if (webhook_has_no_ready_pod(doctor->session->kube, webhook))
        findings_add(doctor, FINDING_PROBLEM, fix,
                     "%s guards updates of %s, and its Service %s/%s has no ready pod",
                     json_text_at(webhook, "name"), name, json_text_at(service, "namespace"),
                     json_text_at(service, "name"));
    else
        findings_add(doctor, FINDING_WARNING, fix,
                     "%s guards updates of %s, and blocks a rollback while it is down",
                     json_text_at(webhook, "name"), name);
}

int check_webhooks(struct doctor *doctor, struct error *err)
{
    json_auto_t *webhooks =
        doctor->kinds.count ? webhooks_failing_closed(doctor->session->kube, err) : json_array();
    if (!webhooks)
        return -1;
    for (size_t i = 0; i < json_array_size(webhooks); i++)
        check_webhook(doctor, json_array_get(webhooks, i));
    if (doctor->operators_unknown)
        findings_add(doctor, FINDING_SKIPPED, NULL, OPERATORS_UNKNOWN);
    return 0;
}
