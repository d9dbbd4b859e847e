#include "managed/webhook/authority.h"

#include "base/clock.h"
#include "base/encode.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/pki.h"
#include "base/text.h"
#include "kube/informer/cache.h"

#define KEY_KEY "ca.key"
#define AUTHORITY_DAYS 3650
#define SERVING_DAYS 90
/* The authority is replaced this long before it expires. */
#define RENEW_BEFORE (SERVING_DAYS * 24 * HOUR)
#define REISSUE_PERIOD (24 * HOUR)
#define RETRY SECOND

struct authority {
    struct kube *kube;
    SSL_CTX *tls;
    char *names;
    struct cache *secret;
    struct timer *review;
    struct kube_call *call;
};

static void on_stored(const struct kube_reply *reply, void *arg)
{
    struct authority *authority = arg;
    struct error err;
    authority->call = NULL;
    /* A conflict means that another replica was first. */
    if (!kube_ok(reply) && reply->status != 409 && kube_explain(reply, &err))
        log_warning("cannot store the webhook's certificate authority: %s", err.message);
    timer_by(authority->review, clock_now() + RETRY);
}

static void store_new_authority(struct authority *authority, const struct cached *old)
{
    AUTO(key_pair_free) struct key_pair pair = { 0 };
    struct certificate_request request = { .common_name = "baton-webhook-ca",
                                           .days = AUTHORITY_DAYS };
    struct error err;
    if (authority->call)
        return;
    if (pki_issue(&request, NULL, &pair, &err) < 0) {
        log_warning("%s", err.message);
        return;
    }
    json_auto_t *secret = json_build(
        "{s:{s:s,s:o*},s:{s:s,s:s}}", "metadata", "name", WEBHOOK_NAME, "resourceVersion",
        old ? json_sprintf("%lld", (long long)old->version) : NULL, "stringData",
        AUTHORITY_CERTIFICATE_KEY, buf_text(&pair.certificate), KEY_KEY, buf_text(&pair.key));
    AUTO_FREE char *path =
        kind_path(&kind_secret, kube_namespace(authority->kube), old ? WEBHOOK_NAME : NULL);
    AUTO_FREE char *body = json_text(secret);
    struct kube_request write = { .method = old ? "PUT" : "POST",
                                  .path = path,
                                  .body = span_of(body) };
    authority->call = kube_fetch(authority->kube, &write, on_stored, authority);
}

static void review(void *arg)
{
    struct authority *authority = arg;
    if (!cache_listed(authority->secret))
        return;
    AUTO_FREE char *key = object_key(kube_namespace(authority->kube), WEBHOOK_NAME);
    const struct cached *secret = cache_get(authority->secret, key);
    struct span stored = span_of(secret ? secret->data : NULL);
    AUTO(key_pair_free) struct key_pair issuer = { 0 }, serving = { 0 };
    buf_add_secret_value(&issuer.certificate, stored, AUTHORITY_CERTIFICATE_KEY);
    buf_add_secret_value(&issuer.key, stored, KEY_KEY);
    struct certificate_request request = { WEBHOOK_NAME, authority->names, "serverAuth",
                                           .days = SERVING_DAYS };
    struct error err;
    timer_after(authority->review, REISSUE_PERIOD);
    if (pki_valid_until(&issuer, NULL, NULL) < clock_wall() + RENEW_BEFORE)
        store_new_authority(authority, secret);
    else if (pki_issue(&request, &issuer, &serving, &err) < 0)
        log_warning("cannot issue the webhook's certificate: %s", err.message);
    else
        tls_use_key_pair(authority->tls, buf_text(&serving.certificate), buf_text(&serving.key));
}

static void on_secret(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    timer_after(((struct authority *)arg)->review, 0);
}

struct authority *authority_start(struct kube *kube, SSL_CTX *tls, const char *names)
{
    struct authority *authority = NEW(struct authority);
    *authority = (struct authority){ kube, tls, xstrdup(names),
                                     .review = timer_new(kube_loop(kube), review, authority) };
    struct watch_options options = { &kind_secret, kube_namespace(kube),
                                     .field_selector = "metadata.name=" WEBHOOK_NAME };
    authority->secret =
        cache_new(kube, &options, &(struct cache_handler){ .changed = on_secret }, authority);
    return authority;
}

void authority_stop(struct authority *authority)
{
    if (!authority)
        return;
    kube_cancel(authority->call);
    cache_free(authority->secret);
    timer_free(authority->review);
    free(authority->names);
    free(authority);
}
