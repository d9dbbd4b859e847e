/* The Status object in which an API server explains a failure. */
#ifndef BATON_KUBE_OBJECT_STATUS_H
#define BATON_KUBE_OBJECT_STATUS_H

/* Begins the message of each error with which Baton answers an operator's request. */
#define REFUSAL_PREFIX "baton: "

/* Returns the JSON text of a Status, with the reason that clients expect for the code. The caller
 * frees the text. */
char *status_text(int code, const char *message);
/* The same with a given reason, such as AlreadyExists. */
char *status_text_with_reason(int code, const char *reason, const char *message);

#endif
