#include "sidecar/store/recent_writes.h"

#include "base/buf.h"
#include "kube/object/meta.h"

#define MAX_RECENT 256
#define MAX_METADATA (4 * KIB)

struct written {
    struct buf metadata;
    int64_t version;
    bool steady; /* the last read found it as the write before had left it */
    char path[];
};

static struct written *find(const struct recent_writes *writes, const char *path)
{
    struct written *written = map_get(&writes->recent, path);
    return written ? written : map_get(&writes->older, path);
}

static void free_all(struct map *map)
{
    MAP_FOREACH (struct written *, written, map) {
        buf_free(&written->metadata);
        free(written);
    }
    map_free(map);
}

static void keep_metadata(struct written *written, struct span object)
{
    buf_free(&written->metadata);
    buf_add_text(&written->metadata, "{\"metadata\":{");
    const char *separator = "";
    for (struct scan it = scan_object(scan_get(object, "metadata")); scan_next(&it);) {
        if (scan_equals(it.key, "managedFields"))
            continue;
        buf_add_text(&written->metadata, separator);
        buf_add_span(&written->metadata, span_between(it.key.data, span_end(it.value)));
        separator = ",";
    }
    buf_add_text(&written->metadata, "}}");
    if (written->metadata.size > MAX_METADATA)
        buf_free(&written->metadata);
}

void recent_writes_note_written(struct recent_writes *writes, const char *path, struct span object)
{
    struct meta meta;
    /* A Table has its object's resourceVersion, but no UID and none of its ties. */
    if (!meta_read(object, &meta) || !meta.version || !*meta.uid)
        return;
    struct written *written = map_get(&writes->recent, path);
    if (!written) {
        if (!(written = map_remove(&writes->older, path))) {
            written = xcalloc(1, sizeof *written + strlen(path) + 1);
            stpcpy(written->path, path);
        }
        if (writes->recent.count == MAX_RECENT) {
            free_all(&writes->older);
            *writes = (struct recent_writes){ .older = writes->recent };
        }
        map_put(&writes->recent, written->path, written);
    }
    written->version = meta.version;
    keep_metadata(written, object);
}

void recent_writes_note_read(struct recent_writes *writes, const char *path, struct span object)
{
    struct written *written = find(writes, path);
    struct meta meta;
    if (written)
        written->steady = meta_read(object, &meta) && meta.version == written->version;
}

struct span recent_writes_recall(const struct recent_writes *writes, const char *path)
{
    const struct written *written = find(writes, path);
    return written && written->steady && written->metadata.size ? buf_span(&written->metadata)
                                                                : span_of(NULL);
}

void recent_writes_distrust(struct recent_writes *writes, const char *path)
{
    struct written *written = find(writes, path);
    if (written)
        written->steady = false;
}

void recent_writes_free(struct recent_writes *writes)
{
    free_all(&writes->recent);
    free_all(&writes->older);
}
