#include "hosted/plan/history.h"

#include "base/duration.h"
#include "base/text.h"
#include "oci/reference.h"

json_t *history_newest(const json_t *status)
{
    return json_array_get(json_at(status, "version.history"), 0);
}

const json_t *history_last_completed(const json_t *status)
{
    json_t *entry;
    size_t index;
    json_array_foreach (json_at(status, "version.history"), index, entry)
        if (!entry_is_partial(entry))
            return entry;
    return NULL;
}

const json_t *snapshot_find(const json_t *status, const char *name)
{
    json_t *snapshot;
    size_t index;
    json_array_foreach (json_at(status, "snapshots"), index, snapshot)
        if (same(json_string_at(snapshot, "name"), name))
            return snapshot;
    return NULL;
}

bool entry_is_partial(const json_t *entry)
{
    return entry && !same(json_string_at(entry, "state"), "Completed");
}

char *entry_pinned(const json_t *entry)
{
    const char *image = json_string_at(entry, "image"), *digest = json_string_at(entry, "digest");
    return image && digest ? reference_pin(image, digest) : NULL;
}

int history_allows(const json_t *status, const char *version, struct error *err)
{
    const char *newest = json_string_at(history_newest(status), "version");
    return newest ? version_may_follow(newest, version, err) : 0;
}

int version_may_follow(const char *earlier_version, const char *version, struct error *err)
{
    struct release_version from, to;
    if (!release_version_parse(earlier_version, &from) || !release_version_parse(version, &to))
        return fail(err, "%s cannot be compared with %s", version, earlier_version);
    if (to.major < from.major || (to.major == from.major && to.minor < from.minor))
        return fail(err, "%s is of a lower minor version than %s", version, earlier_version);
    if (to.major > from.major || to.minor - 1 > from.minor)
        return fail(err, "version %s skips a minor version after %s", version, earlier_version);
    return 0;
}

void history_begin(json_t *status, const char *image, const struct release *release, int64_t wall)
{
    json_t *history = json_ensure_array(json_ensure_object(status, "version"), "history");
    json_array_insert_new(history, 0,
                          json_build("{s:s,s:s,s:s,s:s,s:s}", "state", "Partial", "image", image,
                                     "digest", release->digest, "version", release->version,
                                     "startedTime", format_time(wall).text));
    /* Drop the oldest entries, but never the last completed entry, which says which release is
     * installed. */
    for (size_t i = json_array_size(history); json_array_size(history) > HISTORY_LENGTH;)
        if (json_array_get(history, --i) != history_last_completed(status))
            json_array_remove(history, i);
}

void history_complete(json_t *status, int64_t wall)
{
    json_t *entry = history_newest(status);
    json_object_set_new(entry, "state", json_string("Completed"));
    json_object_set_new(entry, "completionTime", json_string(format_time(wall).text));
}
