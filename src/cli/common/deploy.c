#include "cli/common/deploy.h"

#include "base/text.h"

const struct embedded_file *deploy_find(const char *path)
{
    const struct embedded_file *file = deploy_files;
    while (file->path && !same(file->path, path))
        file++;
    return file;
}
