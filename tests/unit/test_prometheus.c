#include "quoted.h"
#include "unit.h"

#include "runtime/prometheus.h"

#define SAMPLE(value) "{'metric':{},'value':[1767441600.5,'" value "']}"
#define DATA(type, result) "'status':'success','data':{'resultType':'" type "','result':" result "}"
#define VECTOR(samples) DATA("vector", "[" samples "]")

/* By the bounds -1 and 0.5. `members` are those of the reply. */
static void assert_judged(long status, const char *members, enum check_state state, const char *why)
{
    json_auto_t *check = json_build("{s:i,s:f}", "failBelow", -1, "failAbove", 0.5);
    AUTO_FREE char *body = requote(format("{%s}\n", members));
    struct error said = { 0 };
    assert_int_equal(prometheus_evaluate(check, status, span_of(body), &said), state);
    assert_contains(said.message, why);
}

TEST(the_query_is_escaped_and_follows_the_servers_path)
{
    static const char *const servers[] = { "http://localhost/prom", "http://localhost/prom/" };
    for (size_t i = 0; i < COUNT(servers); i++) {
        json_auto_t *check = json_build("{s:s,s:s}", "url", servers[i], "query", "a+b&c#\n");
        AUTO_FREE char *url = prometheus_query_url(check);
        assert_string_equal(url, "http://localhost/prom/api/v1/query?query=a%2Bb%26c%23%0A");
    }
}

TEST(every_sample_must_be_within_the_bounds)
{
    assert_judged(200, VECTOR(SAMPLE("-1") "," SAMPLE("5e-01")), CHECK_PASSED, "");
    assert_judged(200, VECTOR(SAMPLE("0") "," SAMPLE("0.6") "," SAMPLE("0")), CHECK_FAILED,
                  "0.6, which is above 0.5");
    assert_judged(200, VECTOR(SAMPLE("-2")), CHECK_FAILED, "-2, which is below -1");
    assert_judged(200, VECTOR(SAMPLE("+Inf")), CHECK_FAILED, "above");
    assert_judged(200, DATA("scalar", "[1,'0']"), CHECK_PASSED, "");
    assert_judged(200, DATA("scalar", "[1,'1']"), CHECK_FAILED, "above");
}

TEST(what_is_no_number_never_passes_and_hides_no_failure)
{
    assert_judged(200, VECTOR(""), CHECK_UNKNOWN, "returned nothing");
    assert_judged(200, VECTOR(SAMPLE("NaN") "," SAMPLE("0")), CHECK_UNKNOWN, "NaN");
    assert_judged(200, VECTOR(SAMPLE("0") "," SAMPLE("NaN")), CHECK_UNKNOWN, "NaN");
    assert_judged(200, VECTOR(SAMPLE("NaN") "," SAMPLE("1")), CHECK_FAILED, "above");
    assert_judged(200, VECTOR(SAMPLE("1") "," SAMPLE("NaN")), CHECK_FAILED, "above");
    assert_judged(200, VECTOR(SAMPLE("0x")), CHECK_UNKNOWN, "not a number");
    assert_judged(200, VECTOR("{'histogram':[1,{'count':'0'}]}"), CHECK_UNKNOWN, "not a number");
    assert_judged(200, DATA("matrix", "[]"), CHECK_UNKNOWN, "not a range");
    assert_judged(200, DATA("string", "[1,'0']"), CHECK_UNKNOWN, "or a string");
}

TEST(a_refusal_is_named)
{
    assert_judged(400, "'status':'error','errorType':'bad_data','error':'parse error'",
                  CHECK_UNKNOWN, "refused the query: parse error");
    assert_judged(401, "", CHECK_UNKNOWN, "give it a token");
    assert_judged(200, "", CHECK_UNKNOWN, "check the url");
    assert_judged(502, VECTOR(SAMPLE("0")), CHECK_UNKNOWN, "answered 502");
}

TEST(a_partial_result_does_not_pass_but_advice_is_ignored)
{
    assert_judged(200, VECTOR(SAMPLE("0")) ",'warnings':['PromQL info: x','a store is down']",
                  CHECK_UNKNOWN, "incomplete: a store is down");
    assert_judged(200, VECTOR(SAMPLE("1")) ",'warnings':['a store is down']", CHECK_FAILED,
                  "above");
    assert_judged(200,
                  VECTOR(SAMPLE("0")) ",'warnings':['PromQL info: metric might not be a counter']",
                  CHECK_PASSED, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_query_is_escaped_and_follows_the_servers_path),
        cmocka_unit_test(every_sample_must_be_within_the_bounds),
        cmocka_unit_test(what_is_no_number_never_passes_and_hides_no_failure),
        cmocka_unit_test(a_refusal_is_named),
        cmocka_unit_test(a_partial_result_does_not_pass_but_advice_is_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
