#include "hosted/plan/etcd_jobs.h"

#include "base/text.h"
#include "hosted/kinds.h"

#define SNAPSHOTS_PATH "/baton/snapshots"
#define SCRATCH_PATH "/baton/scratch"
#define PKI_PATH "/baton/pki"
#define STAGING_FOLDER OWN_FILE_PREFIX "restore"
#define REPLACED_FOLDER OWN_FILE_PREFIX "before-restore"
#define CLIENT "etcd-healthcheck-client"
/* A restore raises etcd's revision by this much, and as much again for each restore since the
 * snapshot was taken. It compacts the older revisions. Every kubelet and controller that has seen a
 * later revision then lists again, instead of keeping its cache. */
#define REVISION_BUMP 1000000000LL

struct job {
    const struct etcd *etcd;
    json_t *containers, *volumes, *mounts;
};

static struct job job_begin(const struct etcd *etcd)
{
    return (struct job){ etcd, json_array(), json_array(), json_array() };
}

/* Takes over `source`. The volume is mounted in every container. */
static void add_volume(struct job *job, const char *name, const char *path, json_t *source)
{
    json_object_set_new(source, "name", json_string(name));
    json_array_append_new(job->volumes, source);
    json_array_append_new(job->mounts, json_build("{s:s,s:s}", "name", name, "mountPath", path));
}

static json_t *claim_source(const char *claim)
{
    return json_build("{s:{s:s}}", "persistentVolumeClaim", "claimName", claim);
}

static void add_member_volume(struct job *job, int64_t ordinal)
{
    AUTO_FREE char *claim = etcd_claim(job->etcd, ordinal);
    json_t *volume = claim_source(claim);
    json_object_set(volume, "name", json_at(job->etcd->mount, "name"));
    json_array_append_new(job->volumes, volume);
    json_array_append(job->mounts, job->etcd->mount);
}

static bool names_user(const json_t *holder)
{
    return json_at(holder, "securityContext.runAsUser") ||
           json_is_true(json_at(holder, "securityContext.runAsNonRoot"));
}

/* Takes over `command`. A NULL `image` is etcd's. */
static json_t *add_container(struct job *job, const char *name, const char *image, json_t *command)
{
    const json_t *model = job->etcd->container;
    json_t *container =
        json_build("{s:s,s:s,s:o,s:O,s:O*,s:O*,s:s}", "name", name, "image",
                   image ? image : json_text_at(model, "image"), image ? "args" : "command",
                   command, "volumeMounts", job->mounts, "securityContext",
                   json_at(model, "securityContext"), "resources", json_at(model, "resources"),
                   "terminationMessagePolicy", "FallbackToLogsOnError");
    /* Baton's image has a user of its own, while etcd's runs as root unless the pod says otherwise.
     */
    if (image && !names_user(model) && !names_user(job->etcd->pod)) {
        json_t *security = json_build("{s:i}", "runAsUser", 0);
        json_object_update(security, json_at(model, "securityContext"));
        json_object_set_new(container, "securityContext", security);
    }
    json_array_append_new(job->containers, container);
    return container;
}

/* Returns the Job's spec, in which the containers run one after the other. */
static json_t *job_finish(struct job *job)
{
    static const char *const inherited[] = { "securityContext", "imagePullSecrets", "nodeSelector",
                                             "tolerations", "priorityClassName" };
    size_t last = json_array_size(job->containers) - 1;
    json_t *pod = json_build("{s:s,s:b,s:b,s:[O],s:o,s:o}", "restartPolicy", "Never",
                             "automountServiceAccountToken", false, "enableServiceLinks", false,
                             "containers", json_array_get(job->containers, last), "initContainers",
                             job->containers, "volumes", job->volumes);
    json_array_remove(job->containers, last);
    json_decref(job->mounts);
    for (size_t i = 0; i < COUNT(inherited); i++)
        if (json_at(job->etcd->pod, inherited[i]))
            json_object_set(pod, inherited[i], json_at(job->etcd->pod, inherited[i]));
    return json_build("{s:i,s:s,s:{s:o}}", "backoffLimit", 2, "podReplacementPolicy", "Failed",
                      "template", "spec", pod);
}

static json_t *snapshot_path(const char *snapshot)
{
    return json_sprintf(SNAPSHOTS_PATH "/" OWN_FILE_PREFIX "%s.db", snapshot);
}

static json_t *member_name(const struct etcd *etcd, int64_t ordinal)
{
    return json_sprintf("%s-%lld", etcd->name, (long long)ordinal);
}

static json_t *beside_data(const struct etcd *etcd, const char *folder)
{
    return json_sprintf("%s/%s", json_text_at(etcd->mount, "mountPath"), folder);
}

/* Returns an etcdctl command for the first member, without the words that say what to do. */
static json_t *etcdctl(const struct etcd *etcd)
{
    const char *urls = etcd_flag(etcd, "--listen-client-urls");
    AUTO_FREE char *first = urls ? xstrndup(urls, strcspn(urls, ",")) : xstrdup("http://:2379");
    bool secure = after_prefix(first, "https:") != NULL;
    const char *port = strrchr(first, ':');
    json_t *command = json_build("[s,o]", "etcdctl",
                                 json_sprintf("--endpoints=http%s://%s-%lld.%s%s",
                                              secure ? "s" : "", etcd->name, (long long)etcd->first,
                                              json_text_at(etcd->stateful_set, "spec.serviceName"),
                                              or_empty(port)));
    json_auto_t *credentials =
        json_build("[s,s,s]", "--cacert=" PKI_PATH "/etcd-ca.crt",
                   "--cert=" PKI_PATH "/" CLIENT ".crt", "--key=" PKI_PATH "/" CLIENT ".key");
    if (secure)
        json_array_extend(command, credentials);
    return command;
}

/* Appends the array `words` to `command`. Takes over both. */
static json_t *extended(json_t *command, json_t *words)
{
    json_array_extend(command, words);
    json_decref(words);
    return command;
}

/* Gives the container etcd's environment as the member's pod has it, so that $(POD_NAME) in a flag
 * expands to the member's name and not to that of the Job's pod. */
static void set_member_environment(json_t *container, const struct etcd *etcd, int64_t ordinal)
{
    json_t *environment = json_deep_copy(json_at(etcd->container, "env")), *variable;
    size_t index;
    json_array_foreach (environment, index, variable) {
        if (!same(json_string_at(variable, "valueFrom.fieldRef.fieldPath"), "metadata.name"))
            continue;
        json_object_del(variable, "valueFrom");
        json_object_set_new(variable, "value", member_name(etcd, ordinal));
    }
    if (environment)
        json_object_set_new(container, "env", environment);
    if (json_at(etcd->container, "envFrom"))
        json_object_set(container, "envFrom", json_at(etcd->container, "envFrom"));
}

/* Takes over `folder`, in which the container makes that member's data from the snapshot. */
static void add_restore(struct job *job, const char *snapshot, int64_t restores_since,
                        int64_t ordinal, json_t *folder)
{
    static const char *const identity[] = { "--name", "--initial-cluster",
                                            "--initial-cluster-token",
                                            "--initial-advertise-peer-urls" };
    const struct etcd *etcd = job->etcd;
    add_volume(job, "baton-snapshots", SNAPSHOTS_PATH, claim_source(SNAPSHOTS_CLAIM));
    json_t *command =
        json_build("[s,s,s,o,s,o,o,s]", "etcdutl", "snapshot", "restore", snapshot_path(snapshot),
                   "--data-dir", folder,
                   json_sprintf("--bump-revision=%lld", (restores_since + 1) * REVISION_BUMP),
                   "--mark-compacted");
    for (size_t i = 0; i < COUNT(identity); i++)
        if (etcd_flag(etcd, "--initial-cluster") && etcd_flag(etcd, identity[i]))
            json_array_append_new(command,
                                  json_sprintf("%s=%s", identity[i], etcd_flag(etcd, identity[i])));
    set_member_environment(add_container(job, "restore", NULL, command), etcd, ordinal);
}

static void add_verification(struct job *job, const char *snapshot, int64_t ordinal)
{
    add_volume(job, "baton-scratch", SCRATCH_PATH, json_build("{s:{}}", "emptyDir"));
    add_restore(job, snapshot, 0, ordinal, json_string(SCRATCH_PATH "/data"));
}

/* Prefers the member's node. Only there can its volume be mounted a second time, and a new claim
 * for the snapshots is then made in its zone. Takes over `spec`, and returns it. */
static json_t *beside_member(json_t *spec, const struct etcd *etcd, int64_t ordinal)
{
    json_t *term =
        json_build("{s:s,s:{s:{s:o}}}", "topologyKey", "kubernetes.io/hostname", "labelSelector",
                   "matchLabels", "statefulset.kubernetes.io/pod-name", member_name(etcd, ordinal));
    json_object_set_new(json_at(spec, "template.spec"), "affinity",
                        json_build("{s:{s:[{s:i,s:o}]}}", "podAffinity",
                                   "preferredDuringSchedulingIgnoredDuringExecution", "weight", 100,
                                   "podAffinityTerm", term));
    return spec;
}

json_t *etcd_job_save(const struct etcd *etcd, const char *snapshot, const json_t *kept,
                      const char *baton_image)
{
    static const char *const keys[] = { "etcd-ca.crt", CLIENT ".crt", CLIENT ".key" };
    struct job job = job_begin(etcd);
    json_t *items = json_array(), *each;
    for (size_t i = 0; i < COUNT(keys); i++)
        json_array_append_new(items, json_build("{s:s,s:s}", "key", keys[i], "path", keys[i]));
    add_volume(&job, "baton-pki", PKI_PATH,
               json_build("{s:{s:s,s:o}}", "secret", "secretName", PKI_SECRET, "items", items));
    /* A member that has lost its quorum would still send a snapshot, of old data. */
    add_container(&job, "health", NULL,
                  extended(etcdctl(etcd), json_build("[s,s]", "endpoint", "health")));
    if (baton_image && json_array_size(kept)) {
        json_t *command = json_build("[s,s,s]", "hosted", "remove-files", "--others");
        size_t index;
        json_array_foreach (kept, index, each)
            json_array_append_new(command, snapshot_path(json_text_at(each, "name")));
        add_container(&job, "prune", baton_image, command);
    }
    add_container(&job, "save", NULL,
                  extended(etcdctl(etcd),
                           json_build("[s,s,o]", "snapshot", "save", snapshot_path(snapshot))));
    add_verification(&job, snapshot, etcd->first);
    return beside_member(job_finish(&job), etcd, etcd->first);
}

json_t *etcd_job_verify(const struct etcd *etcd, int64_t ordinal, const char *snapshot,
                        bool has_claim)
{
    struct job job = job_begin(etcd);
    add_verification(&job, snapshot, ordinal);
    if (has_claim &&
        !json_array_has(json_at(etcd->claim_template, "spec.accessModes"), "ReadWriteOncePod"))
        add_member_volume(&job, ordinal);
    return beside_member(job_finish(&job), etcd, ordinal);
}

/* Takes over `flags`. */
static void add_replacement(struct job *job, int64_t ordinal, const char *baton_image,
                            json_t *flags)
{
    json_t *command = json_build("[s,s,s,s,o]", "hosted", "replace-data", job->etcd->data_dir,
                                 "--keep-as", beside_data(job->etcd, REPLACED_FOLDER));
    set_member_environment(add_container(job, "replace", baton_image, extended(command, flags)),
                           job->etcd, ordinal);
}

json_t *etcd_job_stage(const struct etcd *etcd, int64_t ordinal, const char *snapshot,
                       int64_t restores_since, const char *baton_image)
{
    struct job job = job_begin(etcd);
    json_auto_t *staged = beside_data(etcd, STAGING_FOLDER);
    add_member_volume(&job, ordinal);
    add_container(&job, "clear", baton_image,
                  json_build("[s,s,O]", "hosted", "remove-files", staged));
    add_restore(&job, snapshot, restores_since, ordinal, json_incref(staged));
    add_replacement(&job, ordinal, baton_image,
                    json_build("[s,O,s]", "--with", staged, "--dry-run"));
    return job_finish(&job);
}

json_t *etcd_job_replace(const struct etcd *etcd, int64_t ordinal, const char *baton_image)
{
    struct job job = job_begin(etcd);
    add_member_volume(&job, ordinal);
    add_replacement(&job, ordinal, baton_image,
                    ordinal < etcd->first + etcd->replicas
                        ? json_build("[s,o]", "--with", beside_data(etcd, STAGING_FOLDER))
                        : json_array());
    return job_finish(&job);
}

json_t *etcd_claim_like_data(const struct etcd *etcd, const char *name, const char *shared_class)
{
    json_t *spec = json_deep_copy(json_at(etcd->claim_template, "spec"));
    json_object_del(spec, "dataSource");
    json_object_del(spec, "dataSourceRef");
    if (shared_class)
        json_object_update_new(spec, json_build("{s:s,s:[s]}", "storageClassName", shared_class,
                                                "accessModes", "ReadWriteMany"));
    return json_build("{s:{s:s},s:o*}", "metadata", "name", name, "spec", spec);
}
