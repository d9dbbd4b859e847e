{{- include "baton.checkAgent" .Values.agent }}
{{- if .Values.agent.provider }}
  {{- range include "baton.read" (list $ "agent/rbac.yaml") | fromJsonArray }}
    {{- include "baton.print" . }}
  {{- end }}
  {{- range include "baton.read" (list $ "agent/daemonset.yaml") | fromJsonArray }}
    {{- include "baton.fillAgent" (list $ .spec.template.spec) }}
    {{- include "baton.print" . }}
  {{- end }}
{{- end }}
