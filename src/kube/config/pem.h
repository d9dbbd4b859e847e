/* Checks certificates and keys, so that a bad one is reported before any request is sent. */
#ifndef BATON_KUBE_CONFIG_PEM_H
#define BATON_KUBE_CONFIG_PEM_H

#include "base/error.h"
#include "base/span.h"

int pem_check_authorities(struct span bundle, struct error *err);
int pem_check_pair(struct span certificate, struct span key, struct error *err);

#endif
