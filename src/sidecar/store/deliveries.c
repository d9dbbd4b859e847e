/* The file's first line is the identity of the operator's credentials. Every other line is
 * "UID_HASH FLAGS" in hexadecimal. The hash 0 holds the enum process_fact bits. The last line for a
 * hash wins. */
#include "sidecar/store/deliveries.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define MAX_FILE (64 * MIB)
/* The file is compacted when it has grown to twice its compacted length plus this many lines. */
#define SPARE_LINES 4096
#define MAX_CREATED 50000
#define HASH_SIZE 17

enum { WITHHELD = 1, MISSED = 2, SHOWN_DELETED = 4, MARKED = 8, GAINED = 16, LISTED = 32 };

struct saved {
    unsigned flags;
    char hash[HASH_SIZE];
};

struct deliveries {
    struct store *store;
    char *path, *identity;
    int fd; /* -1 after a failure, until the file is rewritten */
    struct buf unwritten;
    size_t lines, rewrite_at;
    struct map saved;   /* records from the file that are not yet matched to a resource */
    struct map created; /* the UIDs given to deliveries_note_created() */
    unsigned facts;
    bool any_withheld;
};

static unsigned flags_of(const struct delivered *delivered)
{
    return (delivered->withheld ? WITHHELD : 0) | (delivered->missed ? MISSED : 0) |
           (delivered->shown_deleted ? SHOWN_DELETED : 0) | (delivered->marked ? MARKED : 0) |
           (delivered->gained ? GAINED : 0) | (delivered->listed ? LISTED : 0);
}

static void add_line(struct deliveries *deliveries, uint64_t hash, unsigned flags)
{
    buf_printf(&deliveries->unwritten, "%" PRIx64 " %x\n", hash, flags);
    deliveries->lines++;
}

static void free_values(struct map *map)
{
    MAP_FOREACH (void *, value, map)
        free(value);
    map_free(map);
}

static int rewrite(struct deliveries *deliveries, struct error *err)
{
    buf_free(&deliveries->unwritten);
    buf_printf(&deliveries->unwritten, "%s\n", deliveries->identity);
    deliveries->lines = 0;
    add_line(deliveries, 0, deliveries->facts);
    MAP_FOREACH (const struct saved *, saved, &deliveries->saved)
        add_line(deliveries, strtoull(saved->hash, NULL, 16), saved->flags);
    MAP_FOREACH (const struct resource *, resource, &deliveries->store->resources)
        if (flags_of(&resource->delivered))
            add_line(deliveries, resource->delivered.uid_hash, flags_of(&resource->delivered));
    deliveries->rewrite_at = 2 * deliveries->lines + SPARE_LINES;

    AUTO_BUF struct buf text = { 0 };
    buf_replace(&text, &deliveries->unwritten);
    if (deliveries->fd >= 0)
        close(deliveries->fd);
    deliveries->fd = -1;
    if (file_replace(deliveries->path, buf_span(&text), 0600, err) < 0)
        return -1;
    deliveries->fd = open(deliveries->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return deliveries->fd < 0 ? fail(err, "cannot write %s: %s", deliveries->path, strerror(errno))
                              : 0;
}

bool deliveries_flush(struct deliveries *deliveries)
{
    struct buf *text = &deliveries->unwritten;
    if (deliveries->fd >= 0 && deliveries->lines < deliveries->rewrite_at &&
        (!text->size || write(deliveries->fd, text->data, text->size) == (ssize_t)text->size)) {
        buf_free(text);
        return true;
    }
    struct error err;
    if (rewrite(deliveries, &err) == 0)
        return true;
    log_warning("%s; until it can be written, the operator is shown no resources", err.message);
    return false;
}

static void read_line(struct deliveries *deliveries, struct span flags)
{
    struct span hash;
    span_split(&flags, ' ', &hash);
    /* A line that a crash cut short is ignored: the delivery that it describes was never sent. */
    if (!flags.size || hash.size >= HASH_SIZE)
        return;
    struct saved *saved = NEW(struct saved);
    saved->flags = (unsigned)strtoul(flags.data, NULL, 16);
    memcpy(saved->hash, hash.data, hash.size);
    if (span_is(hash, "0")) {
        deliveries->facts = saved->flags;
        free(saved);
    } else {
        free(map_put(&deliveries->saved, saved->hash, saved));
        deliveries->any_withheld |= saved->flags != LISTED;
    }
}

struct deliveries *deliveries_open(struct store *store, const char *path, const char *identity,
                                   struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    if (file_read(path, MAX_FILE, &text, err) < 0 && errno != ENOENT)
        return NULL;
    struct deliveries *deliveries = NEW(struct deliveries);
    *deliveries = (struct deliveries){ store, xstrdup(path), xstrdup(identity), .fd = -1 };
    struct span rest = buf_span(&text), line;
    if (span_split(&rest, '\n', &line) && span_is(line, identity))
        while (span_split(&rest, '\n', &line) && rest.data)
            read_line(deliveries, line);
    if (rewrite(deliveries, err) < 0) {
        deliveries_close(deliveries);
        return NULL;
    }
    return deliveries;
}

void deliveries_close(struct deliveries *deliveries)
{
    if (!deliveries)
        return;
    if (deliveries->fd >= 0)
        close(deliveries->fd);
    free_values(&deliveries->saved);
    free_values(&deliveries->created);
    buf_free(&deliveries->unwritten);
    free(deliveries->path);
    free(deliveries->identity);
    free(deliveries);
}

void deliveries_restore(struct deliveries *deliveries, struct resource *resource)
{
    if (!deliveries->saved.count || !resource_lives(resource))
        return;
    char hash[HASH_SIZE];
    uint64_t uid_hash = hash_text(resource->api.uid);
    snprintf(hash, sizeof hash, "%" PRIx64, uid_hash);
    AUTO_FREE struct saved *saved = map_remove(&deliveries->saved, hash);
    if (!saved)
        return;
    resource->delivered = (struct delivered){ .uid_hash = uid_hash,
                                              .withheld = saved->flags & WITHHELD,
                                              .listed = saved->flags & LISTED,
                                              .missed = saved->flags & MISSED,
                                              .shown_deleted = saved->flags & SHOWN_DELETED,
                                              .marked = saved->flags & MARKED,
                                              .gained = saved->flags & GAINED };
    /* The operator's watch may be past this resourceVersion, so only a new event can show the
     * resource. */
    if (resource->delivered.withheld)
        resource->delivered.withheld_version = resource->api.version;
}

void deliveries_restored(struct deliveries *deliveries)
{
    free_values(&deliveries->saved);
}

bool deliveries_missed_unknown(const struct deliveries *deliveries)
{
    MAP_FOREACH (const struct saved *, saved, &deliveries->saved)
        if (saved->flags & MISSED)
            return true;
    return false;
}

void deliveries_update(struct deliveries *deliveries, struct resource *resource,
                       const struct delivered *delivered)
{
    const struct delivered *old = &resource->delivered;
    if (flags_of(delivered) != (old->uid_hash == delivered->uid_hash ? flags_of(old) : 0))
        add_line(deliveries, delivered->uid_hash, flags_of(delivered));
    deliveries->any_withheld |= delivered->withheld || delivered->missed;
    resource->delivered = *delivered;
}

bool deliveries_has(const struct deliveries *deliveries, enum process_fact fact)
{
    return deliveries->facts & fact;
}

static void set_facts(struct deliveries *deliveries, unsigned facts)
{
    if (facts == deliveries->facts)
        return;
    deliveries->facts = facts;
    add_line(deliveries, 0, facts);
    deliveries_flush(deliveries);
}

void deliveries_add(struct deliveries *deliveries, enum process_fact fact)
{
    set_facts(deliveries, deliveries->facts | fact);
}

void deliveries_remove(struct deliveries *deliveries, unsigned facts)
{
    set_facts(deliveries, deliveries->facts & ~facts);
}

void deliveries_note_created(struct deliveries *deliveries, const char *uid)
{
    if (is_empty(uid) || deliveries->created.count == MAX_CREATED)
        return;
    char *copy = xstrdup(uid);
    free(map_put(&deliveries->created, copy, copy));
}

bool deliveries_was_created(const struct deliveries *deliveries, const char *uid)
{
    return map_get(&deliveries->created, uid) != NULL;
}

void deliveries_note_deleted(struct deliveries *deliveries, const char *uid)
{
    free(map_remove(&deliveries->created, uid));
}

bool deliveries_any_withheld(const struct deliveries *deliveries)
{
    return deliveries->any_withheld;
}

void deliveries_reset(struct deliveries *deliveries)
{
    MAP_FOREACH (struct resource *, resource, &deliveries->store->resources) {
        resource->delivered = (struct delivered){ 0 };
        resource->activity.needs_wake = resource->activity.delete_refused = false;
    }
    free_values(&deliveries->saved);
    free_values(&deliveries->created);
    deliveries->any_withheld = false;
    deliveries->rewrite_at = 0;
    deliveries_flush(deliveries);
}
