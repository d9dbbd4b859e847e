# Permissions on the operator's own kinds come from the ClusterRole baton-operands.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: baton-rollout
rules:
  - apiGroups: [baton.dev]
    resources: [operatorrollouts]
    verbs: [get, list, watch]
  - apiGroups: [baton.dev]
    resources: [operatorrollouts/status]
    verbs: [patch]
  # The sidecars report on their Leases, and one Lease names the default owner.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, patch]
  # The fields that health expressions name must be in the kind's schema.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  # A resource is healthy only if its workloads are.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: baton-rollout
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: baton-rollout
subjects:
  - kind: ServiceAccount
    name: baton
    namespace: baton-system
