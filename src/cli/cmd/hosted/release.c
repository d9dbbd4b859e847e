/* `baton release push` and `show`, which work with an OCI registry and need no cluster. */
#include <errno.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/text.h"
#include "cli/common/flag_groups.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"
#include "cli/ui/table.h"
#include "hosted/hosted.h"

#define MAX_DOCKER_CONFIG MIB

static const struct flag config_flags[] = {
    { "registry-config", 0, FLAG_STRING, 0, "FILE",
      "The file with the registry credentials (default: config.json in DOCKER_CONFIG or "
      "~/.docker)" },
    { 0 },
};

static const struct flag version_flags[] = {
    { "version", 0, FLAG_STRING, 0, "VERSION", "The release's version, such as 1.34.3" },
    { 0 },
};

static const char *config_file, *version, *output;

static int read_docker_config(struct buf *ret, struct error *err)
{
    if (config_file)
        return file_read(config_file, MAX_DOCKER_CONFIG, ret, err);
    const char *folder = getenv("DOCKER_CONFIG"), *home = getenv("HOME");
    if (is_empty(folder) && is_empty(home))
        return 0;
    AUTO_FREE char *path = is_empty(folder) ? format("%s/.docker/config.json", home)
                                            : format("%s/config.json", folder);
    return file_read(path, MAX_DOCKER_CONFIG, ret, err) < 0 && errno != ENOENT ? -1 : 0;
}

static int read_reference(const char *text, struct reference *ret, struct error *err)
{
    if (reference_parse(text, ret, err) < 0)
        return misuse(err, "the reference is not valid: %s", err->message);
    return 0;
}

static int report(const struct refusal *refusal, struct error *err)
{
    return fail(err, "%s (%s)", refusal->error.message, refusal->reason);
}

static int run_push(const struct arguments *arguments, struct error *err)
{
    if (arguments->words.count != 2)
        return misuse(err, "name a folder and a reference, as in: ./release "
                           "registry.example.com/team/release:1.34.3");
    const char *folder = arguments->words.items[0], *image = arguments->words.items[1];
    struct reference reference;
    struct release_version parsed;
    if (read_reference(image, &reference, err) < 0)
        return MISUSE;
    if (*reference.digest)
        return misuse(err, "the digest is computed by the push; give the reference only a tag");
    if (!release_version_parse(version, &parsed))
        return misuse(err, "--version is %s; " RELEASE_VERSION_RULE,
                      version ? "not a version" : "missing");
    AUTO_BUF struct buf config = { 0 };
    if (read_docker_config(&config, err) < 0)
        return -1;

    struct refusal refusal;
    struct release *release = push_folder(folder, version, &reference, buf_text(&config), &refusal);
    if (!release)
        return report(&refusal, err);
    AUTO_FREE char *pinned = reference_pin(image, release->digest);
    print_line("%s", pinned);
    release_free(release);
    return 0;
}

struct pull_outcome {
    bool done;
    struct release *release;
    struct refusal refusal;
};

static void on_pulled(struct release *release, const struct refusal *refusal, void *arg)
{
    struct pull_outcome *outcome = arg;
    outcome->done = true;
    outcome->release = release;
    if (!release)
        outcome->refusal = *refusal;
}

static void print_as_document(const char *image, const struct release *release)
{
    json_t *objects = must(json_array());
    VEC_FOREACH (const struct component *, component, &release->components)
        json_array_append_new(objects, json_build("{s:i, s:s, s:s, s:s}", "level", component->level,
                                                  "file", component->file, "kind",
                                                  component_kinds[component->kind]->kind, "name",
                                                  component->name));
    AUTO_FREE char *pinned = reference_pin(image, release->digest);
    json_auto_t *document =
        json_build("{s:s, s:s, s:s, s:o}", "image", pinned, "version", release->version, "digest",
                   release->digest, "objects", objects);
    print_document(document, output);
}

static void print_as_table(const struct release *release)
{
    print_line("Version: %s", release->version);
    print_line("Digest:  %s", release->digest);
    print_line("%s", "");
    AUTO_TABLE struct table table = { 0 };
    table_row(&table, "LEVEL", "FILE", "KIND", "NAME", NULL);
    VEC_FOREACH (const struct component *, component, &release->components) {
        AUTO_FREE char *level = format("%02d", component->level);
        table_row(&table, level, component->file, component_kinds[component->kind]->kind,
                  component->name, NULL);
    }
    table_print(&table);
}

static int run_show(const struct arguments *arguments, struct error *err)
{
    if (arguments->words.count != 1)
        return misuse(err, "name one release, as in: registry.example.com/team/release:1.34.3");
    const char *image = arguments->words.items[0];
    struct reference reference;
    if (read_reference(image, &reference, err) < 0)
        return MISUSE;
    AUTO_BUF struct buf config = { 0 };
    if (read_docker_config(&config, err) < 0)
        return -1;

    struct event_base *loop = loop_new();
    struct pull_outcome outcome = { 0 };
    pull_start(loop, image, buf_text(&config), on_pulled, &outcome);
    loop_run_until(loop, &outcome.done);
    loop_free(loop);
    if (!outcome.release)
        return report(&outcome.refusal, err);
    if (output)
        print_as_document(image, outcome.release);
    else
        print_as_table(outcome.release);
    release_free(outcome.release);
    return 0;
}

const struct command command_release_push = {
    .name = "release push",
    .summary = "Check a folder of manifests and push it as a control plane's release",
    .usage = "DIR REFERENCE --version VERSION",
    .details = "Each file is called NN_name.yaml, where NN is the level at which it is applied. "
               "The command\n"
               "prints the reference with its digest, and needs no cluster.",
    .example = "baton release push ./release registry.example.com/team/release:1.34.3 "
               "--version 1.34.3",
    .groups = (const struct flag_group[]){ { version_flags, (void *)&version },
                                           { config_flags, (void *)&config_file },
                                           { 0 } },
    .run = run_push,
};

const struct command command_release_show = {
    .name = "release show",
    .summary = "Pull a release, check it and list its objects",
    .usage = "REFERENCE",
    .example = "baton release show registry.example.com/team/release:1.34.3",
    .groups = (const struct flag_group[]){ { output_flags, (void *)&output },
                                           { config_flags, (void *)&config_file },
                                           { 0 } },
    .run = run_show,
};
