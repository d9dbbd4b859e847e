apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: baton-node
rules:
  - apiGroups: [baton.dev]
    resources: [noderollouts]
    verbs: [get, list, watch, patch]
  - apiGroups: [baton.dev]
    resources: [noderollouts/status]
    verbs: [patch]
  - apiGroups: [baton.dev]
    resources: [nodeupdates]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # After an update without a reboot, the kubelet's Lease shows that the kubelet runs.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  # The fields that a resource check names must be in the kind's schema.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: baton-node
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: baton-node
subjects:
  - kind: ServiceAccount
    name: baton
    namespace: baton-system
---
# To move, the controller relabels its own pod, and its replacement deletes that.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: baton-node
  namespace: baton-system
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: baton-node
  namespace: baton-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: baton-node
subjects:
  - kind: ServiceAccount
    name: baton
    namespace: baton-system
