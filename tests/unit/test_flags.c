#include "unit.h"

#include "base/duration.h"
#include "cli/framework/command.h"
#include "cli/framework/suggest.h"

static struct values {
    const char *namespace, *output;
    bool all, wait;
    int64_t count, timeout;
    struct vec probes, kinds;
} values;

#define AT(field) offsetof(struct values, field)

static const struct flag flags[] = {
    { "namespace", 'n', FLAG_STRING, AT(namespace), "NAME", "Where" },
    { "output", 'o', FLAG_CHOICE, AT(output), "json|yaml", "How" },
    { "all", 'A', FLAG_BOOL, AT(all), NULL, "All" },
    { "wait", 0, FLAG_BOOL, AT(wait), NULL, "Wait" },
    { "count", 0, FLAG_INTEGER, AT(count), "N", "How many" },
    { "timeout", 0, FLAG_DURATION, AT(timeout), "DURATION", "How long" },
    { "probe", 0, FLAG_LIST, AT(probes), "PROBE", "Probes" },
    { "kind", 0, FLAG_COMMA_LIST, AT(kinds), "KIND", "Kinds" },
    { 0 },
};
static const struct flag_group groups[] = { { flags, &values }, { 0 } };
static struct arguments arguments;
static struct error err;

#define ARGV(...) ((char *[]){ __VA_ARGS__, NULL })

static int reset(void **state UNUSED)
{
    flags_free(groups);
    arguments_free(&arguments);
    values = (struct values){ .wait = true, .timeout = 5 * MINUTE };
    return 0;
}

static int parse(char *const *argv)
{
    reset(NULL);
    return flags_parse(groups, argv, &arguments, &err);
}

static void assert_list(const struct vec *list, const char *expected)
{
    AUTO_FREE char *text = strings_join(list, " ");
    assert_string_equal(text, expected);
}

TEST(every_spelling_of_a_value)
{
    char *const *spellings[] = {
        ARGV("--namespace", "ns"),
        ARGV("--namespace=ns"),
        ARGV("-n", "ns"),
        ARGV("-nns"),
        ARGV("-n=ns"),
        ARGV("-Anns"),
        ARGV("-An", "ns"),
        ARGV("-nx", "-nns"),
    };
    for (size_t i = 0; i < COUNT(spellings); i++) {
        assert_int_equal(parse(spellings[i]), 0);
        assert_string_equal(values.namespace, "ns");
        assert_int_equal(arguments.words.count, 0);
    }
}

TEST(flags_mix_with_arguments_until_the_dashes)
{
    assert_int_equal(parse(ARGV("-ojson", "a", "--all", "b", "-", "--", "-n", "--")), 0);
    assert_list(&arguments.words, "a b -");
    assert_list(&arguments.rest, "-n --");
    assert_string_equal(values.output, "json");
    assert_true(values.all);
    assert_null(values.namespace);
}

TEST(each_type_is_stored)
{
    assert_int_equal(parse(ARGV("--wait=false", "--count", "-3", "--timeout=1m30s", "--probe=a,b",
                                "--probe=c", "--kind=a,b", "--kind=b,c")),
                     0);
    assert_false(values.wait);
    assert_int_equal(values.count, -3);
    assert_int_equal(values.timeout, 90 * SECOND);
    assert_list(&values.probes, "a,b c");
    assert_list(&values.kinds, "a b c");
}

TEST(bad_flags_are_named)
{
    static const struct {
        char *word;
        const char *message;
    } cases[] = {
        { "--namspace=x", "unknown flag --namspace; did you mean --namespace?" },
        { "--zebra", "unknown flag --zebra; --help" },
        { "-Ax", "unknown flag -x in -Ax" },
        { "-n", "--namespace needs a value" },
        { "-owide", "use json|yaml" },
        { "--all=maybe", "is not true or false" },
        { "--count=1.5", "is not a whole number" },
        { "--timeout=5", "is not a duration" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_int_equal(parse(ARGV(cases[i].word)), -1);
        assert_contains(err.message, cases[i].message);
    }
}

TEST(help_is_found_past_mistakes_but_not_in_values)
{
    assert_true(flags_skim(groups, ARGV("--zebra", "-nx", "-h"), &arguments));
    assert_false(flags_skim(groups, ARGV("-n", "--help", "--", "--help"), &arguments));
    assert_null(values.namespace);
}

TEST(help_shows_defaults)
{
    AUTO_BUF struct buf help = { 0 };
    flags_describe(groups, &help);
    assert_contains(help.data, "  -n, --namespace NAME          Where\n");
    assert_contains(help.data, "How long (default 5m");
    assert_contains(help.data, "Kinds (repeatable)\n");
}

static const char *closest(const char *typed)
{
    struct suggestion suggestion = { .typed = typed };
    suggest(&suggestion, "status");
    suggest(&suggestion, "handoff");
    suggest(&suggestion, "why");
    return or_empty(suggestion.best);
}

TEST(only_close_words_are_suggested)
{
    assert_string_equal(closest("stauts"), "status");
    assert_string_equal(closest("hand"), "handoff");
    assert_string_equal(closest("wyh"), "why");
    assert_string_equal(closest("get"), "");
}

static int run_gate(const struct arguments *given, struct error *failure UNUSED)
{
    assert_list(&given->words, "key");
    assert_list(&given->rest, "ls --help");
    assert_string_equal(values.namespace, "gate");
    return 7;
}

TEST(a_sub_command_is_found_behind_flags)
{
    static const struct command run = { .name = "gate run",
                                        .summary = "Run",
                                        .usage = "KEY -- COMMAND",
                                        .groups = groups,
                                        .takes_rest = true,
                                        .run = run_gate };
    const struct command *commands[] = { &command_version, &run, NULL };
    assert_int_equal(dispatch("baton", commands,
                              ARGV("-n", "gate", "gate", "-A", "run", "key", "--", "ls", "--help")),
                     7);
    assert_int_equal(dispatch("baton", commands, ARGV("gate", "rnu")), 2);
    assert_int_equal(dispatch("baton", commands, ARGV("gate", "--help")), 0);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, reset, reset)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_spelling_of_a_value),
        CASE(flags_mix_with_arguments_until_the_dashes),
        CASE(each_type_is_stored),
        CASE(bad_flags_are_named),
        CASE(help_is_found_past_mistakes_but_not_in_values),
        CASE(help_shows_defaults),
        CASE(only_close_words_are_suggested),
        CASE(a_sub_command_is_found_behind_flags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
