#include "cli/deploy.h"

#include "base/text.h"

const struct deploy_file *deploy_find(const char *path)
{
    const struct deploy_file *file = deploy_files;
    while (file->path && !same(file->path, path))
        file++;
    return file;
}
