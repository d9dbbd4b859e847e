/* Kubernetes' rules for names. */
#ifndef BATON_KUBE_OBJECT_NAMES_H
#define BATON_KUBE_OBJECT_NAMES_H

#include <stdbool.h>

#define LABEL_VALUE_SIZE 64 /* These sizes include the NUL. */
#define NAME_SIZE 254
#define UID_SIZE 64

#define LABEL_VALUE_RULE \
    "use up to 63 letters, digits, '-', '_' and '.', starting and ending with a letter or digit"
#define DNS_LABEL_RULE \
    "use up to 63 lower-case letters, digits and '-', starting and ending with a letter or digit"

/* These functions return false for NULL and for "". */
bool is_label_value(const char *text);
bool is_label_key(const char *text);
bool is_dns_label(const char *text);
bool is_dns_subdomain(const char *text);

/* Converts a label value for use in an object's name. A value that is valid there is kept. Any
 * other is lower-cased and gets a hash, so that different values stay different. The caller frees
 * the result. */
char *name_part(const char *label_value);

#endif
