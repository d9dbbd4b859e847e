{{- range include "baton.parts" . | splitList "," }}
  {{- range include "baton.read" (list $ (printf "rbac/%s.yaml" .)) | fromJsonArray }}
    {{- include "baton.print" . }}
  {{- end }}
{{- end }}
{{- range .Values.operatorKinds }}
{{- $kind := splitn "." 2 . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: baton-operands-{{ . }}
  labels:
    baton.dev/aggregate-to-controller: "true"
rules:
  - apiGroups: [{{ quote $kind._1 }}]
    resources: [{{ quote $kind._0 }}]
    verbs: [get, list, watch, patch]
{{- end }}
