#include "kube/discovery/storage_version.h"

#include <openssl/sha.h>

#include "base/encode.h"
#include "base/scan.h"
#include "base/text.h"

bool storage_version_may_differ(const struct discovery *discovery, const struct kind *kind)
{
    const struct kind *next = discovery_next_version(discovery, kind);
    return !group_is_built_in(kind->group) && next && next != kind;
}

char *storage_version_name(struct span crd)
{
    for (struct scan it = scan_array(scan_path(crd, "spec.versions")); scan_next(&it);)
        if (span_is(scan_get(it.value, "storage"), "true") &&
            span_is(scan_get(it.value, "served"), "true"))
            return scan_dup(scan_get(it.value, "name"));
    return NULL;
}

static const struct kind *find_by_crd(const struct discovery *discovery, const struct kind *kind,
                                      struct span crd)
{
    AUTO_FREE char *version = storage_version_name(crd);
    AUTO_FREE char *api_version = format("%s/%s", kind->group, or_empty(version));
    const struct kind *stored = discovery_by_kind(discovery, api_version, kind->kind);
    return stored && same(stored->version, version) ? stored : kind;
}

static bool has_hash(const struct kind *kind, struct span hash)
{
    AUTO_FREE char *text = format("%s/%s/%s", kind->group, kind->version, kind->kind);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)text, strlen(text), digest);
    AUTO_BUF struct buf encoded = { 0 };
    buf_add_base64(&encoded, (struct span){ (const char *)digest, 8 });
    return scan_equals(hash, buf_text(&encoded));
}

/* Discovery shows every user a hash of the storage version. */
static const struct kind *load_by_hash(struct kube *kube, const struct discovery *discovery,
                                       const struct kind *kind, struct error *err)
{
    AUTO_FREE char *path = format("/apis/%s/%s", kind->group, kind->version);
    const struct kube_reply *reply = kube_wait(kube, &(struct kube_request){ .path = path });
    if (!kube_ok(reply) && kube_explain(reply, err))
        return NULL;
    struct span hash = { 0 };
    for (struct scan it = scan_array(scan_get(reply->body, "resources")); scan_next(&it);)
        if (scan_equals(scan_get(it.value, "name"), kind->plural))
            hash = scan_get(it.value, "storageVersionHash");
    for (const struct kind *each = kind; each;) {
        if (has_hash(each, hash))
            return each;
        if ((each = discovery_next_version(discovery, each)) == kind)
            break;
    }
    return kind;
}

const struct kind *storage_version_load(struct kube *kube, const struct discovery *discovery,
                                        const struct kind *kind, struct error *err)
{
    if (!storage_version_may_differ(discovery, kind))
        return kind;
    AUTO_FREE char *name = kind_name(kind), *path = kind_path(&kind_crd, NULL, name);
    const struct kube_reply *reply = kube_wait(kube, &(struct kube_request){ .path = path });
    if (kube_ok(reply) || reply->status == 404)
        return find_by_crd(discovery, kind, reply->body);
    kube_explain(reply, err);
    const struct kind *found =
        reply->status == 403 ? load_by_hash(kube, discovery, kind, err) : NULL;
    if (!found)
        error_wrap(err, "cannot find the version at which %s is stored", name);
    return found;
}
