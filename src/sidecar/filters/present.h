/* Edits each object of a reply before the operator sees it. It applies the view, adds the pause
 * mark, hides Baton's keys and renames aliases. */
#ifndef BATON_SIDECAR_FILTERS_PRESENT_H
#define BATON_SIDECAR_FILTERS_PRESENT_H

#include "proxy/exchange.h"
#include "sidecar/context.h"

/* A presenter must live as long as its exchange. */
struct presenter {
    struct sidecar *sidecar;
    struct exchange *exchange;
    struct managed_kind *kind; /* NULL if the objects are only renamed by their aliases */
};

void presenter_attach(struct presenter *presenter);

#endif
