/* The Status object in which an API server explains a failure. */
#ifndef BATON_KUBE_STATUS_H
#define BATON_KUBE_STATUS_H

/* Its JSON text, with the reason that clients expect for the code. To be freed. */
char *status_text(int code, const char *message);

#endif
