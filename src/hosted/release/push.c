#include "hosted/release/push.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/text.h"
#include "hosted/release/artifact.h"
#include "oci/registry.h"

#define MAX_REPLY (64 * KIB)

struct push {
    struct event_base *loop;
    struct registry *registry;
    bool answered;
    const struct fetch_reply *reply;
    struct refusal *refusal;
};

static int read_file(const char *folder, const char *name, struct vec *files,
                     struct refusal *refusal)
{
    AUTO_FREE char *path = format("%s/%s", folder, name);
    struct stat about;
    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode))
        return fail_as(refusal, "ReleaseInvalid",
                       "%s is not a regular file; move it out of the release's folder", path);
    struct release_file *file = NEW(struct release_file);
    file->name = xstrdup(name);
    vec_push(files, file);
    struct error err;
    if (file_read(path, RELEASE_MAX_BYTES, &file->content, &err) < 0)
        return fail_as(refusal, errno == EFBIG ? "ReleaseTooLarge" : "ReleaseInvalid", "%s",
                       err.message);
    return release_check_size(files->count, 0, refusal);
}

static int read_folder(const char *folder, struct vec *files, struct refusal *refusal)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort), result = 0;
    if (count < 0)
        return fail_as(refusal, "ReleaseInvalid", "cannot read the folder %s: %s", folder,
                       strerror(errno));
    for (int i = 0; i < count; i++) {
        if (result == 0 && release_takes_file(entries[i]->d_name))
            result = read_file(folder, entries[i]->d_name, files, refusal);
        free(entries[i]);
    }
    free(entries);
    return result;
}

static void on_reply(const struct fetch_reply *reply, const struct refusal *refusal, void *arg)
{
    struct push *push = arg;
    push->answered = true;
    push->reply = reply;
    if (refusal)
        *push->refusal = *refusal;
}

/* Sends one request, waits for it to end, and stores the reply in push->reply. */
static int ask(struct push *push, struct fetch_request request)
{
    request.max_body = MAX_REPLY;
    push->answered = false;
    registry_send(push->registry, &request);
    loop_run_until(push->loop, &push->answered);
    return push->reply ? 0 : -1;
}

static int expect(struct push *push, long status, struct fetch_request request)
{
    if (ask(push, request) < 0)
        return -1;
    if (push->reply->status == status)
        return 0;
    registry_explain(push->registry, push->reply, push->refusal);
    return -1;
}

static int upload_blob(struct push *push, struct span content)
{
    char digest[DIGEST_SIZE];
    digest_of(content, digest);
    AUTO_FREE char *path = format("blobs/%s", digest);
    if (ask(push, (struct fetch_request){ .method = "HEAD", .url = path }) < 0)
        return -1;
    if (push->reply->status == 200)
        return 0;
    if (expect(push, 202, (struct fetch_request){ .method = "POST", .url = "blobs/uploads/" }) < 0)
        return -1;
    AUTO_FREE char *location = registry_location(push->registry, push->reply, push->refusal);
    if (!location)
        return -1;
    AUTO_BUF struct buf url = { 0 };
    buf_add_text(&url, location);
    buf_add_query(&url, "digest", digest);
    return expect(push, 201,
                  (struct fetch_request){ .method = "PUT",
                                          .url = buf_text(&url),
                                          .content_type = "application/octet-stream",
                                          .body = content });
}

static int upload(struct push *push, const struct vec *files, const char *tag,
                  struct release *release)
{
    if (upload_blob(push, span_of(ARTIFACT_CONFIG)) < 0)
        return -1;
    VEC_FOREACH (const struct release_file *, file, files)
        if (upload_blob(push, buf_span(&file->content)) < 0)
            return -1;
    AUTO_FREE char *manifest = artifact_manifest(files, release->version);
    AUTO_FREE char *path = format("manifests/%s", tag);
    if (expect(push, 201,
               (struct fetch_request){ .method = "PUT",
                                       .url = path,
                                       .content_type = ARTIFACT_MANIFEST_TYPE,
                                       .body = span_of(manifest) }) < 0)
        return -1;
    char digest[DIGEST_SIZE];
    digest_of(span_of(manifest), digest);
    const char *stored = buf_text(&push->reply->digest);
    if (is_digest(stored) && !same(stored, digest))
        return fail_as(push->refusal, "DigestMismatch",
                       "the registry stored the manifest %s as %s; use a registry that leaves "
                       "manifests unchanged",
                       digest, stored);
    release->digest = xstrdup(digest);
    return 0;
}

struct release *push_folder(const char *folder, const char *version,
                            const struct reference *reference, const char *docker_config,
                            struct refusal *refusal)
{
    AUTO(release_files_free) struct vec files = { 0 };
    struct release *release =
        read_folder(folder, &files, refusal) < 0 ? NULL : release_read(&files, version, refusal);
    if (!release)
        return NULL;
    struct push push = { .loop = loop_new(), .refusal = refusal };
    struct registry_options options = { .reference = reference,
                                        .docker_config = docker_config,
                                        .pushes = true,
                                        .done = on_reply,
                                        .arg = &push };
    push.registry = registry_new(push.loop, &options, refusal);
    if (!push.registry || upload(&push, &files, reference->tag, release) < 0)
        release_free(take(&release));
    registry_free(push.registry);
    loop_free(push.loop);
    return release;
}
