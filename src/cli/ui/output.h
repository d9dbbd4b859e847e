/* Printing for the commands. Results go to standard output; errors, warnings and notes go to
 * standard error. Text from the cluster is made printable first: its control characters are
 * escaped, so that it cannot drive the user's terminal. */
#ifndef BATON_CLI_UI_OUTPUT_H
#define BATON_CLI_UI_OUTPUT_H

#include "base/error.h"
#include "base/json.h"

/* Prints one line, with control characters escaped. */
void print_line(const char *template, ...) PRINTF(1, 2);
/* Prints the text unchanged, so the caller must have escaped any control characters. */
void print_buf(const struct buf *text);
/* Prints a document for -o, where `style` is "json" or "yaml". Build the document's strings with
 * json_printable(). */
void print_document(const json_t *document, const char *style);
/* Like print_document(), but escapes the strings itself. Use it for objects from the cluster. */
void print_object(const json_t *object, const char *style);
/* Prints an array of objects as a List for "json", and otherwise as YAML documents. */
void print_objects(const json_t *objects, const char *output);
/* Prints "LABEL: MESSAGE" on standard error, with control characters escaped. The label is usually
 * "error", "warning" or "note". */
void tell(const char *label, const char *template, ...) PRINTF(2, 3);
/* Fails if a write to standard output has failed. A reader that closed the pipe early, as `head`
 * does, is not a failure. */
int output_finish(struct error *err);

/* Returns the string at `path`, or "<none>", which is how kubectl shows a missing value. */
const char *text_or_none(const json_t *object, const char *path);

/* Returns a printable JSON string, or JSON null if `text` is NULL or empty. */
json_t *json_optional(const char *text);
/* Returns json_optional() of the string member `name` of the JSON text `object`. */
json_t *json_member_text(struct span object, const char *name);
/* Returns a deep copy of a value from the cluster, with every string and key made printable. */
json_t *json_printable_copy(const json_t *value);

#endif
