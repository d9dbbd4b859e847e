/* `baton preview-proxy`: the engine in a pod, with a control port for the command that started it.
 */
#include <openssl/crypto.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/text.h"
#include "preview/engine/engine.h"
#include "preview/run/pod_objects.h"
#include "runtime/daemon.h"
#include "runtime/http.h"

#define STATE_FOLDER "/var/run/baton/state"
/* The proxy exits if the command has not asked it anything for this long. */
#define ABANDONED_AFTER MINUTE

struct preview_proxy {
    struct daemon *daemon;
    struct discovery *discovery;
    json_t *settings;
    struct engine *engine;
    struct http_server *control;
    struct timer *abandoned;
};

static void preview_proxy_free(struct preview_proxy *proxy)
{
    timer_free(proxy->abandoned);
    http_close(proxy->control);
    engine_stop(proxy->engine);
    json_decref(proxy->settings);
    discovery_free(proxy->discovery);
    daemon_free(proxy->daemon);
}

static json_t *access_files(void)
{
    static const char *const names[] = { "ca.crt", "token", "namespace" };
    json_t *files = json_object();
    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FREE char *path = format(STATE_FOLDER "/%s", names[i]);
        AUTO_BUF struct buf text = { 0 };
        file_read(path, MIB, &text, &(struct error){ 0 });
        json_object_set_new(files, names[i], json_string(buf_text(&text)));
    }
    return files;
}

static void on_control(struct http_request *request, void *arg)
{
    struct preview_proxy *proxy = arg;
    const char *token = json_text_at(proxy->settings, "token");
    const char *given = or_empty(kube_header(&request->headers, PREVIEW_TOKEN_HEADER));
    if (!*token || strlen(given) != strlen(token) || CRYPTO_memcmp(given, token, strlen(token))) {
        http_reply(request, 401, NULL, span_of(""));
        return;
    }
    timer_after(proxy->abandoned, ABANDONED_AFTER);
    if (same(request->url, "/result"))
        engine_abort(proxy->engine, "the operator was stopped");
    json_auto_t *reply = same(request->url, "/access")   ? access_files()
                         : same(request->url, "/result") ? engine_result(proxy->engine)
                                                         : engine_poll(proxy->engine);
    AUTO_FREE char *text = json_text(reply);
    http_reply_as(request, 200, TYPE_JSON, span_of(text));
}

static void stop(void *arg)
{
    daemon_exit(((struct preview_proxy *)arg)->daemon);
}

int preview_proxy_run(const char *settings_file, const char *pod_ip, struct error *err)
{
    AUTO(preview_proxy_free) struct preview_proxy proxy = { 0 };
    AUTO_BUF struct buf text = { 0 };
    AUTO_FREE char *address = format(":%d", PREVIEW_PROXY_PORT);
    AUTO_FREE char *control_address = format(":%d", PREVIEW_CONTROL_PORT);
    struct proxy_options options = { .listen = address,
                                     .pod_ip = pod_ip,
                                     .write_kubeconfig = STATE_FOLDER "/kubeconfig",
                                     .write_service_account = STATE_FOLDER };
    if (file_read(settings_file, 2 * MIB, &text, err) < 0 ||
        !(proxy.daemon = daemon_new(&(struct daemon_options){ 0 }, err)))
        return -1;
    if (!(proxy.settings = json_parse(buf_span(&text))))
        return fail(err, "%s is not JSON", settings_file);
    struct kube *kube = daemon_kube(proxy.daemon);
    proxy.discovery = discovery_new(kube);
    if (discovery_load(proxy.discovery, err) < 0 ||
        !(proxy.engine = engine_start(kube, proxy.discovery, proxy.settings, &options, err)))
        return -1;
    struct http_options control = { .address = control_address,
                                    .tls = server_tls(engine_server(proxy.engine)),
                                    .max_body = KIB,
                                    .handle = on_control,
                                    .arg = &proxy };
    if (!(proxy.control = http_listen(kube_loop(kube), &control, err)))
        return -1;
    proxy.abandoned = timer_new(kube_loop(kube), stop, &proxy);
    timer_after(proxy.abandoned, ABANDONED_AFTER);
    daemon_run(proxy.daemon, &(struct daemon_handler){ .stop = stop }, &proxy, SECOND);
    return 0;
}
