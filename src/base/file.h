/* Reads and writes whole files. */
#ifndef BATON_BASE_FILE_H
#define BATON_BASE_FILE_H

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

/* These two functions replace the content of *ret, and leave errno set on failure. A file larger
 * than `limit` is an error. `name` is used only in messages. */
int file_read(const char *path, size_t limit, struct buf *ret, struct error *err);
int file_read_fd(int fd, const char *name, size_t limit, struct buf *ret, struct error *err);
/* Replaces the file atomically: a reader sees the old content or the new, never a part. */
int file_replace(const char *path, struct span content, mode_t mode, struct error *err);

#endif
