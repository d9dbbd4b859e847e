/* What the operator is shown of the resources and of its election Leases. */
#ifndef BATON_SIDECAR_VIEW_H
#define BATON_SIDECAR_VIEW_H

#include "sidecar/exchange.h"

/* ANDs the owner label to a list's, a watch's or a deletecollection's selector. */
void view_narrow(const struct ledger *ledger, struct route *route);
/* The Accept header to send, to be freed. As JSON, it keeps a wish for a Table or for metadata. */
char *view_accept(const struct vec *headers, bool as_json);

/* Each adds its part of a reply as the operator may see it. */
void view_add_object(struct buf *out, const struct exchange *exchange, struct span object);
/* False if it is another owner's and must be left out. */
bool view_add_item(struct buf *out, const struct exchange *exchange, struct span item);
/* False, having added nothing, if the object has left the view for an id that the selector does not
 * name. The route is then changed so that the server, asked again, sends that as DELETED. */
bool view_add_event(struct buf *out, struct exchange *exchange, struct span event);

#endif
