/* Kubernetes' rules for names. */
#ifndef BATON_KUBE_NAMES_H
#define BATON_KUBE_NAMES_H

#include <stdbool.h>

#define LABEL_VALUE_SIZE 64 /* with the NUL */
#define NAME_SIZE 254
#define UID_SIZE 64

#define LABEL_VALUE_RULE \
    "use up to 63 letters, digits, '-', '_' and '.', starting and ending with a letter or digit"
#define DNS_LABEL_RULE \
    "use up to 63 lower-case letters, digits and '-', starting and ending with a letter or digit"

/* None of these accepts NULL or "". */
bool is_label_value(const char *text);
bool is_label_key(const char *text);
bool is_dns_label(const char *text);
bool is_dns_subdomain(const char *text);

/* A label value as it can stand in an object's name: itself if it may, else spelled in lower case
 * with a hash, so that different values stay different. To be freed. */
char *name_part(const char *label_value);

#endif
