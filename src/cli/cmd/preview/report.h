/* Prints a preview's result for a person. */
#ifndef BATON_CLI_CMD_PREVIEW_REPORT_H
#define BATON_CLI_CMD_PREVIEW_REPORT_H

#include "base/json.h"

/* With `diff`, the changed fields of the first resource of each group are shown. */
void report_print(const json_t *result, bool diff, bool colour);

#endif
