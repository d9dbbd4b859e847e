/* Compares a manifest's CRDs with the installed ones, and with the stored resources. */
#ifndef BATON_PREVIEW_CRD_CRDS_H
#define BATON_PREVIEW_CRD_CRDS_H

#include "base/json.h"
#include "kube/client/client.h"

bool is_crd(const json_t *object);
/* Returns the installed CRDs that the manifest also has, by name. This runs the loop. */
json_t *crds_read_installed(struct kube *kube, const json_t *manifest, struct error *err);
/* Returns the findings that docs/preview.md describes. This runs the loop, and sends only reads and
 * dry runs. */
json_t *crds_compare(struct kube *kube, const json_t *manifest, const json_t *installed);

#endif
