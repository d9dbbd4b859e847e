#include "oci/registry.h"

#include "base/duration.h"
#include "base/json.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/config/url.h"
#include "oci/location.h"
#include "oci/login.h"

#define MAX_REDIRECTS 5
#define DEADLINE_MINUTES 2
#define MAX_ERROR_CODE 40

struct registry {
    struct reference reference;
    struct login login;
    bool pushes;
    void (*done)(const struct fetch_reply *reply, const struct refusal *refusal, void *arg);
    void *arg;
    struct fetcher *fetcher;
    struct timer *deadline;

    char *api_path;
    char *base; /* This is the repository's URL. */
    /* True while a registry on loopback has not yet shown whether it speaks TLS. */
    bool may_be_plain;
    char *authorization; /* This header value is sent only to the origin of `base`. */

    struct fetch_request request; /* This is the caller's current request. */
    char *target;                 /* This is the request's URL as the caller gave it. */
    bool challenged;              /* True once the request has been answered with 401. */
    char *token_url;              /* This is set while the request waits for a token. */
    char *url;                    /* This URL is being fetched now. */
    int redirects;
};

static bool at_registry_origin(const struct registry *registry)
{
    return location_same_origin(registry->url, registry->base);
}

/* Fetches `url` and takes ownership of it. Only this function attaches credentials, and it sends
 * them only to the origin that they belong to. */
static void fetch(struct registry *registry, char *url)
{
    free(registry->url);
    registry->url = url;
    struct fetch_request request = registry->request;
    const char *authorization = at_registry_origin(registry) ? registry->authorization : NULL;
    if (registry->token_url) {
        request = (struct fetch_request){ .method = "GET", .max_body = LOGIN_MAX_TOKEN_REPLY };
        authorization =
            location_same_origin(url, registry->token_url) ? registry->login.basic : NULL;
    }
    request.url = url;
    fetcher_start(registry->fetcher, &request, authorization);
}

static void begin(struct registry *registry)
{
    registry->redirects = 0;
    fetch(registry, strstr(registry->target, "://")
                        ? xstrdup(registry->target)
                        : format("%s/%s", registry->base, registry->target));
}

/* Names the server that got the last request, for messages. The caller frees the result. */
static char *peer(const struct registry *registry)
{
    AUTO(url_free) struct url url = { 0 };
    if (at_registry_origin(registry) || !url_parse(registry->url, &url))
        return format("the registry %s", registry->reference.host);
    return format("the %s server %.253s of the registry %s",
                  registry->token_url ? "token" : "storage", url.host, registry->reference.host);
}

static int explain_failure(const struct registry *registry, const struct fetch_reply *reply,
                           struct refusal *refusal)
{
    AUTO_FREE char *who = peer(registry);
    switch (reply->outcome) {
    case FETCH_STALLED:
        return fail_as(refusal, "RegistryTimeout",
                       "%s made no progress for %d s; check that server and the network", who,
                       FETCH_STALL_SECONDS);
    case FETCH_UNTRUSTED:
        return fail_as(refusal, "RegistryUnreachable",
                       "cannot verify the certificate of %s; check its name and dates, and put a "
                       "private CA in the file that SSL_CERT_FILE names",
                       who);
    case FETCH_NO_TLS:
        return fail_as(refusal, "RegistryUnreachable",
                       "cannot set up TLS with %s; check that it speaks HTTPS", who);
    default:
        return fail_as(refusal, "RegistryUnreachable",
                       "cannot reach %s: %s; check the address, and that it is running", who,
                       reply->cause);
    }
}

void registry_explain(const struct registry *registry, const struct fetch_reply *reply,
                      struct refusal *refusal)
{
    /* Report only the error code, because the registry's own message may differ each time. */
    json_auto_t *body = json_parse(buf_span(&reply->body));
    const char *code = json_text_at(json_array_get(json_at(body, "errors"), 0), "code");
    if (strlen(code) > MAX_ERROR_CODE || code[strspn(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")])
        code = "";
    AUTO_FREE char *who = peer(registry);
    refusal_set(refusal, "RegistryUnreachable", "%s answered with HTTP status %ld%s%s; %s", who,
                reply->status, *code ? " " : "", code,
                reply->status == 429 || reply->status >= 500
                    ? "try again later"
                    : "check that it is an OCI registry that takes artifacts");
    refusal->throttled = reply->status == 429;
    refusal->retry_after = reply->retry_after;
}

static int explain_login(const struct registry *registry, struct refusal *refusal)
{
    const char *host = registry->reference.host, *repository = registry->reference.repository;
    const char *verb = registry->pushes ? "push to" : "pull from";
    if (registry->login.basic)
        return fail_as(refusal, "LoginRefused",
                       "the registry %s refused the login; check the password, and that the user "
                       "may %s %s",
                       host, verb, repository);
    if (registry->login.helper)
        return fail_as(refusal, "LoginRefused",
                       "the registry %s wants a login, and the registry credentials name only the "
                       "credential helper \"%.40s\", which Baton does not run; give credentials "
                       "that have the login under \"auths\"",
                       host, registry->login.helper);
    return fail_as(refusal, "LoginRefused",
                   "the registry %s wants a login to %s %s, and none was given; check the "
                   "repository's name, or give registry credentials",
                   host, verb, repository);
}

static char *follow(const struct registry *registry, const char *target, struct refusal *refusal)
{
    struct error err;
    char *url = location_follow(registry->base, registry->url, target, &err);
    if (!url)
        refusal_set(refusal, "RegistryUnreachable",
                    "the registry %s points to %s; check its configuration",
                    registry->reference.host, err.message);
    return url;
}

char *registry_location(const struct registry *registry, const struct fetch_reply *reply,
                        struct refusal *refusal)
{
    return follow(registry, buf_text(&reply->location), refusal);
}

static int redirect(struct registry *registry, const struct fetch_reply *reply,
                    struct refusal *refusal)
{
    if (++registry->redirects > MAX_REDIRECTS)
        return fail_as(refusal, "RegistryUnreachable",
                       "the registry %s redirects more than %d times; check its configuration",
                       registry->reference.host, MAX_REDIRECTS);
    char *url = registry_location(registry, reply, refusal);
    if (!url)
        return -1;
    fetch(registry, url);
    return 0;
}

static int answer_challenge(struct registry *registry, const struct fetch_reply *reply,
                            struct refusal *refusal)
{
    AUTO(challenge_free) struct challenge challenge = challenge_parse(buf_text(&reply->challenge));
    registry->challenged = true;
    if (challenge.scheme == CHALLENGE_OTHER)
        return fail_as(refusal, "LoginRefused",
                       "the registry %s wants a login, but offers neither Basic nor Bearer; check "
                       "its configuration",
                       registry->reference.host);
    if (challenge.scheme == CHALLENGE_BASIC) {
        if (!registry->login.basic)
            return explain_login(registry, refusal);
        set_string(&registry->authorization, registry->login.basic);
        begin(registry);
        return 0;
    }
    const char *name = strchr(registry->api_path, '/') + strlen("/v2/");
    AUTO_FREE char *scope = format("repository:%s:pull%s", name, registry->pushes ? ",push" : "");
    AUTO_FREE char *target = challenge_token_url(&challenge, scope);
    if (!(registry->token_url = follow(registry, target, refusal)))
        return -1;
    registry->redirects = 0;
    fetch(registry, xstrdup(registry->token_url));
    return 0;
}

static int take_token(struct registry *registry, const struct fetch_reply *reply,
                      struct refusal *refusal)
{
    if (reply->status == 401 || reply->status == 403)
        return explain_login(registry, refusal);
    if (reply->status != 200) {
        registry_explain(registry, reply, refusal);
        return -1;
    }
    free(registry->authorization);
    if (!(registry->authorization = token_parse(buf_span(&reply->body))))
        return fail_as(refusal, "LoginRefused",
                       "the registry %s gave no usable token; check its token server",
                       registry->reference.host);
    free(take(&registry->token_url));
    begin(registry);
    return 0;
}

static bool is_redirect(long status)
{
    return (status >= 301 && status <= 303) || status == 307 || status == 308;
}

/* Handles a reply. Returns 1 if the reply is for the caller, 0 if another request has been started,
 * or -1 with a refusal. */
static int advance(struct registry *registry, const struct fetch_reply *reply,
                   struct refusal *refusal)
{
    bool try_plain = registry->may_be_plain && reply->outcome == FETCH_NO_TLS;
    registry->may_be_plain = false;
    if (try_plain) {
        free(registry->base);
        registry->base = format("http://%s", registry->api_path);
        begin(registry);
        return 0;
    }
    if (reply->outcome != FETCH_ANSWERED && reply->outcome != FETCH_TOO_LARGE)
        return explain_failure(registry, reply, refusal);
    if (is_redirect(reply->status))
        return redirect(registry, reply, refusal);
    if (registry->token_url)
        return take_token(registry, reply, refusal);
    if (reply->status != 401 && reply->status != 403)
        return 1;
    /* Answering the challenge of a server other than the registry would give that server the
     * password. */
    if (!at_registry_origin(registry)) {
        AUTO_FREE char *who = peer(registry);
        return fail_as(refusal, "LoginRefused",
                       "%s refused the request, and a login never follows a redirect; check the "
                       "registry's configuration",
                       who);
    }
    if (reply->status == 401 && !registry->challenged)
        return answer_challenge(registry, reply, refusal);
    return explain_login(registry, refusal);
}

static void on_reply(const struct fetch_reply *reply, void *arg)
{
    struct registry *registry = arg;
    struct refusal refusal;
    int result = advance(registry, reply, &refusal);
    if (result)
        registry->done(result > 0 ? reply : NULL, result > 0 ? NULL : &refusal, registry->arg);
}

static void on_deadline(void *arg)
{
    struct registry *registry = arg;
    struct refusal refusal;
    refusal_set(&refusal, "RegistryTimeout",
                "the registry %s took more than %d minutes; check the registry and the network",
                registry->reference.host, DEADLINE_MINUTES);
    fetcher_stop(registry->fetcher);
    registry->done(NULL, &refusal, registry->arg);
}

struct registry *registry_new(struct event_base *loop, const struct registry_options *options,
                              struct refusal *refusal)
{
    struct login login;
    struct error err;
    if (login_find(options->docker_config, options->reference, &login, &err) < 0) {
        refusal_set(refusal, "LoginRefused", "%s", err.message);
        return NULL;
    }
    struct registry *registry = NEW(struct registry);
    *registry = (struct registry){ .reference = *options->reference,
                                   .login = login,
                                   .pushes = options->pushes,
                                   .done = options->done,
                                   .arg = options->arg,
                                   .fetcher = fetcher_new(loop, on_reply, registry),
                                   .deadline = timer_new(loop, on_deadline, registry),
                                   .api_path = reference_api_path(options->reference) };
    registry->base = format("https://%s", registry->api_path);
    registry->may_be_plain = location_is_loopback(registry->base);
    timer_after(registry->deadline, DEADLINE_MINUTES * MINUTE);
    return registry;
}

void registry_send(struct registry *registry, const struct fetch_request *request)
{
    registry->request = *request;
    registry->challenged = false;
    set_string(&registry->target, request->url);
    free(take(&registry->token_url));
    begin(registry);
}

void registry_free(struct registry *registry)
{
    if (!registry)
        return;
    fetcher_free(registry->fetcher);
    timer_free(registry->deadline);
    login_free(&registry->login);
    free(registry->api_path);
    free(registry->base);
    free(registry->authorization);
    free(registry->target);
    free(registry->token_url);
    free(registry->url);
    free(registry);
}
