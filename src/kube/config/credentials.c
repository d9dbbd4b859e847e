#include "kube/config/credentials.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define TOKEN_FILE_AGE (50 * SECOND)
#define CERTIFICATE_FILE_AGE SECOND

static void reread_files(struct credentials *credentials)
{
    struct config *config = credentials->config;
    struct error err;
    int64_t now = clock_now();
    if (now >= credentials->token_due_ms) {
        credentials->token_due_ms = now + TOKEN_FILE_AGE;
        if (config_reread_token(config, &err) < 0)
            log_warning("keeping the old token: %s", err.message);
    }
    if (now >= credentials->files_due_ms) {
        credentials->files_due_ms = now + CERTIFICATE_FILE_AGE;
        /* libcurl reuses a connection only if the certificates are the same, so new files take
         * effect with the next request. */
        if (config_reread_ca(config, &err) < 0)
            log_debug("keeping the old certificate authority: %s", err.message);
        if (config_reread_certificate(config, &err) < 0)
            log_debug("keeping the old client certificate: %s", err.message);
    }
}

static void set_pem(struct pem_source *source, const char *text)
{
    buf_free(&source->data);
    buf_add_text(&source->data, or_empty(text));
}

static void on_plugin_done(const struct exec_credential *credential, const struct error *failure,
                           void *arg)
{
    struct credentials *credentials = arg;
    struct config *config = credentials->config;
    if (failure) {
        struct error placed = *failure;
        error_wrap(&placed, "%s", config->user_place);
        credentials->fetched(&placed, credentials->arg);
        return;
    }
    set_string(&config->token, credential->token);
    set_pem(&config->certificate, credential->certificate);
    set_pem(&config->key, credential->key);
    credentials->generation++;
    credentials->plugin_valid = true;
    credentials->plugin_expires_ms = credential->expires_ms;
    credentials->fetched(NULL, credentials->arg);
}

int credentials_prepare(struct credentials *credentials, struct error *err)
{
    struct config *config = credentials->config;
    reread_files(credentials);
    if (credentials->plugin_expires_ms && clock_wall() >= credentials->plugin_expires_ms)
        credentials->plugin_valid = false;
    if (!config->plugin || credentials->plugin_valid)
        return 1;
    if (exec_plugin_run(config->plugin, credentials->loop, on_plugin_done, credentials, err) < 0)
        return fail_in(err, "%s", config->user_place);
    return 0;
}

void credentials_refused(struct credentials *credentials, unsigned generation)
{
    credentials->token_due_ms = credentials->files_due_ms = 0;
    if (generation == credentials->generation)
        credentials->plugin_valid = false;
}
