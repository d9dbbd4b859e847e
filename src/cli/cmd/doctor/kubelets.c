/* Finds kubelets that are known to mishandle an injected pod. */
#include "base/text.h"
#include "cli/cmd/doctor/checks.h"
#include "kube/informer/watch.h"
#include "node/node.h"

struct affected {
    size_t count;
    char first[NAME_SIZE];
};

/* True for the kubelet versions with this bug: after the kubelet restarts, it does not restart a
 * crashed container in a pod whose native sidecar has a startup probe. */
static bool forgets_sidecars(const char *version)
{
    const char *rest = after_prefix(version, "v1.35.");
    int64_t patch = 0;
    return rest && parse_integer((struct span){ rest, strspn(rest, "0123456789") }, &patch) &&
           patch < 4;
}

static void begin_list(void *arg)
{
    *(struct affected *)arg = (struct affected){ 0 };
}

static void see_node(struct span node, bool gone UNUSED, void *arg)
{
    struct affected *affected = arg;
    AUTO_FREE char *version = scan_dup(scan_path(node, "status.nodeInfo.kubeletVersion"));
    if (forgets_sidecars(version) && affected->count++ == 0)
        scan_copy(scan_path(node, "metadata.name"), affected->first, sizeof affected->first);
}

int check_kubelets(struct doctor *doctor, struct error *err)
{
    struct affected affected = { 0 };
    struct watch_handler handler = { .list_begin = begin_list, .object = see_node };
    if (watch_list(doctor->session->kube, &(struct watch_options){ .kind = &kind_node }, &handler,
                   &affected, err) < 0)
        return -1;
    if (affected.count)
        findings_add(doctor, FINDING_WARNING, "upgrade those kubelets to 1.35.4 or later",
                     "a kubelet of 1.35.0 to 1.35.3 may never restart an injected operator that "
                     "has crashed, and runs on %zu node%s, such as %s",
                     affected.count, plural(affected.count), affected.first);
    return 0;
}
