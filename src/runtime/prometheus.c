#include "runtime/prometheus.h"

#include <math.h>

#include "base/scan.h"
#include "base/text.h"
#include "kube/object/kind.h"

char *prometheus_query_url(const json_t *check)
{
    const char *base = json_text_at(check, "url");
    struct buf url = { 0 };
    buf_printf(&url, "%s%sapi/v1/query", base, has_suffix(base, "/") ? "" : "/");
    buf_add_query(&url, "query", json_text_at(check, "query"));
    return url.data;
}

static PRINTF(2, 3) enum check_state unknown(struct error *why, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    text_vformat(why->message, sizeof why->message, template, arguments);
    va_end(arguments);
    return CHECK_UNKNOWN;
}

/* A sample is [TIME, "VALUE"]. */
static enum check_state evaluate_sample(const json_t *check, struct span sample, struct error *why)
{
    const json_t *above = json_at(check, "failAbove"), *below = json_at(check, "failBelow");
    char text[400] = "", *end = NULL;
    for (struct scan it = scan_array(sample); scan_next(&it);)
        scan_copy(it.value, text, sizeof text);
    double value = strtod(text, &end);
    if (end == text || *end)
        return unknown(why, "the query returned a sample that is not a number");
    if (isnan(value))
        return unknown(why, "the query returned NaN, as a division of 0 by 0 does");
    if (above && value > json_number_value(above))
        error_set(why, "the query returned %g, which is above %g", value, json_number_value(above));
    else if (below && value < json_number_value(below))
        error_set(why, "the query returned %g, which is below %g", value, json_number_value(below));
    else
        return CHECK_PASSED;
    return CHECK_FAILED;
}

static enum check_state evaluate_vector(const json_t *check, struct span vector, struct error *why)
{
    enum check_state state = CHECK_PENDING;
    for (struct scan it = scan_array(vector); state != CHECK_FAILED && scan_next(&it);) {
        enum check_state sample = evaluate_sample(check, scan_get(it.value, "value"), why);
        if (state == CHECK_PENDING || sample != CHECK_PASSED)
            state = sample;
    }
    return state != CHECK_PENDING
               ? state
               : unknown(why, "the query returned nothing; if that means 0, add `or vector(0)`");
}

/* Returns the first warning of the reply (the caller frees it), or NULL. Thanos and Mimir answer
 * 200 with a warning when a store is down, and leave out its samples. Some releases of Prometheus 2
 * put harmless advice on the query in the same list. */
static char *find_warning(struct span body)
{
    for (struct scan it = scan_array(scan_get(body, "warnings")); scan_next(&it);) {
        AUTO_FREE char *warning = scan_dup(it.value);
        if (warning && !after_prefix(warning, "PromQL info:"))
            return take(&warning);
    }
    return NULL;
}

enum check_state prometheus_evaluate(const json_t *check, long status, struct span body,
                                     struct error *why)
{
    body = scan_value(body);
    AUTO_FREE char *error = scan_dup(scan_get(body, "error"));
    if (error && scan_get(body, "errorType").data)
        return unknown(why, "Prometheus refused the query: %.300s", error);
    if (status == 401 || status == 403)
        return unknown(why, "Prometheus answered %ld; give it a token that it accepts", status);
    if (status != 200 || !scan_equals(scan_get(body, "status"), "success"))
        return unknown(why, "the server answered %ld, and not as Prometheus does; check the url",
                       status);
    AUTO_FREE char *warning = find_warning(body);
    struct span type = scan_path(body, "data.resultType"), result = scan_path(body, "data.result");
    enum check_state state = scan_equals(type, "scalar") ? evaluate_sample(check, result, why)
                             : scan_equals(type, "vector")
                                 ? evaluate_vector(check, result, why)
                                 : unknown(why, "the query must return a number or an instant "
                                                "vector, and not a range or a string");
    return state == CHECK_PASSED && warning
               ? unknown(why, "the result may be incomplete: %.300s", warning)
               : state;
}
