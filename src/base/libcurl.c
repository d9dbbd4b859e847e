#include "base/libcurl.h"

#include <pthread.h>

#include <curl/curl.h>

#include "base/mem.h"

static void *guarded_realloc(void *memory, size_t size)
{
    return handles_out_of_memory() ? xrealloc(memory, size) : realloc(memory, size);
}

static void *guarded_malloc(size_t size)
{
    return guarded_realloc(NULL, size);
}

static void *guarded_calloc(size_t count, size_t size)
{
    return handles_out_of_memory() ? xcalloc(count, size) : calloc(count, size);
}

static char *guarded_strdup(const char *text)
{
    return handles_out_of_memory() ? xstrdup(text) : strdup(text);
}

static void init_once(void)
{
    curl_global_init_mem(CURL_GLOBAL_DEFAULT, guarded_malloc, free, guarded_realloc, guarded_strdup,
                         guarded_calloc);
}

void libcurl_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_once);
}
