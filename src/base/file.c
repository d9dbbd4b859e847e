#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int cannot(const char *verb, const char *name, struct error *err)
{
    int cause = errno;
    error_set(err, "cannot %s %s: %s", verb, name, strerror(cause));
    errno = cause;
    return -1;
}

static void close_keeping_errno(const int *fd)
{
    int cause = errno;
    if (*fd >= 0)
        close(*fd);
    errno = cause;
}

int file_read_fd(int fd, const char *name, size_t limit, struct buf *ret, struct error *err)
{
    AUTO_BUF struct buf content = { 0 };
    char piece[16 * KIB];
    for (ssize_t size; (size = read(fd, piece, sizeof piece)) != 0;) {
        if (size < 0 && errno != EINTR)
            return cannot("read", name, err);
        if (size > 0 && !buf_add_within(&content, piece, (size_t)size, limit)) {
            error_set(err, "%s is larger than the limit of %zu KiB", name, limit / KIB);
            errno = EFBIG;
            return -1;
        }
    }
    buf_replace(ret, &content);
    return 0;
}

int file_read(const char *path, size_t limit, struct buf *ret, struct error *err)
{
    AUTO(close_keeping_errno) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? cannot("read", path, err) : file_read_fd(fd, path, limit, ret, err);
}

static bool write_all(int fd, struct span content)
{
    while (content.size) {
        ssize_t size = write(fd, content.data, content.size);
        if (size < 0 && errno != EINTR)
            return false;
        if (size > 0)
            content.data += size, content.size -= (size_t)size;
    }
    return true;
}

int file_replace(const char *path, struct span content, mode_t mode, struct error *err)
{
    AUTO_FREE char *draft = format("%s.XXXXXX", path);
    AUTO(close_keeping_errno) int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return cannot("write", path, err);
    if (write_all(fd, content) && fchmod(fd, mode) == 0 && rename(draft, path) == 0)
        return 0;
    cannot("write", path, err);
    unlink(draft);
    return -1;
}
