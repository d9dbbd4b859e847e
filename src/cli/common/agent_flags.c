/* The flags of `baton agent` that `baton install` also takes and writes into the DaemonSet. */
#include "cli/common/flag_groups.h"
#include "node/node.h"

#define AT(field) offsetof(struct agent_options, field)

const struct flag agent_flags[] = {
    { "check-interval", 0, FLAG_DURATION, AT(check_interval), "DURATION",
      "How often the agent checks for an update" },
    { "command-timeout", 0, FLAG_DURATION, AT(command_timeout), "DURATION",
      "The time limit for each check, prepare, apply or reboot command" },
    { "boot-id-file", 0, FLAG_STRING, AT(boot_id_file), "FILE",
      "A file whose content changes with each boot" },
    { "socket", 0, FLAG_STRING, AT(socket), "FILE",
      "For bottlerocket: the socket of the host's API (default " DEFAULT_HOST_SOCKET ")" },
    { "sentinel-file", 0, FLAG_STRING, AT(sentinel_file), "FILE",
      "For sentinel: the file that exists while a reboot is due (default " DEFAULT_SENTINEL_FILE
      ")" },
    { "check-command", 0, FLAG_STRING, AT(check_command), "COMMAND",
      "For exec: a command that exits with 0 if the host is up to date, and with 100 if an update "
      "is due" },
    { "prepare-command", 0, FLAG_STRING, AT(prepare_command), "COMMAND",
      "For exec: a command to run before the drain; it must not disturb pods" },
    { "apply-command", 0, FLAG_STRING, AT(apply_command), "COMMAND",
      "For exec: the command that installs the update, after the drain" },
    { "reboot-command", 0, FLAG_STRING, AT(reboot_command), "COMMAND",
      "For sentinel and exec: the command that reboots the host" },
    { "verify-command", 0, FLAG_STRING, AT(verify_command), "COMMAND",
      "For sentinel and exec: a command that must succeed before a host counts as up to date" },
    { "reboot-signal", 0, FLAG_INTEGER, AT(reboot_signal), "NUMBER",
      "For sentinel and exec: reboot by sending this signal to PID 1 (39 for systemd), with no "
      "graceful shutdown" },
    { 0 },
};
