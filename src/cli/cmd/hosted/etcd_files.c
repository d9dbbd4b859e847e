/* `baton hosted remove-files` and `replace-data`, which the controller's Jobs run. */
#include "cli/framework/command.h"
#include "hosted/hosted.h"

static struct file_options {
    const char *staged, *keep_as;
    bool others, dry_run;
} options;

#define AT(field) offsetof(struct file_options, field)

static const struct flag remove_flags[] = {
    { "others", 0, FLAG_BOOL, AT(others), NULL,
      "Keep these files, and remove Baton's other files in their folder" },
    { 0 },
};

static const struct flag replace_flags[] = {
    { "with", 0, FLAG_STRING, AT(staged), "FOLDER",
      "The restored data folder; without it, the old data is only moved" },
    { "keep-as", 0, FLAG_STRING, AT(keep_as), "FOLDER", "Where the old data goes" },
    { "dry-run", 0, FLAG_BOOL, AT(dry_run), NULL, "Only check the permissions" },
    { 0 },
};

static int run_remove(const struct arguments *arguments, struct error *err)
{
    if (!arguments->words.count)
        return misuse(err, "name at least one file");
    if (options.others)
        return etcd_files_remove_others(&arguments->words, err);
    VEC_FOREACH (const char *, path, &arguments->words)
        if (etcd_files_remove(path, err) < 0)
            return -1;
    return 0;
}

static int run_replace(const struct arguments *arguments, struct error *err)
{
    if (arguments->words.count != 1 || !options.keep_as || (options.dry_run && !options.staged))
        return misuse(err, "name one data folder, and give --keep-as; --dry-run needs --with");
    const char *data_dir = arguments->words.items[0];
    return options.dry_run ? etcd_files_check(data_dir, options.staged, err)
                           : etcd_files_replace(data_dir, options.staged, options.keep_as, err);
}

const struct command command_hosted_remove_files = {
    .name = "hosted remove-files",
    .summary = "Remove old snapshots of etcd; the controller runs this in a Job",
    .usage = "PATH...",
    .example = "baton hosted remove-files /baton/snapshots/baton-20261230-063200.db",
    .groups = (const struct flag_group[]){ { remove_flags, &options }, { 0 } },
    .run = run_remove,
};

const struct command command_hosted_replace_data = {
    .name = "hosted replace-data",
    .summary = "Put restored data in the place of etcd's; the controller runs this in a Job",
    .usage = "FOLDER",
    .example = "baton hosted replace-data --with baton-restore --keep-as baton-before-restore data",
    .groups = (const struct flag_group[]){ { replace_flags, &options }, { 0 } },
    .run = run_replace,
};
