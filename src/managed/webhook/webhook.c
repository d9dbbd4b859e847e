#include "managed/webhook/webhook.h"

#include <arpa/inet.h>

#include <openssl/ssl.h>

#include "base/pki.h"
#include "base/text.h"
#include "managed/webhook/admission.h"
#include "managed/webhook/authority.h"
#include "managed/webhook/registration.h"

#define MAX_REVIEW (4 * MIB)

struct webhook {
    SSL_CTX *tls;
    struct authority *authority;
    struct http_server *server;
    struct admissions admissions;
};

static void on_request(struct http_request *request, void *arg)
{
    admission_start(&((struct webhook *)arg)->admissions, request);
}

/* Returns the name under which the API server calls the webhook, as a certificate has it. */
static char *certificate_name(const char *address, const char *namespace)
{
    if (!address)
        return format("DNS:" WEBHOOK_NAME ".%s.svc", namespace);
    const char *colon = strrchr(address, ':'), *start = address + (*address == '[');
    AUTO_FREE char *host = xstrndup(start, (size_t)(colon - start) - (*address == '['));
    struct in_addr ignored;
    return format("%s:%s", strchr(host, ':') || inet_pton(AF_INET, host, &ignored) ? "IP" : "DNS",
                  host);
}

void *webhook_start(struct kube *kube, struct discovery *discovery,
                    const struct part_settings *settings, struct error *err)
{
    const char *given = settings->webhook_address;
    if (given && (*given == ':' || !strchr(given, ':'))) {
        error_set(
            err,
            "--webhook-address must be the HOST:PORT at which the API server reaches this process");
        return NULL;
    }
    AUTO_FREE char *address = given ? xstrdup(given) : format(":%d", WEBHOOK_PORT);
    struct webhook *webhook = NEW(struct webhook);
    webhook->admissions = (struct admissions){ kube, discovery, .image = settings->image };
    webhook->tls = tls_server_new();
    struct http_options options = { .address = address,
                                    .tls = webhook->tls,
                                    .max_body = MAX_REVIEW,
                                    .handle = on_request,
                                    .arg = webhook };
    if (!(webhook->server = http_listen(kube_loop(kube), &options, err))) {
        webhook_stop(webhook);
        return NULL;
    }
    AUTO_FREE char *name = certificate_name(given, kube_namespace(kube));
    webhook->authority = authority_start(kube, webhook->tls, name);
    return webhook;
}

void webhook_stop(void *arg)
{
    struct webhook *webhook = arg;
    admissions_cancel(&webhook->admissions);
    http_close(webhook->server);
    authority_stop(webhook->authority);
    SSL_CTX_free(webhook->tls);
    free(webhook);
}
