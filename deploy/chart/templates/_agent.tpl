{{- /* Takes .Values.agent. values.schema.json has checked each value alone. */}}
{{- define "baton.checkAgent" }}
  {{- $owners := dict "socket" "bottlerocket" "sentinelFile" "sentinel"
        "checkCommand" "exec" "prepareCommand" "exec" "applyCommand" "exec"
        "rebootCommand" "sentinel or exec" "rebootSignal" "sentinel or exec"
        "verifyCommand" "sentinel or exec" }}
  {{- range $key, $_ := omit . "provider" "resources" }}
    {{- $owner := get $owners $key }}
    {{- if not $.provider }}
      {{- fail (printf "agent.%s is for the agent; set agent.provider to bottlerocket, sentinel or exec" $key) }}
    {{- else if and $owner (not (contains $.provider $owner)) }}
      {{- fail (printf "agent.%s is for the provider %s; leave it out with %s" $key $owner $.provider) }}
    {{- end }}
  {{- end }}
  {{- if and (eq (toString .provider) "exec") (not .checkCommand) }}
    {{- fail "the provider exec needs agent.checkCommand, which exits with 0 if the host is current and with 100 if an update is due" }}
  {{- end }}
  {{- if and .rebootCommand .rebootSignal }}
    {{- fail "say how to reboot, with either agent.rebootCommand or agent.rebootSignal" }}
  {{- end }}
{{- end }}

{{- /* (list $ POD) adds the provider's access to the host, and the flags. */}}
{{- define "baton.fillAgent" }}
  {{- $root := first . }}
  {{- $pod := last . }}
  {{- $container := first $pod.containers }}
  {{- $agent := deepCopy $root.Values.agent }}

  {{- $needs := list "socket" }}
  {{- if ne $agent.provider "bottlerocket" }}
    {{- if not (or $agent.rebootCommand $agent.rebootSignal) }}
      {{- $_ := set $agent "rebootCommand" "nsenter -t 1 -a -- systemctl reboot" }}
    {{- end }}
    {{- $needs = list (ternary "signal" "commands" (not (or $agent.checkCommand $agent.rebootCommand))) }}
  {{- end }}
  {{- if eq $agent.provider "sentinel" }}
    {{- $needs = append $needs "sentinel" }}
  {{- end }}
  {{- $access := include "baton.read" (list $root "agent/access.yaml") | fromJsonArray | first }}
  {{- range $needs }}
    {{- $_ := mergeOverwrite $pod (get $access .).pod }}
    {{- $_ = mergeOverwrite $container (get $access .).container }}
  {{- end }}

  {{- /* The values name the host's paths, and the flags the container's. */}}
  {{- if $pod.volumes }}
    {{- $host := (first $pod.volumes).hostPath }}
    {{- $mount := (first $container.volumeMounts).mountPath }}
    {{- if eq $agent.provider "bottlerocket" }}
      {{- $_ := set $host "path" (default $host.path $agent.socket) }}
      {{- $_ = set $agent "socket" $mount }}
    {{- else }}
      {{- $file := default "/run/reboot-required" $agent.sentinelFile }}
      {{- $_ := set $host "path" (dir $file) }}
      {{- $_ = set $agent "sentinelFile" (print $mount "/" (base $file)) }}
    {{- end }}
  {{- end }}

  {{- range $key := list "provider" "checkInterval" "commandTimeout" "bootIdFile" "socket" "sentinelFile"
        "checkCommand" "prepareCommand" "applyCommand" "rebootCommand" "verifyCommand" "rebootSignal" }}
    {{- with get $agent $key }}
      {{- /* Kubernetes would turn a shell's "$$" into "$". */}}
      {{- $flag := printf "--%s=%v" (kebabcase $key) . | replace "$$" "$$$$" }}
      {{- $_ := set $container "args" (append $container.args $flag) }}
    {{- end }}
  {{- end }}
  {{- include "baton.fillPod" (list $root $pod $agent.resources) }}
{{- end }}
