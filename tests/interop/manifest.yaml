# The controller-runtime operator as its makers would ship it. Each version has its own service
# account, so that the audit log tells them apart.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: VERSION
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: widgets
rules:
- apiGroups: [interop.example.com]
  resources: [widgets, widgets/status]
  verbs: [get, list, watch, update]
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: widgets-VERSION
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: widgets}
subjects:
- {kind: ServiceAccount, name: VERSION}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: widgets
spec:
  selector:
    matchLabels: {app: widgets}
  template:
    metadata:
      labels: {app: widgets}
    spec:
      serviceAccountName: VERSION
      containers:
      - name: manager
        image: example.com/operator:VERSION
        env:
        - name: WATCH_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
