# The planes' namespaces are not known in advance, so these permissions hold in all. With Secrets and
# workloads among them, they are close to a cluster administrator's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: baton-hosted
rules:
  - apiGroups: [baton.dev]
    resources: [hostedclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [baton.dev]
    resources: [hostedclusters/status, hostedcontrolplanes/status]
    verbs: [patch]
  - apiGroups: [baton.dev]
    resources: [hostedcontrolplanes]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [namespaces, services, configmaps]
    verbs: [list, watch, create, patch, delete]
  # Baton never deletes a claim. With deletionPolicy Delete, they go with their namespace.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, create, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: baton-hosted
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: baton-hosted
subjects:
  - kind: ServiceAccount
    name: baton
    namespace: baton-system
