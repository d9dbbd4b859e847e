#include "baton/ownership.h"

#include <stdio.h>

#include "base/duration.h"
#include "base/scan.h"
#include "base/text.h"
#include "kube/object/names.h"

#define LAST_SECOND 253402300799 /* the last second of the year 9999 */

const char *baton_owner_id(const char *build_version)
{
    const char *id = getenv("OPERATOR_OWNER_ID");
    return is_empty(id) ? build_version : id;
}

bool baton_owner_id_valid(const char *id)
{
    return is_label_value(id);
}

bool baton_may_reconcile(const char *me, const char *owner)
{
    return is_empty(owner) || same(owner, me);
}

bool baton_claimant(const char *claim, char id[BATON_OWNER_ID_SIZE])
{
    struct span text = span_trim(span_of(claim)), value = scan_value(text);
    char time[48];
    int64_t at;
    bool valid = value.size == text.size &&
                 scan_copy(scan_get(value, "claimedAt"), time, sizeof time) &&
                 parse_time(time, &at) &&
                 scan_copy(scan_get(value, "owner"), id, BATON_OWNER_ID_SIZE) && is_label_value(id);
    if (!valid)
        id[0] = '\0';
    return valid;
}

enum baton_step baton_next_step(const char *me, const char *owner, const char *desired,
                                const char *claim, bool desired_alive)
{
    char claimant[BATON_OWNER_ID_SIZE];
    bool claimed = baton_claimant(claim, claimant);
    if (is_empty(me))
        return BATON_STEP_NONE;
    if (same(desired, me) && !same(owner, me)) {
        if (!same(claimant, me))
            return BATON_STEP_CLAIM;
        return is_empty(owner) ? BATON_STEP_TAKE : BATON_STEP_NONE;
    }
    if (same(claimant, me))
        return BATON_STEP_WITHDRAW;
    if (same(owner, me) && claimed && same(claimant, desired) && desired_alive)
        return BATON_STEP_HAND_OFF;
    return BATON_STEP_NONE;
}

/* Every argument is checked to be a name, so none needs escaping. */
int baton_step_patch(char *patch, size_t size, enum baton_step step, const char *prefix,
                     const char *me, const char *desired, const char *resource_version, int64_t now)
{
    const char *new_owner = step == BATON_STEP_HAND_OFF ? desired : me;
    char labels[400] = "", claim[160] = "null";
    prefix = prefix ? prefix : BATON_KEY_PREFIX;
    if (!is_dns_subdomain(prefix) || !is_label_value(new_owner) ||
        !is_label_value(resource_version) || now < 0 || now > LAST_SECOND)
        return -1;

    if (step == BATON_STEP_CLAIM)
        snprintf(claim, sizeof claim, "\"{\\\"owner\\\":\\\"%s\\\",\\\"claimedAt\\\":\\\"%s\\\"}\"",
                 me, format_time(now * SECOND).text);
    else if (step == BATON_STEP_HAND_OFF || step == BATON_STEP_TAKE)
        snprintf(labels, sizeof labels, "\"labels\":{\"%s/" BATON_OWNER_LABEL "\":\"%s\"},", prefix,
                 new_owner);
    else if (step != BATON_STEP_WITHDRAW)
        return -1;
    int length = snprintf(patch, size,
                          "{\"metadata\":{\"resourceVersion\":\"%s\",%s"
                          "\"annotations\":{\"%s/" BATON_CLAIM_ANNOTATION "\":%s}}}",
                          resource_version, labels, prefix, claim);
    return length < 0 || (size_t)length >= size ? -1 : length;
}

const char *baton_step_reason(enum baton_step step)
{
    if (step == BATON_STEP_CLAIM)
        return "OperatorOwnerClaimed";
    return step == BATON_STEP_HAND_OFF || step == BATON_STEP_TAKE ? "OperatorOwnerHandedOff" : NULL;
}
