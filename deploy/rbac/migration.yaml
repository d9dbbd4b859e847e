# A child can be of any kind, Secrets included, so this is close to a cluster administrator's permissions.
# Install this part for as long as a migration takes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: baton-migration
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch, create, patch, delete]
  # Some clusters ask for this of whoever sets blockOwnerDeletion.
  - apiGroups: ["*"]
    resources: ["*/finalizers"]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: baton-migration
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: baton-migration
subjects:
  - kind: ServiceAccount
    name: baton
    namespace: baton-system
