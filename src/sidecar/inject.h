/* What the files of `baton inject` share. */
#ifndef BATON_SIDECAR_INJECT_H
#define BATON_SIDECAR_INJECT_H

#include "kube/yaml.h"
#include "sidecar/sidecar.h"

/* On the Roles and bindings; the value is the workload's name. */
#define INJECTED_FOR_LABEL "baton.dev/injected-for"

/* A stream that is being edited. Zero-initialised is empty. */
struct manifest {
    struct yaml_stream stream;
    json_t *edited;  /* a copy of each document; null if it is removed */
    json_t *objects; /* those of `edited`, with Lists flattened */
    json_t *added;
};

/* Free the manifest even after a failure. */
int manifest_read(struct manifest *manifest, struct span text, const char *name, struct error *err);
void manifest_free(struct manifest *manifest);
/* Where the document of one of `objects` starts. */
size_t manifest_line(const struct manifest *manifest, const json_t *object);
void manifest_remove(struct manifest *manifest, const json_t *object);
/* Documents that have not changed keep their text. */
void manifest_write(const struct manifest *manifest, struct buf *out);
/* `group` is an API group. */
bool object_is(const json_t *object, const char *group, const char *kind);

/* The choices made, with every default filled in. All of it is borrowed. */
struct injection {
    const struct inject_options *options;
    struct manifest *manifest;
    json_t *workload, *pod, *container; /* `pod` is the template's spec */
    const char *namespace, *operator, * owner_id;
    struct vec *warnings;
};

/* The entry of a list whose "name" is this, or NULL. */
json_t *entry_named(const json_t *list, const char *name);
/* Checks the shape of what the next two read and write. */
int pod_check(const json_t *pod, struct error *err);
/* The container that an earlier run put behind the sidecar, or NULL. */
json_t *pod_injected_container(const json_t *pod);
int pod_inject(const struct injection *injection, struct error *err);
/* -1 unless the address ends with a port other than 0. */
int address_port(const char *address);

/* Replaces the rights that an earlier run gave to the workload named `former_name`. */
int rights_inject(const struct injection *injection, const char *former_name, struct error *err);

#endif
