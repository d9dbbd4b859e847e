/* Checks on certificates and keys, so that a bad one is named before anything is sent. */
#ifndef BATON_KUBE_PEM_H
#define BATON_KUBE_PEM_H

#include "base/error.h"
#include "base/span.h"

int pem_check_authorities(struct span bundle, struct error *err);
int pem_check_pair(struct span certificate, struct span key, struct error *err);

#endif
