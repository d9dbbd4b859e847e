/* Tests of running child processes. */
#include "unit.h"

#include <errno.h>
#include <sys/wait.h>

#include "base/loop.h"
#include "base/process.h"

struct outcome {
    char *text;
    bool done;
};

static void on_done(const struct process_result *result, void *arg)
{
    struct outcome *outcome = arg;
    outcome->text =
        format("%d|%s|%.20s", result->status, or_empty(result->failure), result->output.data);
    outcome->done = true;
}

TEST(a_process_reports_how_it_ended)
{
    static const struct {
        char *script;
        int64_t timeout_ms;
        const char *expected;
    } cases[] = {
        { "printf %s \"$WHO\"; cat", 0, "0||last" },
        { "printf a; exit 3", 0, "3|exited with status 3|a" },
        { "kill -TERM $$", 0, "143|was ended by signal 15|" },
        { "exec >&-; exit 4", 0, "4|exited with status 4|" },
        { "exec yes", 0, "137|printed more than the limit of 1 KiB|" },
        { "sleep 600; true", 50, "137|did not end within 50ms|" },
    };
    struct event_base *loop = loop_new();
    for (size_t i = 0; i < COUNT(cases); i++) {
        void *words[] = { "sh", "-c", cases[i].script }, *lines[] = { "WHO=first", "WHO=last" };
        struct vec arguments = { words, 3, 3 }, environment = { lines, 2, 2 };
        struct process_options options = { &arguments, &environment, .own_group = true,
                                           .output_limit = KIB, .timeout_ms = cases[i].timeout_ms };
        struct outcome outcome = { 0 };
        struct error err;
        assert_non_null(process_start(loop, &options, on_done, &outcome, &err));
        loop_run_until(loop, &outcome.done);
        assert_contains(outcome.text, cases[i].expected);
        free(outcome.text);
    }
    loop_free(loop);
}

TEST(a_cancelled_or_missing_program_leaves_no_child)
{
    struct event_base *loop = loop_new();
    void *words[] = { "sleep", "600" };
    struct process_options options = { .arguments = &(struct vec){ words, 2, 2 } };
    struct error err;
    struct process *process = process_start(loop, &options, on_done, NULL, &err);
    assert_non_null(process);
    process_cancel(process);

    words[0] = "no-such-program";
    assert_null(process_start(loop, &options, on_done, NULL, &err));
    assert_contains(err.message, "cannot run no-such-program: No such file");
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    loop_free(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_reports_how_it_ended),
        cmocka_unit_test(a_cancelled_or_missing_program_leaves_no_child),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
