/* Whole files. */
#ifndef BATON_BASE_FILE_H
#define BATON_BASE_FILE_H

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

/* Both replace *ret, and leave errno set on failure. `name` is for messages. */
int file_read(const char *path, size_t ceiling, struct buf *ret, struct error *err);
int file_read_fd(int fd, const char *name, size_t ceiling, struct buf *ret, struct error *err);
/* Readers see the old content or the new, never a part. */
int file_replace(const char *path, struct span content, mode_t mode, struct error *err);

#endif
