/* The one-time setup of libcurl. */
#ifndef BATON_BASE_LIBCURL_H
#define BATON_BASE_LIBCURL_H

/* Initialises libcurl on the first call. Call this before any libcurl function.
 *
 * libcurl 7.88 crashes after some failed allocations. It is therefore given allocators that never
 * fail on a thread with an out-of-memory handler. If the program that loaded libbaton has already
 * initialised libcurl, libcurl keeps that program's allocators. */
void libcurl_init(void);

#endif
