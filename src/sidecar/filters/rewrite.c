#include "sidecar/filters/rewrite.h"

#include "base/text.h"
#include "sidecar/policy/keys.h"

/* This resourceVersion makes a write succeed only if it creates the object. No existing object has
 * it, and the API server ignores it on creation. */
#define ONLY_IF_MISSING 1

static const struct resource *find_target(const struct write_lookups *lookups)
{
    const struct route *route = &lookups->exchange->route;
    return lookups->kind && route->name
               ? store_find(&lookups->sidecar->store, lookups->kind, route->namespace, route->name)
               : NULL;
}

static bool has_keys_to_guard(const struct write_lookups *lookups)
{
    const struct exchange *exchange = lookups->exchange;
    return lookups->kind && exchange->action == ACTION_UPDATE && exchange->route.name &&
           lookups->body.form != BODY_OPAQUE && !same(exchange->route.subresource, "scale");
}

bool rewrite_needs_live_target(const struct write_lookups *lookups)
{
    if (!has_keys_to_guard(lookups))
        return false;
    if (!same(lookups->exchange->method, "PUT"))
        return patch_endangers_keys(&lookups->sidecar->keys, &lookups->body);
    const struct resource *target = find_target(lookups);
    return !target || target->api.version != lookups->body.meta.version;
}

/* Returns the resourceVersion to set as the write's precondition, or 0 to leave the body as it
 * is. */
static int64_t version_to_set(const struct write_lookups *lookups, bool as_probed)
{
    const struct resource *target = find_target(lookups);
    int64_t given = lookups->body.meta.version;
    if (lookups->body.form == BODY_OPAQUE)
        return 0;
    /* The operator cannot see Baton's keys, so the sidecar's patches of them must not cause it a
     * conflict. */
    if (given)
        return target && target->api.version == target->move.patched_to &&
                       given >= target->move.patched_from && given < target->move.patched_to
                   ? target->move.patched_to
                   : 0;
    if (as_probed)
        return lookups->probed_version;
    if (lookups->recalled_version)
        return lookups->recalled_version;
    return lookups->attribution.missing ? ONLY_IF_MISSING : 0;
}

static bool guard_keys(const struct write_lookups *lookups, const struct body *body,
                       struct buf *out)
{
    const struct keys *keys = &lookups->sidecar->keys;
    if (!same(lookups->exchange->method, "PUT")) {
        struct meta live;
        meta_read(buf_span(&lookups->attribution.target), &live);
        return buf_add_guarded_patch(out, keys, body, &live);
    }
    /* The API server rejects a PUT of a custom resource without a resourceVersion. That must stay
     * an error, so only built-in kinds get a precondition added. */
    const struct resource *target = find_target(lookups);
    bool built_in = group_is_built_in(lookups->exchange->route.group);
    return resource_lives(target) && buf_add_guarded_update(out, keys, body, &target->api.marks,
                                                            built_in ? target->api.version : 0);
}

bool rewrite_body(const struct write_lookups *lookups, const struct alias *alias, bool as_probed,
                  struct buf *out)
{
    const struct body *body = &lookups->body;
    if (alias) {
        if (body->form != BODY_JSON_PATCH && same(body->meta.name, alias->name))
            buf_add_edited_body(out, body, &(struct meta_edit){ .name = alias->stored_name });
        return false;
    }
    AUTO(body_free) struct body versioned = { 0 };
    int64_t version = version_to_set(lookups, as_probed);
    if (version) {
        body_with_version(body, version, &versioned);
        body = &versioned;
    }
    bool guarded = has_keys_to_guard(lookups) && guard_keys(lookups, body, out);
    if (!out->size)
        buf_add_span(out, buf_span(&versioned.bytes));
    return guarded || version;
}
