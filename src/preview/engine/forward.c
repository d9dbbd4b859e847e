/* Passes on the requests that change nothing and that the overlay does not affect. */
#include "base/text.h"
#include "preview/engine/state.h"

static bool rule_lists(const json_t *rule, const char *list, const char *value)
{
    return json_array_has(json_at(rule, list), value) || json_array_has(json_at(rule, list), "*");
}

/* An operator may turn a feature off when it is told that it lacks a permission. That is in its way
 * if the manifest would grant the permission. */
static void check_access_review(struct engine *engine, struct span body)
{
    json_auto_t *review = json_parse(body);
    const json_t *asked = json_at(review, "spec.resourceAttributes");
    const char *subresource = json_text_at(asked, "subresource"),
               *verb = json_text_at(asked, "verb");
    AUTO_FREE char *resource =
        format("%s%s%s", json_text_at(asked, "resource"), *subresource ? "/" : "", subresource);
    size_t index;
    json_t *rule;
    if (!asked || json_is_true(json_at(review, "status.allowed")))
        return;
    json_array_foreach (json_object_get(engine->settings, "rules"), index, rule)
        if (rule_lists(rule, "apiGroups", json_text_at(asked, "group")) &&
            rule_lists(rule, "resources", resource) && rule_lists(rule, "verbs", verb))
            note_problem(&engine->problem,
                         format("the operator asked whether it may %s %s, which only its new RBAC "
                                "permissions allow",
                                verb, resource));
}

static bool on_answered(struct exchange *exchange, const struct kube_reply *reply)
{
    const struct route *route = &exchange->route;
    if (!kube_ok(reply))
        note_failed_read(exchange->work, route, reply);
    else if (same(route->plural, "selfsubjectaccessreviews"))
        check_access_review(exchange->work, reply->body);
    return true;
}

void serve_forwarded(struct engine *engine, struct exchange *exchange)
{
    request_end(engine, request_begin(engine, exchange));
    if (serve_discovery(engine, exchange))
        return;
    exchange->work = engine;
    exchange->as_json = same(exchange->method, "POST");
    exchange->hooks.answered = exchange->route.plural ? on_answered : NULL;
    exchange_forward(exchange, NULL, exchange->client->body, KUBE_NO_TIMEOUT);
}
