{{- /* source/ links to the manifests that `baton install` embeds. These templates make the same
changes to them as src/cli/cmd/install/install.c and src/cli/cmd/install/agent_pod.c do. */}}

{{- /* (list $ PATH) gives the file's objects in the release's namespace, as a JSON array. */}}
{{- define "baton.read" }}
  {{- $root := first . }}
  {{- $path := print "source/" (last .) }}
  {{- $text := $root.Files.Get $path | required (print $path " is missing; check out the symbolic links, or use a packaged chart") }}
  {{- $objects := list }}
  {{- range splitList "\n---\n" $text }}
    {{- $json := fromYaml . | toJson | replace "baton-system" $root.Release.Namespace }}
    {{- $objects = append $objects (fromJson $json) }}
  {{- end }}
  {{- toJson $objects }}
{{- end }}

{{- define "baton.print" }}
  {{- print "\n---\n" (toYaml .) "\n" }}
{{- end }}

{{- /* With commas between them. */}}
{{- define "baton.parts" }}
  {{- $rollout := ternary (list "rollout") list (has "operator" .Values.parts) }}
  {{- concat .Values.parts $rollout (ternary list (list "node") (not .Values.agent.provider)) | uniq | join "," }}
{{- end }}

{{- /* (list $ POD RESOURCES) fills in what the controller's and the agent's pods share. */}}
{{- define "baton.fillPod" }}
  {{- $values := (first .).Values }}
  {{- $pod := index . 1 }}
  {{- $container := first $pod.containers }}
  {{- $_ := set $container "image" (required "name Baton's image with --set image=REGISTRY/NAME:TAG" $values.image) }}
  {{- $_ = mergeOverwrite $container.resources (last . | default dict) }}
  {{- with $values.imagePullSecrets }}
    {{- $_ = set $pod "imagePullSecrets" . }}
  {{- end }}
{{- end }}
