/* `baton handoff`, which sets the desired owner of resources and shows the move's progress. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/common/session.h"
#include "cli/framework/command.h"
#include "cli/framework/suggest.h"
#include "cli/ui/output.h"
#include "cli/ui/progress.h"

#define REASONS_SHOWN 3
#define BLOCKERS_SHOWN 5

static struct handoff_options {
    struct kube_options kube;
    struct scope scope;
    struct operator_choice choice;
    const char *to;
    bool all, clear, wait;
    int64_t timeout;
} options = { .timeout = 5 * MINUTE };

#define AT(field) offsetof(struct handoff_options, field)

static const struct flag flags[] = {
    { "to", 0, FLAG_STRING, AT(to), "ID", "The owner id of the version to move the resources to" },
    { "clear", 0, FLAG_BOOL, AT(clear), NULL,
      "Remove Baton's labels and annotations from the resources of a stopped operator" },
    { "all", 0, FLAG_BOOL, AT(all), NULL,
      "Select every resource of the kind, and also change the default owner" },
    { "wait", 'w', FLAG_BOOL, AT(wait), NULL, "Wait until the new owner has all the resources" },
    { "timeout", 0, FLAG_DURATION, AT(timeout), "DURATION",
      "Give up after this long; 0 means never" },
    { 0 },
};

static int check_usage(const struct target *target, struct error *err)
{
    if ((target->names.count > 0) + !is_empty(options.scope.selector) + options.all != 1)
        return misuse(err, "choose the resources in one way: by NAME, with -l SELECTOR or --all");
    if (target->names.count && options.scope.all_namespaces)
        return misuse(err, "a NAME belongs to one namespace; use -n instead of -A");
    if ((options.to != NULL) == options.clear)
        return misuse(err, "give either --to ID, to move the resources, or --clear");
    if (options.to && owner_id_check(options.to, "--to", err) < 0)
        return MISUSE;
    return operator_flags_check(&options.choice, err);
}

static void warn_if_new_owner_is_down(const struct operator_view *view, const char *kind)
{
    AUTO_BUF struct buf ids = { 0 };
    struct suggestion suggestion = { .typed = options.to };
    int64_t now = clock_now();
    enum liveness liveness =
        owner_liveness(owner_leases_find(&view->owner_leases, options.to), now);
    if (liveness == OWNER_RUNNING || liveness == OWNER_RESTARTING || view->hidden)
        return;
    if (!view->name) {
        tell("warning",
             "%s has no Lease, and no sidecar reports %s: nothing moves until an "
             "operator with that id claims them",
             options.to, kind);
        return;
    }
    VEC_FOREACH (const struct owner *, owner, &view->owner_leases.owners) {
        buf_separate(&ids, ", ");
        buf_printf(&ids, "%s (%s)", owner->id, liveness_name(owner_liveness(owner, now)));
        suggest(&suggestion, owner->id);
    }
    if (liveness == OWNER_NO_LEASE && suggestion.best)
        buf_printf(&ids, "; did you mean %s?", suggestion.best);
    tell("warning", "%s %s, so nothing moves until it runs. The ids of %s are %s", options.to,
         liveness == OWNER_NO_LEASE ? "has no Lease" : "is not running", view->name,
         buf_text(&ids));
}

struct display {
    struct progress progress;
    char *label;
};

static void display_free(struct display *display)
{
    progress_free(&display->progress);
    free(display->label);
}

static void on_remark(const char *label, const char *message, void *arg)
{
    struct display *display = arg;
    progress_erase(&display->progress);
    tell(label, "%s", message);
}

static void add_detail(struct buf *details, const char *what, const char *more, const char *why)
{
    buf_add_text(details, "  ");
    buf_add_printable(details, what);
    buf_printf(details, "%s: ", or_empty(more));
    buf_add_printable(details, why);
    buf_add_char(details, '\n');
}

static void show(const struct move *move, struct display *display, bool last)
{
    AUTO_BUF struct buf details = { 0 };
    struct move_counts tally = move_counts(move);
    if (!last && tally.trouble) {
        add_detail(&details, "trying again", NULL, tally.trouble);
    } else if (!last) {
        struct blocker blockers[REASONS_SHOWN];
        size_t count = move_blockers(move, true, blockers, COUNT(blockers));
        for (size_t i = 0; i < count; i++) {
            const char *bound = tally.pending > MOVE_DIAGNOSES ? "at least " : "";
            size_t others = blockers[i].count - 1;
            AUTO_FREE char *more = others ? format(" and %s%zu more", bound, others) : NULL;
            add_detail(&details, blockers[i].name, more, blockers[i].why.message);
        }
    }
    progress_show(&display->progress, &(struct progress_frame){ display->label, tally.done,
                                                                tally.total, details.data, last });
}

static void on_tick(const struct move *move, void *arg)
{
    show(move, arg, false);
}

static int explain_timeout(const struct move *move, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    struct blocker blockers[BLOCKERS_SHOWN];
    struct move_counts tally = move_counts(move);
    size_t count = move_blockers(move, false, blockers, COUNT(blockers));
    for (size_t i = 0; i < count; i++) {
        const struct diagnosis *why = &blockers[i].why;
        tell("waiting", "%s: %s (%s)", blockers[i].name, why->message, why->reason);
        if (*why->way_out && (i + 1 == count || !same(why->way_out, blockers[i + 1].why.way_out)))
            tell("way out", "%s", why->way_out);
    }
    buf_printf(&text, "timed out after %s with %zu of %zu done",
               format_duration(options.timeout).text, tally.done, tally.total);
    if (tally.default_pending)
        buf_add_text(&text, ", and the default owner not yet changed");
    if (tally.trouble)
        return fail(err, "%s: %s", text.data, tally.trouble);
    return fail(err, "%s; %s", text.data,
                options.wait && options.to ? "the move goes on without this command"
                                           : "run the command again for the rest");
}

static int conclude(const struct move *move, const char *kind, int64_t took, struct error *err)
{
    struct move_counts tally = move_counts(move);
    if (tally.pending || tally.default_pending)
        return explain_timeout(move, err);
    if (options.clear && tally.webhook_down)
        return fail(err,
                    "%zu of %zu could not be cleared, as an admission webhook is down. If the "
                    "operator serves it, start the operator with its sidecar and use `baton remove "
                    "OPERATOR -n NAMESPACE`, which clears while it runs",
                    tally.failed, tally.total);
    if (tally.failed)
        return fail(err, "%zu of %zu could not be %s; the first is %s", tally.failed, tally.total,
                    options.clear ? "cleared" : "moved", tally.first_failure);
    if (tally.first_failure)
        return fail(err, "the default owner could not be changed: %s", tally.first_failure);
    if (!tally.total)
        print_line("No %s found.", kind);
    else if (options.clear)
        print_line("Removed Baton's keys from %zu resource%s.", tally.patched,
                   plural(tally.patched));
    else if (options.wait)
        print_line("%s owns %zu of %zu %s, after %.1fs.", options.to, tally.done, tally.total, kind,
                   (double)took / SECOND);
    else if (tally.patched == tally.total)
        print_line("Asked %s to take %zu %s.", options.to, tally.total, kind);
    else
        print_line("Asked %s to take %zu %s (%zu had been asked before).", options.to, tally.total,
                   kind, tally.total - tally.patched);
    if (tally.covers && options.to)
        print_line("%s %s the default owner.", options.to, options.wait ? "is" : "is to become");
    return 0;
}

static int carry_out(const struct session *session, const struct move_request *request,
                     struct operator_view *view, struct error *err)
{
    static const struct move_handler handler = { on_remark, on_tick };
    AUTO(display_free) struct display display = { 0 };
    AUTO_FREE char *kind = kind_name(request->kind);
    progress_init(&display.progress);
    display.label = options.clear
                        ? xstrdup("Clearing")
                        : format("%s %s", options.wait ? "Moving to" : "Asking", options.to);
    struct move *move =
        move_prepare(session->kube, session->discovery, request, view, &handler, &display, err);
    if (!move)
        return -1;
    if (options.to)
        warn_if_new_owner_is_down(view, kind);
    int64_t started = clock_now();
    move_run(move);
    if (move_counts(move).total && options.wait)
        show(move, &display, true);
    progress_erase(&display.progress);
    int result = conclude(move, kind, clock_now() - started, err);
    if (result == 0 && options.clear && move_counts(move).covers) {
        result = operator_delete_leases(session->kube, view, err);
        if (result == 0)
            print_line("Deleted the Leases of %s.", view->name);
    }
    move_free(move);
    return result;
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_TARGET struct target target = { 0 };
    AUTO_SESSION struct session session = { 0 };
    AUTO(operator_view_free) struct operator_view view = { 0 };
    if (target_parse(&arguments->words, &target, err) < 0 || check_usage(&target, err) < 0)
        return MISUSE;
    const struct kind *kind = session_open_for(&session, &options.kube, target.resource, err);
    if (!kind)
        return -1;
    struct move_request request = {
        .kind = kind,
        .namespace = session_namespace(&session, kind, &options.scope),
        .names = &target.names,
        .selector = options.scope.selector,
        .to = options.to,
        .wait = options.wait && options.to,
        .timeout_ms = options.timeout,
    };
    if (session_operator(&session, kind, request.namespace, &options.choice, &view, err) < 0)
        return -1;
    return carry_out(&session, &request, &view, err);
}

const struct command command_handoff = {
    .name = "handoff",
    .summary = "Move resources to another version of their operator",
    .usage = "RESOURCE (NAME... | -l SELECTOR | --all) (--to ID | --clear)",
    .details = "The command sets the desired owner. Each resource moves once that owner has "
               "claimed it and the\n"
               "current owner has finished its writes. It is safe to interrupt the command, and to "
               "run it again.",
    .example = "# Try green on one resource, and then on all\n"
               "baton handoff postgresqls/orders --to green --wait\n"
               "baton handoff postgresqls --all -A --to green --wait\n\n"
               "# Remove the keys of an operator that is stopped; see also baton remove\n"
               "baton handoff postgresqls --all -A --clear",
    .groups = (const struct flag_group[]){ { flags, &options },
                                           { scope_flags, &options.scope },
                                           { operator_flags, &options.choice },
                                           { kube_flags, &options.kube },
                                           { 0 } },
    .run = run,
};
