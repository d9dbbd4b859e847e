#include "hosted/etcd_files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "hosted/kinds.h"

static int remove_entry(const char *path, const struct stat *info UNUSED, int type UNUSED,
                        struct FTW *walk UNUSED)
{
    return remove(path);
}

int etcd_files_remove(const char *path, struct error *err)
{
    const char *slash = strrchr(path, '/');
    if (!after_prefix(slash ? slash + 1 : path, OWN_FILE_PREFIX))
        return fail(err, "%s is not removed, since its name does not begin with " OWN_FILE_PREFIX,
                    path);
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT)
        return fail(err, "cannot remove %s: %s", path, strerror(errno));
    return 0;
}

int etcd_files_remove_others(const struct vec *kept, struct error *err)
{
    const char *first = kept->items[0], *slash = strrchr(first, '/');
    AUTO_FREE char *pattern =
        format("%.*s" OWN_FILE_PREFIX "*", slash ? (int)(slash + 1 - first) : 0, first);
    glob_t found = { 0 };
    int result = 0;
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc && result == 0; i++)
            if (!strings_have(kept, found.gl_pathv[i]))
                result = etcd_files_remove(found.gl_pathv[i], err);
    globfree(&found);
    return result;
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0 || errno != ENOENT;
}

/* etcd holds a lock on its database for as long as it runs. */
static bool is_in_use(const char *member)
{
    AUTO_FREE char *path = format("%s/snap/db", member);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool locked = flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    close(fd);
    return locked;
}

static int move_into(const char *member, const char *folder, struct error *err)
{
    AUTO_FREE char *target = format("%s/member", folder);
    if ((mkdir(folder, 0700) < 0 && errno != EEXIST) || rename(member, target) < 0)
        return fail(err, "cannot move %s to %s: %s", member, target, strerror(errno));
    return 0;
}

static int flush(const char *folder, struct error *err)
{
    int fd = open(folder, O_RDONLY | O_CLOEXEC);
    int result = fd < 0 || syncfs(fd) < 0
                     ? fail(err, "cannot write %s to the disk: %s", folder, strerror(errno))
                     : 0;
    if (fd >= 0)
        close(fd);
    return result;
}

int etcd_files_check(const char *data_dir, const char *staged, struct error *err)
{
    AUTO_FREE char *old = format("%s/member", data_dir), *new = format("%s/member", staged),
                   *volume = format("%s/..", staged);
    const char *const folders[] = { staged, new, volume, data_dir, old };
    for (size_t i = 0; i < COUNT(folders); i++)
        if (exists(folders[i]) && access(folders[i], R_OK | W_OK | X_OK) < 0)
            return fail(err, "user %d may not change %s; give etcd's pod runAsUser or fsGroup",
                        (int)getuid(), folders[i]);
    return 0;
}

static int move_aside(const char *data_dir, const char *keep_as, struct error *err)
{
    AUTO_FREE char *old = format("%s/member", data_dir);
    if (!exists(old))
        return 0;
    if (is_in_use(old))
        return fail(err, "an etcd still runs on %s; stop it first", data_dir);
    return etcd_files_remove(keep_as, err) < 0 || move_into(old, keep_as, err) < 0
               ? -1
               : flush(data_dir, err);
}

int etcd_files_replace(const char *data_dir, const char *staged, const char *keep_as,
                       struct error *err)
{
    if (!staged)
        return move_aside(data_dir, keep_as, err);
    AUTO_FREE char *old = format("%s/member", data_dir), *new = format("%s/member", staged);
    /* The empty folder `staged` stays behind, and shows that the work is done. */
    if (!exists(new))
        return exists(staged) && exists(old) ? flush(data_dir, err)
                                             : fail(err, "%s has no restored data", staged);
    if (move_aside(data_dir, keep_as, err) < 0)
        return -1;
    return move_into(new, data_dir, err) < 0 ? -1 : flush(data_dir, err);
}
