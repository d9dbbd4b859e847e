{{- if and .Values.releaseRepositories (not (has "hosted" .Values.parts)) }}
  {{- fail "releaseRepositories is for hosted control planes; add hosted to parts" }}
{{- end }}
{{- range include "baton.read" (list $ "controller.yaml") | fromJsonArray }}
  {{- if eq .kind "Deployment" }}
    {{- $pod := .spec.template.spec }}
    {{- $container := first $pod.containers }}
    {{- $args := list (first $container.args) (print "--parts=" (include "baton.parts" $)) }}
    {{- $args = concat $args (rest $container.args) }}
    {{- if or (has "operator" $.Values.parts) (has "hosted" $.Values.parts) }}
      {{- $args = append $args (print "--image=" $.Values.image) }}
    {{- end }}
    {{- range $.Values.releaseRepositories }}
      {{- $args = append $args (print "--release-repository=" .) }}
    {{- end }}
    {{- $_ := set $container "args" $args }}
    {{- include "baton.fillPod" (list $ $pod $.Values.resources) }}
  {{- end }}
  {{- include "baton.print" . }}
{{- end }}
