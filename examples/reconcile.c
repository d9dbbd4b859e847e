/* One pass of an operator that speaks the ownership protocol and holds the upgrade gate itself.
 *
 *     reconcile NAME RESOURCE_VERSION OWNER DESIRED CLAIM
 *
 * A real operator has these from its cache, and sends the patch that this one prints. */
#include <stdio.h>
#include <time.h>

#include <baton/gate.h>
#include <baton/ownership.h>

static int reconcile(struct baton_gate *gate, const char *name)
{
    char error[BATON_ERROR_SIZE];
    if (baton_gate_begin(gate, name, error) < 0) {
        fprintf(stderr, "%s is not reconciled: %s\n", name, error);
        return 1;
    }
    bool done = printf("reconciled %s\n", name) > 0;
    baton_gate_end(gate, name, done ? BATON_GATE_DONE : BATON_GATE_RETRY);
    return !done;
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        fprintf(stderr, "usage: %s NAME RESOURCE_VERSION OWNER DESIRED CLAIM\n", argv[0]);
        return 2;
    }
    const char *name = argv[1], *version = argv[2], *owner = argv[3], *desired = argv[4],
               *claim = argv[5];
    const char *me = baton_owner_id("1.0.0");
    char error[BATON_ERROR_SIZE], patch[BATON_PATCH_SIZE];
    struct baton_gate *gate = baton_gate_open(NULL, error);
    if (!gate) {
        fprintf(stderr, "%s\n", error);
        return 1;
    }

    int status = baton_may_reconcile(me, owner) ? reconcile(gate, name) : 0;
    /* Also after a failure: an operator that cannot reconcile must still be able to let go. */
    enum baton_step step = baton_next_step(me, owner, desired, claim, true);
    if (baton_step_patch(patch, sizeof patch, step, NULL, me, desired, version, time(NULL)) > 0)
        puts(patch);

    baton_gate_close(gate);
    return status;
}
