/* Records which of the operator's requests show that it is still at work. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "preview/engine/state.h"

#define MAX_SEEN_REQUESTS 500000

void note_activity(struct engine *engine, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    char *text = vformat(template, arguments);
    va_end(arguments);
    free(engine->last_activity);
    engine->last_activity = text;
    engine->repeated_reads = 0;
    engine->active_at = clock_now();
}

static bool mentions(const struct exchange *exchange, const struct test_resource *test)
{
    return *test->name && (strstr(exchange->client->url, test->name) ||
                           span_contains(exchange->client->body, test->name));
}

bool request_begin(struct engine *engine, const struct exchange *exchange)
{
    const struct route *route = &exchange->route;
    AUTO_FREE char *path = route_path(route);
    uint64_t digest = hash_more(hash_text(exchange->method), span_of(path));
    digest = hash_more(digest, span_of(route_get(route, "labelSelector")));
    digest = hash_more(digest, span_of(route_get(route, "fieldSelector")));
    AUTO_FREE char *key = format("%" PRIx64, digest);
    if (json_object_get(engine->seen_requests, key)) {
        engine->repeated_reads += same(exchange->method, "GET") && route->plural && !route->watch &&
                                  !route_is(route, kind_lease.group, kind_lease.plural);
        return false;
    }
    if (json_object_size(engine->seen_requests) < MAX_SEEN_REQUESTS)
        json_object_set_new(engine->seen_requests, key, json_null());
    note_activity(engine, "sent %s %s", exchange->method, path);
    engine->new_in_flight++;
    return true;
}

void request_end(struct engine *engine, bool is_new)
{
    if (!is_new)
        return;
    engine->new_in_flight--;
    engine->active_at = clock_now();
}

bool answers_test_resource(struct engine *engine, const struct exchange *exchange)
{
    bool found = false;
    for (size_t i = 0; i < engine->profile.kind_count; i++) {
        struct test_resource *test = &engine->tests[i];
        if (!mentions(exchange, test))
            continue;
        if (!test->answered)
            note_activity(engine, "answered a test resource");
        found = test->answered = true;
    }
    return found;
}
