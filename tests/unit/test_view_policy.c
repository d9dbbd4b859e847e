#include "unit.h"

#include "sidecar/policy/view.h"

/* A script is steps of "EVENT VERSION OWNER", where EVENT is List, Added, Modified, Deleted or Get,
 * and OWNER is + for this version and - for another. An f or a p after that says that a follower
 * has yet to arrive, or a parent to leave. Each answer is the event's letter, with * for the pause
 * mark; or . for an item that is omitted, and ~ for one that is postponed. */
static const struct {
    const char *name;
    enum view view;
    bool can_restart;
    const char *script, *answers;
    bool missed, shown_deleted;
} cases[] = {
    { "its own resource passes", VIEW_HIDDEN, true, "L1+ M2+ D3+", "L M D", false, false },
    { "another's is left out", VIEW_HIDDEN, true, "L1- M2- D3-", ". . .", true, false },
    { "so is one that is created", VIEW_HIDDEN, true, "A1-", ".", true, false },
    { "but a GET finds it", VIEW_HIDDEN, true, "G1-", "G", false, false },
    { "a gain is ADDED", VIEW_HIDDEN, true, "L1- M2+ M3+", ". A M", true, false },
    { "a loss is DELETED", VIEW_HIDDEN, true, "L1+ M2- M3-", "L D .", true, true },
    { "a later list without it is as bad", VIEW_HIDDEN, true, "L1+ L2-", "L .", true, true },
    { "it does not return to that process", VIEW_HIDDEN, true, "L1+ M2- M3+ L3+", "L D . .", true,
      true },
    { "unless nothing can restart it", VIEW_HIDDEN, false, "L1+ M2- M3+", "L D A", true, true },
    { "its owner hears of its deletion", VIEW_HIDDEN, true, "L1+ M2- M3+ D4+", "L D . D", true,
      true },
    { "a second watch is told the same", VIEW_HIDDEN, false, "L1+ M2- M3- M4+ M2- M3- M4+",
      "L D . A D . A", true, true },
    { "also after a list has run ahead", VIEW_HIDDEN, true, "L1+ L3- M2- M3-", "L . M D", true,
      true },
    { "a list from before the gain keeps it", VIEW_HIDDEN, true, "L1- M2+ L1- M3+", ". A L M", true,
      false },
    { "with no record, a loss is still DELETED", VIEW_HIDDEN, true, "M5-", "D", true, true },
    { "a parent arrives last", VIEW_HIDDEN, true, "L1- M2+f M3+", ". . A", true, false },
    { "and a follower leaves last", VIEW_HIDDEN, true, "L1+ M2-p M2-", "L ~ D", true, true },
    { "paused, nothing is absent", VIEW_PAUSED, true, "L1- G1- M2+ M3- M4+ D5+", "L* G* M M* M D",
      false, false },
    { "a paused parent is unmarked last", VIEW_PAUSED, true, "L1- M2+f M3+", "L* M* M", false,
      false },
    { "visible, nothing changes", VIEW_VISIBLE, true, "L1- M2+f M3- D4-", "L M M D", false, false },
};

TEST(items)
{
    static const char letters[] = { [ITEM_BY_NAME] = 'G',  [ITEM_LISTED] = 'L',  [ITEM_ADDED] = 'A',
                                    [ITEM_MODIFIED] = 'M', [ITEM_DELETED] = 'D', 0 };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct delivered delivered = { 0 };
        AUTO_BUF struct buf answers = { 0 };
        for (struct span rest = span_of(cases[i].script), step; span_split(&rest, ' ', &step);) {
            struct item_view item = { cases[i].view,
                                      (enum item_event)(strchr(letters, step.data[0]) - letters),
                                      .version = step.data[1] - '0',
                                      .uid_hash = 7,
                                      .owned = step.data[2] == '+',
                                      .can_restart = cases[i].can_restart,
                                      .dependent_withheld = span_contains(step, "f"),
                                      .parent_shown = span_contains(step, "p"),
                                      .delivered = delivered };
            struct item_decision decision = decide_item(&item);
            delivered = decision.delivered;
            buf_separate(&answers, " ");
            if (decision.result == ITEM_KEPT)
                buf_printf(&answers, "%c%s", letters[decision.event], decision.marked ? "*" : "");
            else
                buf_add_text(&answers, decision.result == ITEM_OMITTED ? "." : "~");
        }
        if (!same(answers.data, cases[i].answers) || delivered.missed != cases[i].missed ||
            delivered.shown_deleted != cases[i].shown_deleted)
            fail_msg("%s: %s, missed %d, shown deleted %d", cases[i].name, answers.data,
                     delivered.missed, delivered.shown_deleted);
    }
}

TEST(a_new_resource_of_the_same_name_starts_afresh)
{
    struct item_view item = { VIEW_HIDDEN,
                              ITEM_ADDED,
                              .version = 9,
                              .uid_hash = 2,
                              .owned = true,
                              .can_restart = true,
                              .delivered = { 1, .withheld_version = 5, .withheld = true,
                                             .missed = true, .shown_deleted = true } };
    struct item_decision decision = decide_item(&item);
    assert_int_equal(decision.result, ITEM_KEPT);
    assert_false(decision.delivered.missed);

    item = (struct item_view){ VIEW_HIDDEN, ITEM_MODIFIED, .version = 5, .uid_hash = 1,
                               .delivered = decision.delivered };
    assert_int_equal(decide_item(&item).delivered.uid_hash, 2);
}

/* The record that outlives a crash has no versions, and a watch may begin with every object. */
TEST(a_loss_is_noticed_in_any_form_of_list_after_a_crash)
{
    for (enum item_event event = ITEM_LISTED; event <= ITEM_ADDED; event++) {
        struct item_view item = { VIEW_HIDDEN, event, .version = 9, .uid_hash = 1,
                                  .delivered = { 1, .listed = true } };
        struct item_decision decision = decide_item(&item);
        assert_true(decision.lost && decision.delivered.shown_deleted);
    }
}

TEST(a_loss_that_was_recorded_before_a_crash_is_sent_again)
{
    struct item_view item = { VIEW_HIDDEN, ITEM_MODIFIED, .version = 9, .uid_hash = 1,
                              .delivered = { 1, .withheld_version = 9, .withheld = true,
                                             .listed = true, .missed = true,
                                             .shown_deleted = true } };
    assert_int_equal(decide_item(&item).event, ITEM_DELETED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items),
        cmocka_unit_test(a_loss_that_was_recorded_before_a_crash_is_sent_again),
        cmocka_unit_test(a_new_resource_of_the_same_name_starts_afresh),
        cmocka_unit_test(a_loss_is_noticed_in_any_form_of_list_after_a_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
