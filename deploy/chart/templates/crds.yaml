{{- /* Not in crds/, which Helm never upgrades. Deleting a CRD deletes its resources, hence "keep". */}}
{{- range include "baton.parts" . | splitList "," }}
  {{- range include "baton.read" (list $ (printf "crds/%s.yaml" .)) | fromJsonArray }}
    {{- include "baton.print" (merge . (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")))) }}
  {{- end }}
{{- end }}
