/* What Baton's image does on the volumes of a plane's etcd, where etcd's own image has no tools. */
#ifndef BATON_HOSTED_ETCD_FILES_H
#define BATON_HOSTED_ETCD_FILES_H

#include "base/error.h"
#include "base/vec.h"

/* Removes a file or a whole folder, unless it is absent. Its name must begin with
 * OWN_FILE_PREFIX. */
int etcd_files_remove(const char *path, struct error *err);
/* Removes all such files from the folder of the paths `kept`, except for those. */
int etcd_files_remove_others(const struct vec *kept, struct error *err);
/* Fails if this user lacks a permission for etcd_files_replace(). */
int etcd_files_check(const char *data_dir, const char *staged, struct error *err);
/* Moves the member from the data folder `staged` into `data_dir`, and the one that was there into
 * `keep_as`. Without `staged`, it only does the latter. It may be repeated, also after a crash.
 * Fails if an etcd has the old data open. */
int etcd_files_replace(const char *data_dir, const char *staged, const char *keep_as,
                       struct error *err);

#endif
