/* Turns the value of -l into a LabelSelector, for an object's spec. */
#ifndef BATON_CLI_COMMON_SELECTOR_FLAG_H
#define BATON_CLI_COMMON_SELECTOR_FLAG_H

#include "base/error.h"
#include "base/json.h"

json_t *selector_parse(const char *text, struct error *err);

#endif
