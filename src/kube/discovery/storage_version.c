#include "kube/discovery/storage_version.h"

#include <openssl/sha.h>

#include "base/encode.h"
#include "base/loop.h"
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

struct storage_lookup {
    struct kube *kube;
    const struct discovery *discovery;
    const struct kind *kind;
    storage_version_done *done;
    void *arg;
    struct kube_call *call;
};

static void finish(struct storage_lookup *lookup, const char *version, const struct error *failure)
{
    lookup->done(version, failure, lookup->arg);
    free(lookup);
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

static const char *version_with_hash(const struct storage_lookup *lookup, struct span hash)
{
    const struct kind *first = discovery_next_version(lookup->discovery, lookup->kind);
    for (const struct kind *each = first; each;) {
        if (has_hash(each, hash))
            return each->version;
        if ((each = discovery_next_version(lookup->discovery, each)) == first)
            break;
    }
    return "";
}

static void on_api_resources(const struct kube_reply *reply, void *arg)
{
    struct storage_lookup *lookup = arg;
    if (!kube_ok(reply)) {
        struct error err;
        AUTO_FREE char *name = kind_name(lookup->kind);
        kube_explain(reply, &err);
        error_wrap(&err, "cannot find the version at which %s is stored", name);
        finish(lookup, NULL, &err);
        return;
    }
    struct span hash = { 0 };
    for (struct scan it = scan_array(scan_get(reply->body, "resources")); scan_next(&it);)
        if (scan_equals(scan_get(it.value, "name"), lookup->kind->plural))
            hash = scan_get(it.value, "storageVersionHash");
    finish(lookup, hash.data ? version_with_hash(lookup, hash) : NULL, NULL);
}

static void on_crd(const struct kube_reply *reply, void *arg)
{
    struct storage_lookup *lookup = arg;
    if (kube_ok(reply) || reply->status == 404) {
        AUTO_FREE char *version = storage_version_name(reply->body);
        finish(lookup, version, NULL);
        return;
    }
    AUTO_FREE char *path = format("/apis/%s/%s", lookup->kind->group, lookup->kind->version);
    lookup->call =
        kube_fetch(lookup->kube, &(struct kube_request){ .path = path }, on_api_resources, lookup);
}

struct storage_lookup *storage_version_fetch(struct kube *kube, const struct discovery *discovery,
                                             const struct kind *kind, storage_version_done *done,
                                             void *arg)
{
    struct storage_lookup *lookup = NEW(struct storage_lookup);
    AUTO_FREE char *name = kind_name(kind), *path = kind_path(&kind_crd, NULL, name);
    *lookup = (struct storage_lookup){ kube, discovery, kind, done, .arg = arg };
    lookup->call = kube_fetch(kube, &(struct kube_request){ .path = path }, on_crd, lookup);
    return lookup;
}

void storage_version_cancel(struct storage_lookup *lookup)
{
    if (lookup)
        kube_cancel(lookup->call);
    free(lookup);
}

struct blocking_lookup {
    const struct discovery *discovery;
    const struct kind *kind;
    struct error *err;
    bool done;
};

static void on_loaded(const char *version, const struct error *failure, void *arg)
{
    struct blocking_lookup *loading = arg;
    const struct kind *stored = discovery_at_version(loading->discovery, loading->kind, version);
    loading->done = true;
    if (failure) {
        *loading->err = *failure;
        loading->kind = NULL;
    } else if (stored) {
        loading->kind = stored;
    }
}

const struct kind *storage_version_load(struct kube *kube, const struct discovery *discovery,
                                        const struct kind *kind, struct error *err)
{
    if (!storage_version_may_differ(discovery, kind))
        return kind;
    struct blocking_lookup loading = { discovery, kind, .err = err };
    storage_version_fetch(kube, discovery, kind, on_loaded, &loading);
    loop_run_until(kube_loop(kube), &loading.done);
    return loading.kind;
}
