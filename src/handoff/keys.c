#include "handoff/keys.h"

#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "baton/ownership.h"
#include "kube/object/edit.h"

int keys_init(struct keys *keys, const char *prefix, struct error *err)
{
    prefix = prefix ? prefix : BATON_KEY_PREFIX;
    if (!is_dns_subdomain(prefix))
        return fail(err, "the key prefix \"%s\" is not a DNS name, such as example.com", prefix);
    text_copy(keys->prefix, sizeof keys->prefix, prefix);
    snprintf(keys->owner, sizeof keys->owner, "%s/" BATON_OWNER_LABEL, prefix);
    snprintf(keys->desired, sizeof keys->desired, "%s/" BATON_DESIRED_LABEL, prefix);
    snprintf(keys->claim, sizeof keys->claim, "%s/" BATON_CLAIM_ANNOTATION, prefix);
    return 0;
}

bool keys_share_unowned(const struct keys *keys)
{
    return same(keys->prefix, "clickhouse.com");
}

void ownership_keys_read(struct ownership_keys *marks, const struct keys *keys,
                         const struct meta *meta)
{
    ownership_keys_free(marks);
    marks->owner = scan_dup(scan_get(meta->labels, keys->owner));
    marks->desired = scan_dup(scan_get(meta->labels, keys->desired));
    marks->claim = scan_dup(scan_get(meta->annotations, keys->claim));
}

void ownership_keys_free(struct ownership_keys *marks)
{
    free(marks->owner);
    free(marks->desired);
    free(marks->claim);
    *marks = (struct ownership_keys){ 0 };
}

bool ownership_keys_claimed(const struct ownership_keys *marks)
{
    char claimant[BATON_OWNER_ID_SIZE];
    return baton_claimant(marks->claim, claimant) && same(claimant, marks->desired);
}

bool ownership_keys_moving(const struct ownership_keys *marks)
{
    return !is_empty(marks->desired) && !same(marks->desired, marks->owner);
}

int owner_id_check(const char *id, const char *what, struct error *err)
{
    if (!baton_owner_id_valid(id))
        return fail(err, "%s \"%s\" is not a valid label value: " LABEL_VALUE_RULE, what, id);
    return 0;
}

char *desired_owner_patch(const struct keys *keys, const char *id, int64_t version)
{
    return metadata_patch(json_build("{s:{s:s}}", "labels", keys->desired, id), version);
}

char *clear_patch(const struct keys *keys, int64_t version)
{
    return metadata_patch(json_build("{s:{s:n,s:n},s:{s:n}}", "labels", keys->owner, keys->desired,
                                     "annotations", keys->claim),
                          version);
}

void buf_add_without_keys(struct buf *out, const struct keys *keys, struct span object)
{
    struct meta_edit edit = { .labels = { { keys->owner, NULL }, { keys->desired, NULL } },
                              .annotations = { { keys->claim, NULL } } };
    buf_add_edited_json(out, object, &edit);
}
