/* The checks that `baton migrate plan` makes in addition to the preview: conflicts with other
 * migrations, and webhooks that are down. */
#include "base/text.h"
#include "cli/cmd/migrate/migrations.h"
#include "cli/common/webhooks.h"

void migration_add_obstacle(json_t *plan, const char *reason, const char *message)
{
    json_array_append_new(json_at(plan, "obstacles"),
                          json_build("{s:s,s:s,s:o}", "object", "the migration", "reason", reason,
                                     "message", json_printable(message)));
}

static void add_warning(json_t *plan, const char *what, const char *why)
{
    AUTO_FREE char *text = format("%s: %s", what, why);
    json_array_append_new(json_at(plan, "warnings"), json_printable(text));
}

static const json_t *find_by_name(const json_t *objects, const json_t *draft)
{
    json_t *object;
    size_t index;
    json_array_foreach (objects, index, object)
        if (json_equal(json_at(object, "metadata.name"), json_at(draft, "metadata.name")))
            return object;
    return NULL;
}

void migration_check_conflicts(const struct session *session, const json_t *drafts, size_t at,
                               json_t *plan)
{
    const json_t *draft = json_array_get(drafts, at);
    struct watch_options list = { .kind = &kind_migration };
    struct error err;
    json_auto_t *existing = session_serves(session, &kind_migration)
                                ? object_list(session->kube, &list, &err)
                                : json_array();
    if (!existing)
        add_warning(plan, "other migrations were not checked", err.message);
    const json_t *namesake = find_by_name(existing, draft);
    json_auto_t *earlier = json_array();
    json_t *other;
    size_t index;
    json_array_foreach (existing, index, other)
        if (!namesake || object_is_older(other, namesake))
            json_array_append(earlier, other);
    for (size_t i = 0; !namesake && i < at; i++)
        json_array_append(earlier, json_array_get(drafts, i));
    AUTO_FREE char *conflict = migration_conflict(draft, earlier);
    if (conflict)
        migration_add_obstacle(plan, REASON_CONFLICT, conflict);
}

static bool is_selective(const json_t *webhook)
{
    return json_object_size(json_at(webhook, "namespaceSelector")) ||
           json_object_size(json_at(webhook, "objectSelector")) ||
           json_array_size(json_at(webhook, "matchConditions"));
}

void migration_check_webhooks(const struct session *session, const json_t *draft, json_t *plan)
{
    const json_t *to = json_at(draft, "spec.to");
    AUTO_FREE char *api_version =
        format("%s/%s", json_text_at(to, "group"), json_text_at(to, "version"));
    const struct kind *kind =
        discovery_by_kind(session->discovery, api_version, json_text_at(to, "kind"));
    if (!kind || !json_integer_at(plan, "total"))
        return;
    struct error err;
    json_auto_t *webhooks = webhooks_failing_closed(session->kube, &err);
    if (!webhooks)
        add_warning(plan, "the new kind's webhooks were not checked", err.message);
    json_t *webhook;
    size_t index;
    json_array_foreach (webhooks, index, webhook) {
        bool guards = webhook_intercepts_updates(webhook, kind, NULL) ||
                      webhook_intercepts_updates(webhook, kind, "status");
        if (!guards || !webhook_has_no_ready_pod(session->kube, webhook))
            continue;
        AUTO_FREE char *message =
            format("the webhook %s guards updates of the new kind, and has no ready pod; start "
                   "it, or set its failurePolicy to Ignore in the %s %s",
                   json_text_at(webhook, "name"), json_text_at(webhook, "kind"),
                   json_text_at(webhook, "holder"));
        if (is_selective(webhook))
            add_warning(plan, "a copy that it selects cannot be finished", message);
        else
            migration_add_obstacle(plan, "WriteRefused", message);
    }
}
