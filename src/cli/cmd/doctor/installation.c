/* Checks the API server's version, and what `baton install` puts in the cluster: the CRDs, the
 * controller and its RBAC permissions. */
#include "cli/common/installation.h"
#include "base/text.h"
#include "cli/cmd/doctor/checks.h"
#include "cli/common/deploy.h"
#include "cli/common/object.h"
#include "cli/common/parts.h"
#include "kube/object/health.h"
#include "yaml/yaml.h"

#define LEAST_MINOR 29 /* the first with native sidecars on by default */
#define AGENT_MINOR 30 /* the first with ValidatingAdmissionPolicy v1 */
#define CONTROLLER_SELECTOR "app.kubernetes.io/name=baton,app.kubernetes.io/component=controller"

int check_server(struct doctor *doctor, struct error *err)
{
    const struct kube_reply *reply =
        kube_wait(doctor->session->kube, &(struct kube_request){ .path = "/version" });
    if (!kube_ok(reply))
        return kube_explain(reply, err);
    AUTO_FREE char *version = scan_dup(scan_get(reply->body, "gitVersion"));
    const char *rest = after_prefix(version, "v1.");
    int64_t minor;
    if (!rest || !parse_integer((struct span){ rest, strcspn(rest, ".") }, &minor))
        return fail(err, "the server's version \"%s\" cannot be read", or_empty(version));
    if (minor < LEAST_MINOR)
        findings_add(doctor, FINDING_PROBLEM, "upgrade the cluster",
                     "Kubernetes %s is too old: `baton inject` needs 1.%d", version, LEAST_MINOR);
    else if (minor < AGENT_MINOR)
        findings_add(doctor, FINDING_WARNING, "upgrade the cluster before you update nodes",
                     "Kubernetes %s cannot restrict an agent to its own node, which needs 1.%d",
                     version, AGENT_MINOR);
    else
        findings_add(doctor, FINDING_OK, NULL, "Kubernetes %s", version);
    return 0;
}

/* True if the CRD of any part is installed. Uses discovery, which needs no RBAC permission. */
static bool has_crds(const struct doctor *doctor)
{
    for (const struct part *const *part = all_parts; *part; part++)
        if (session_serves(doctor->session, (*part)->kind))
            return true;
    return false;
}

static json_t *schema_of(const json_t *crd, const char *version)
{
    json_t *entry;
    size_t index;
    json_array_foreach (json_at(crd, "spec.versions"), index, entry)
        if (same(json_string_at(entry, "name"), version) && json_is_true(json_at(entry, "served")))
            return json_at(entry, "schema.openAPIV3Schema");
    return NULL;
}

/* True if the installed schema lacks a field of the built-in schema; `path` then names the field.
 * The API server would silently drop that field from Baton's writes. */
static bool lacks_field(const json_t *installed, const json_t *own, struct buf *path)
{
    const char *name;
    json_t *member;
    size_t length = path->size;
    if (!installed)
        return true;
    if (json_at(own, "items"))
        return lacks_field(json_at(installed, "items"), json_at(own, "items"), path);
    json_object_foreach (json_at(own, "properties"), name, member) {
        buf_printf(path, ".%s", name);
        if (lacks_field(json_object_get(json_at(installed, "properties"), name), member, path))
            return true;
        buf_truncate(path, length);
    }
    return false;
}

/* Checks a part's CRDs, and adds the part to `current_parts` if all are installed and up to
 * date. */
static int check_part_crds(struct doctor *doctor, const struct part *part, struct vec *whole,
                           struct error *err)
{
    AUTO_FREE char *file = format("crds/%s.yaml", part->name);
    AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
    const char *absent = NULL;
    size_t present = 0, current = 0;
    if (yaml_read_all(span_of(deploy_find(file)->text), file, &stream, err) < 0)
        return -1;
    VEC_FOREACH (const struct yaml_document *, own, &stream.documents) {
        const char *name = json_string_at(own->value, "metadata.name");
        const char *version = part->kind->version;
        json_auto_t *installed = NULL;
        AUTO_BUF struct buf field = { 0 };
        if (object_find(doctor->session->kube, &kind_crd, NULL, name, &installed, err) < 0)
            return -1;
        present += installed != NULL;
        if (!installed)
            absent = name;
        else if (lacks_field(schema_of(installed, version), schema_of(own->value, version), &field))
            findings_add(doctor, FINDING_PROBLEM, INSTALL_AGAIN,
                         "%s is older than this Baton: it lacks %s", name,
                         field.size ? field.data + 1 : version);
        else
            current++;
    }
    if (absent && (present || strings_have(&doctor->parts, part->name)))
        findings_add(doctor, FINDING_PROBLEM, INSTALL_AGAIN, "the part %s lacks %s", part->name,
                     absent);
    if (current == stream.documents.count)
        strings_add(whole, part->name);
    return 0;
}

/* Adds the names in the --parts argument of the controller's Deployment to `parts`. */
static int find_parts(struct kube *kube, struct vec *parts, struct error *err)
{
    struct watch_options list = { &kind_deployment, .label_selector = CONTROLLER_SELECTOR };
    json_auto_t *deployments = object_list(kube, &list, err);
    json_t *deployment, *argument;
    size_t i, j;
    json_array_foreach (deployments, i, deployment) {
        const json_t *containers = json_at(deployment, "spec.template.spec.containers");
        json_array_foreach (json_at(json_array_get(containers, 0), "args"), j, argument) {
            struct span rest = span_of(after_prefix(json_string_value(argument), "--parts=")), name;
            while (span_split(&rest, ',', &name))
                vec_push(parts, xstrndup(name.data, name.size));
        }
    }
    return deployments ? 0 : -1;
}

int check_crds(struct doctor *doctor, struct error *err)
{
    AUTO_STRINGS struct vec whole = { 0 };
    if (find_parts(doctor->session->kube, &doctor->parts, err) < 0)
        findings_add_error(doctor, err);
    for (const struct part *const *part = all_parts; *part; part++)
        if (check_part_crds(doctor, *part, &whole, err) < 0)
            return -1;
    AUTO_FREE char *names = strings_join(&whole, ", ");
    if (whole.count)
        findings_add(doctor, FINDING_OK, NULL, "the CRDs are up to date for %s", names);
    else if (!has_crds(doctor) && !doctor->parts.count)
        findings_add(
            doctor, FINDING_WARNING, "baton install --image IMAGE | kubectl apply -f -",
            "no CRD of Baton is installed; `baton handoff` needs none, but a rollout does");
    return 0;
}

int check_controller(struct doctor *doctor, struct error *err)
{
    bool leads;
    if (controller_has_leader(doctor->session->kube, &leads, err) < 0)
        return -1;
    if (leads || !has_crds(doctor))
        findings_add(doctor, FINDING_OK, NULL,
                     leads ? "a controller holds the leader Lease"
                           : "no controller is needed, as no CRD of Baton is installed");
    else
        findings_add(
            doctor, FINDING_PROBLEM,
            "look at `kubectl get pods -A -l app.kubernetes.io/name=baton` and their logs; "
            "if there is none, apply your installation again",
            "no controller holds the Lease \"baton\"; the operators keep their current resources");
    return 0;
}

static int check_part_rbac(struct doctor *doctor, const char *part, struct error *err)
{
    json_auto_t *obstacles = json_array();
    const struct vec *kinds = same(part, "rollout") ? &doctor->kinds : &(struct vec){ 0 };
    if (controller_check_rbac(doctor->session->kube, part, kinds, obstacles, err) < 0)
        return -1;
    if (part && !json_array_size(obstacles))
        findings_add(doctor, FINDING_OK, NULL,
                     "the controller has the RBAC permissions of the part %s", part);
    for (size_t i = 0; i < json_array_size(obstacles); i++) {
        const char *text = json_string_value(json_array_get(obstacles, i));
        int length = (int)strcspn(text, ";");
        findings_add(doctor, FINDING_PROBLEM, after_prefix(text + length, "; "), "%.*s", length,
                     text);
    }
    return 0;
}

int check_rbac(struct doctor *doctor, struct error *err)
{
    if (!doctor->parts.count) {
        if (has_crds(doctor))
            findings_add(doctor, FINDING_SKIPPED, NULL,
                         "the controller's Deployment was not found, or has no --parts argument");
        return 0;
    }
    for (const struct part *const *part = all_parts; *part; part++)
        if (strings_have(&doctor->parts, (*part)->name) &&
            check_part_rbac(doctor, (*part)->name, err) < 0)
            return -1;
    return check_part_rbac(doctor, NULL, err);
}
