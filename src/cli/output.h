/* Results go to standard output, and remarks to standard error. */
#ifndef BATON_CLI_OUTPUT_H
#define BATON_CLI_OUTPUT_H

#include "base/error.h"
#include "base/json.h"

/* One line, made printable. */
void print_line(const char *template, ...) PRINTF(1, 2);
/* As it is: the caller has made it printable. */
void print_buf(const struct buf *text);
/* `style` is "json" or "yaml". Build its strings with json_printable(). */
void print_document(const json_t *document, const char *style);
/* The same for a value from the cluster, which it makes printable. */
void print_object(const json_t *object, const char *style);
/* "LABEL: MESSAGE" on standard error, made printable. The label is error, warning or note. */
void tell(const char *label, const char *template, ...) PRINTF(2, 3);
/* Fails if output was lost, unless because the reader left early, as `head` does. */
int output_finish(struct error *err);

/* For documents: a printable string, or null for NULL and "". */
json_t *json_optional(const char *text);
/* The same for a member of some JSON text. */
json_t *json_member_text(struct span object, const char *name);
/* A copy of a value from the cluster, with every string made printable. */
json_t *json_printable_copy(const json_t *value);

#endif
