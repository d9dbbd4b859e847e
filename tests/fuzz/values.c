/* Fuzzes the parsers of durations, times, URLs, windows, encodings and claims, and checks that
 * formatted values parse back. */
#include "fuzz.h"

#include "base/duration.h"
#include "base/encode.h"
#include "handoff/keys.h"
#include "kube/config/url.h"
#include "runtime/window.h"

static void times(const char *text)
{
    int64_t ms, again;
    if (parse_duration(text, &ms)) {
        REQUIRE(ms >= 0 && parse_duration(format_duration(ms).text, &again) && again == ms);
        format_age(ms);
    }
    /* A time zone's offset can move a time outside the years that have four digits. */
    const int64_t year_10000 = 253402300800 * SECOND;
    if (parse_time(text, &ms) && ms >= 0 && ms < year_10000)
        REQUIRE(parse_time(format_micro_time(ms).text, &again) && again == ms);
}

static void address(const char *text)
{
    AUTO(url_free) struct url url = { 0 }, again = { 0 };
    if (!url_parse(text, &url))
        return;
    AUTO_FREE char *written = format("%s://%s%s", url.scheme, url.authority, url.prefix);
    REQUIRE(!strpbrk(written, "\r\n") && url.port >= 0 && url.port <= 65535);
    REQUIRE(url_parse(written, &again) && same(url.host, again.host) && url.port == again.port);
}

static void encodings(struct span input, const char *text)
{
    AUTO_BUF struct buf coded = { 0 }, plain = { 0 }, escaped = { 0 }, printable = { 0 };
    buf_add_base64(&coded, input);
    REQUIRE(buf_add_from_base64(&plain, buf_span(&coded)) && plain.size == input.size);
    REQUIRE(memcmp(buf_text(&plain), input.data, input.size) == 0);
    buf_add_from_base64(&plain, input);
    buf_add_escaped(&escaped, text);
    AUTO_FREE char *back = unescape(buf_span(&escaped), true);
    REQUIRE(same(back, text));
    buf_add_printable(&printable, text);
    json_auto_t *valid = json_string(buf_text(&printable));
    REQUIRE(valid && !strpbrk(buf_text(&printable), "\033\r\n"));
}

FUZZ(input)
{
    AUTO_FREE char *text = text_of(input);
    times(text);
    address(text);
    encodings(input, text);
    ownership_keys_claimed(&(struct ownership_keys){ .desired = "green", .claim = text });
    json_auto_t *window = strict_json(input);
    window_is_open(window, (struct local_time){ (int)(input.size % 7), 600 });
    free(window_describe(window));
}
