#include "kube/config/exec_plugin.h"

#include <errno.h>
#include <unistd.h>

#include "base/encode.h"
#include "base/process.h"
#include "base/text.h"
#include "kube/client/headers.h"
#include "kube/config/pem.h"
#include "yaml/yaml.h"

#define API_GROUP "client.authentication.k8s.io"

struct exec_plugin {
    struct vec arguments, environment;
    char *api_version, *mode, *install_hint;
    json_t *cluster; /* This is NULL unless provideClusterInfo is true. */

    struct process *process;
    bool interactive;
    exec_plugin_done *done;
    void *arg;
};

static json_t *describe_cluster(const struct kubeconfig_entry *cluster, struct span ca)
{
    static const char *const copied[] = { "server", "tls-server-name", "insecure-skip-tls-verify",
                                          "proxy-url", "disable-compression" };
    json_t *info = must(json_object()), *value;
    for (size_t i = 0; i < COUNT(copied); i++) {
        value = json_object_get(cluster->fields, copied[i]);
        if (json_is_true(value) || json_string_length(value))
            json_object_set(info, copied[i], value);
    }
    if (ca.size) {
        AUTO_BUF struct buf encoded = { 0 };
        buf_add_base64(&encoded, ca);
        json_object_set_new(info, "certificate-authority-data", json_string(buf_text(&encoded)));
    }
    size_t index;
    json_array_foreach (json_object_get(cluster->fields, "extensions"), index, value)
        if (same(json_string_at(value, "name"), API_GROUP "/exec"))
            json_object_set(info, "config", json_object_get(value, "extension"));
    return info;
}

static int configure(struct exec_plugin *plugin, const struct kubeconfig_entry *user,
                     struct error *err)
{
    const char *command = kubeconfig_text(user, "exec.command");
    const char *version = kubeconfig_text(user, "exec.apiVersion");
    const char *mode = kubeconfig_text(user, "exec.interactiveMode");
    if (!command)
        return fail(err, "exec has no command; name the plugin's program");
    if (!same(version, API_GROUP "/v1") && !same(version, API_GROUP "/v1beta1"))
        return fail(err,
                    "exec has the apiVersion \"%s\"; update the plugin and use " API_GROUP
                    "/v1 or /v1beta1",
                    or_empty(version));
    if (!mode && same(version, API_GROUP "/v1beta1"))
        mode = "IfAvailable";
    if (!same(mode, "Never") && !same(mode, "IfAvailable") && !same(mode, "Always"))
        return fail(err, "exec needs an interactiveMode; set it to Never, IfAvailable or Always");
    plugin->api_version = xstrdup(version);
    plugin->mode = xstrdup(mode);
    plugin->install_hint = xstrdup(kubeconfig_text(user, "exec.installHint"));

    size_t index;
    json_t *value;
    vec_push(&plugin->arguments,
             strchr(command, '/') ? kubeconfig_path(user, "exec.command") : xstrdup(command));
    json_array_foreach (json_at(user->fields, "exec.args"), index, value)
        vec_push(&plugin->arguments, xstrdup(or_empty(json_string_value(value))));
    json_array_foreach (json_at(user->fields, "exec.env"), index, value) {
        const char *name = json_string_at(value, "name");
        if (is_empty(name))
            return fail(err, "entry %zu of exec's env has no name; add one", index + 1);
        vec_push(&plugin->environment, format("%s=%s", name, json_text_at(value, "value")));
    }
    return 0;
}

struct exec_plugin *exec_plugin_new(const struct kubeconfig_entry *user,
                                    const struct kubeconfig_entry *cluster, struct span ca,
                                    struct error *err)
{
    struct exec_plugin *plugin = NEW(struct exec_plugin);
    if (configure(plugin, user, err) < 0) {
        exec_plugin_free(plugin);
        return NULL;
    }
    if (json_is_true(json_at(user->fields, "exec.provideClusterInfo")))
        plugin->cluster = describe_cluster(cluster, ca);
    return plugin;
}

void exec_plugin_free(struct exec_plugin *plugin)
{
    if (!plugin)
        return;
    process_cancel(plugin->process);
    vec_free_all(&plugin->arguments);
    vec_free_all(&plugin->environment);
    free(plugin->api_version);
    free(plugin->mode);
    free(plugin->install_hint);
    json_decref(plugin->cluster);
    free(plugin);
}

static const char *status_text(const json_t *output, const char *name)
{
    const char *text = json_string_at(json_object_get(output, "status"), name);
    return is_empty(text) ? NULL : text;
}

/* Checks the plugin's output. The messages never quote the output, which may contain a
 * credential. */
static int read_credential(const struct exec_plugin *plugin, const json_t *output,
                           struct exec_credential *ret, struct error *err)
{
    const char *kind = json_string_at(output, "kind");
    const char *expiry = status_text(output, "expirationTimestamp");
    *ret = (struct exec_credential){ status_text(output, "token"),
                                     status_text(output, "clientCertificateData"),
                                     status_text(output, "clientKeyData"), 0 };
    if (!json_is_object(output) || (kind && !same(kind, "ExecCredential")))
        return fail(err, "did not print an ExecCredential");
    if (!same(json_string_at(output, "apiVersion"), plugin->api_version))
        return fail(err, "printed another apiVersion than the kubeconfig's %s",
                    plugin->api_version);
    if (!ret->certificate != !ret->key)
        return fail(err, "printed only one of a certificate and its key");
    if (!ret->token && !ret->certificate)
        return fail(err, "printed neither a token nor a certificate");
    if (ret->token && !header_is_safe(ret->token))
        return fail(err, "printed a token with a line break in it");
    if (expiry && !parse_time(expiry, &ret->expires_ms))
        return fail(err, "printed an expirationTimestamp that is not in RFC 3339 form");
    if (expiry)
        ret->expires_ms = MAX(ret->expires_ms, 1);
    if (ret->certificate && pem_check_pair(span_of(ret->certificate), span_of(ret->key), err) < 0)
        return fail_in(err, "printed unusable credentials");
    return 0;
}

static void on_finished(const struct process_result *result, void *arg)
{
    struct exec_plugin *plugin = arg;
    struct exec_credential credential;
    struct error err;
    plugin->process = NULL;
    json_auto_t *output = result->failure ? NULL : yaml_read(result->output, "output", &err);
    if (!result->failure && read_credential(plugin, output, &credential, &err) == 0) {
        plugin->done(&credential, NULL, plugin->arg);
        return;
    }
    error_set(&err, "the exec plugin %s %s; run it by hand to see why, or log in again",
              (const char *)plugin->arguments.items[0],
              result->failure ? result->failure : err.message);
    plugin->done(NULL, &err, plugin->arg);
}

int exec_plugin_run(struct exec_plugin *plugin, struct event_base *loop, exec_plugin_done *done,
                    void *arg, struct error *err)
{
    if (plugin->process)
        return 0;
    plugin->interactive = !same(plugin->mode, "Never") && isatty(STDIN_FILENO);
    if (!plugin->interactive && same(plugin->mode, "Always"))
        return fail(err, "the exec plugin has interactiveMode Always, but standard input is not a "
                         "terminal; run this in one, or set IfAvailable");
    json_auto_t *info = json_build("{s:s,s:s,s:{s:O*,s:b}}", "kind", "ExecCredential", "apiVersion",
                                   plugin->api_version, "spec", "cluster", plugin->cluster,
                                   "interactive", plugin->interactive);
    AUTO_BUF struct buf variable = { 0 };
    buf_add_text(&variable, "KUBERNETES_EXEC_INFO=");
    buf_add_json(&variable, info);
    AUTO(vec_free) struct vec environment = { 0 };
    VEC_FOREACH (char *, line, &plugin->environment)
        vec_push(&environment, line);
    vec_push(&environment, variable.data);

    struct process_options options = { .arguments = &plugin->arguments,
                                       .environment = &environment,
                                       .inherit_input = plugin->interactive,
                                       .output_limit = EXEC_PLUGIN_MAX_OUTPUT,
                                       .timeout_ms =
                                           plugin->interactive ? 0 : EXEC_PLUGIN_TIMEOUT };
    plugin->done = done;
    plugin->arg = arg;
    if ((plugin->process = process_start(loop, &options, on_finished, plugin, err)))
        return 0;
    return fail(err, "exec plugin: %s; %s", err->message,
                errno == ENOENT && plugin->install_hint ? plugin->install_hint
                                                        : "install it, or correct exec's command");
}

bool exec_plugin_has_terminal(const struct exec_plugin *plugin)
{
    return plugin->process && plugin->interactive;
}
