/* The flags of `baton sidecar`, which `baton inject` also takes and writes into the pod. */
#include "baton/ownership.h"
#include "cli/common/flag_groups.h"
#include "sidecar/sidecar.h"

#define AT(field) offsetof(struct sidecar_options, field)

const struct flag sidecar_flags[] = {
    { "operator", 0, FLAG_STRING, AT(operator_name), "NAME",
      "A name that all versions of the operator share" },
    { "owner-id", 0, FLAG_STRING, AT(owner_id), "ID",
      "A name for this version, such as blue or 1.15.0 (default: OPERATOR_OWNER_ID)" },
    { "profile", 0, FLAG_STRING, AT(rules.profile), "NAME|FILE",
      "The operator's profile: a built-in name, a file, or none (default: the built-in profile for "
      "its kind)" },
    { "resource", 0, FLAG_COMMA_LIST, AT(rules.resources), "RESOURCE",
      "A kind that the operator reconciles, and whose resources are handed off" },
    { "follower", 0, FLAG_LIST, AT(rules.followers), "RESOURCE=FIELD",
      "A dependent kind, whose objects move with the resource that their FIELD names" },
    { "view", 0, FLAG_COMMA_LIST, AT(rules.views), "[RESOURCE=]VIEW",
      "How the operator sees the resources of another version: hidden (default), paused or "
      "visible" },
    { "pause-annotation", 0, FLAG_STRING, AT(rules.pause_annotation), "KEY=VALUE",
      "The annotation that makes the operator skip a resource; implies --view paused" },
    { "child-label", 0, FLAG_COMMA_LIST, AT(rules.child_labels), "[RESOURCE=]KEY",
      "A label whose value names the resource that an object belongs to" },
    { "child-annotation", 0, FLAG_COMMA_LIST, AT(rules.child_annotations), "[RESOURCE=]KEY",
      "An annotation whose value names the resource that an object belongs to" },
    { "shared", 0, FLAG_COMMA_LIST, AT(rules.shared), "RESOURCE/NAME=newest|default",
      "An object that all versions write, and whose writes are stored: the newest version's or the "
      "default owner's" },
    { "election-lease", 0, FLAG_COMMA_LIST, AT(rules.election_leases), "[NAMESPACE/]NAME",
      "The operator's leader election Lease; each version then elects its own leader" },
    { "busy-when", 0, FLAG_LIST, AT(rules.busy_when), "CONDITION",
      "Delay a resource's move while it is in this state, such as Progressing=True" },
    { "watch-namespace", 0, FLAG_COMMA_LIST, AT(rules.watch_namespaces), "NAME",
      "Hand off resources in this namespace only" },
    { "key-prefix", 0, FLAG_STRING, AT(key_prefix), "PREFIX",
      "The prefix of the ownership keys (default " BATON_KEY_PREFIX ")" },
    { "unowned", 0, FLAG_CHOICE, AT(unowned), "adopt|shared",
      "Whether the default owner adopts a resource that has no owner, or all versions share it "
      "(default adopt; shared with the prefix clickhouse.com)" },
    { "native-owner", 0, FLAG_COMMA_LIST, AT(native_owners), "ID",
      "An owner that implements the handoff protocol without a sidecar; its resources are never "
      "taken over" },
    { "restart-command", 0, FLAG_STRING, AT(restart_command), "COMMAND",
      "A shell command that restarts the operator, and returns once the old process has ended" },
    { "restart-interval", 0, FLAG_DURATION, AT(restart_interval), "DURATION",
      "The minimum time between two restarts of the operator" },
    { "workload", 0, FLAG_STRING, AT(workload), "KIND/NAME",
      "This pod's workload; a version inherits the resources of an earlier version that ran in the "
      "same workload" },
    { "config-copy", 0, FLAG_LIST, AT(config_copies), "RESOURCE/NAME=COPY",
      "Show the operator COPY in place of the configuration object NAME in its namespace" },
    { "listen", 0, FLAG_STRING, AT(listen), "127.0.0.1:PORT",
      "The loopback address on which to serve the operator" },
    { "write-kubeconfig", 0, FLAG_STRING, AT(write_kubeconfig), "FILE",
      "Write the operator's kubeconfig to this file" },
    { "write-service-account", 0, FLAG_STRING, AT(write_service_account), "DIR",
      "Also write the service account files for in-cluster clients to this folder" },
    { "lease-duration", 0, FLAG_DURATION, AT(lease_duration), "DURATION",
      "How long an owner counts as alive without renewing its Lease" },
    { "write-timeout", 0, FLAG_DURATION, AT(write_timeout), "DURATION",
      "The time limit for a write; a takeover waits this long for the old owner's writes" },
    { "quiet-period", 0, FLAG_DURATION, AT(quiet_period), "DURATION",
      "Release a resource once it has had no write for this long" },
    { "quiet-timeout", 0, FLAG_DURATION, AT(quiet_timeout), "DURATION",
      "The maximum time that a move waits for a quiet period" },
    { "busy-timeout", 0, FLAG_DURATION, AT(busy_timeout), "DURATION",
      "The maximum time that a move waits for a busy resource" },
    { "observe", 0, FLAG_BOOL, AT(observe), NULL,
      "Pass every request on unchanged, and print the profile that this operator needs" },
    { "write-profile", 0, FLAG_STRING, AT(write_profile), "FILE",
      "With --observe, also write the profile to this file" },
    { 0 },
};
