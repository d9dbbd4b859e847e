/* A daemon's log, which goes to standard error. Never log a credential. */
#ifndef BATON_BASE_LOG_H
#define BATON_BASE_LOG_H

#include "base/error.h"

enum log_level { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR };

/* Turns logging on. Nothing is logged before this call, so libbaton and short commands stay quiet.
 * `level` is debug, info (the default), warning or error. `style` is text (the default) or json.
 * NULL selects the default. */
int log_start(const char *level, const char *style, struct error *err);
void log_at(enum log_level level, const char *template, ...) PRINTF(2, 3);

#define log_debug(...) log_at(LOG_DEBUG, __VA_ARGS__)
#define log_info(...) log_at(LOG_INFO, __VA_ARGS__)
#define log_warning(...) log_at(LOG_WARNING, __VA_ARGS__)

#endif
