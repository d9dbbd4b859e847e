# The part's permissions on workloads and Secrets come from `baton manage`, one namespace at a time.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: baton-operator
rules:
  - apiGroups: [baton.dev]
    resources: [managedoperators]
    verbs: [get, list, watch, patch]
  - apiGroups: [baton.dev]
    resources: [managedoperators/status, operatorrollouts/status]
    verbs: [patch]
  - apiGroups: [baton.dev]
    resources: [operatorrollouts]
    verbs: [list, watch, create, update, patch, delete]
  # A server-side apply that creates an object can be limited by name.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [baton]
    verbs: [list, watch, create, patch]
  # A preview must know which APIs are aggregated, and which policies could let its pod out.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  - apiGroups: [policy.networking.k8s.io, cilium.io, crd.projectcalico.org]
    resources:
      - adminnetworkpolicies
      - clusternetworkpolicies
      - ciliumnetworkpolicies
      - ciliumclusterwidenetworkpolicies
      - networkpolicies
      - globalnetworkpolicies
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: baton-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: baton-operator
subjects:
  - kind: ServiceAccount
    name: baton
    namespace: baton-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: baton-operator
  namespace: baton-system
rules:
  # The webhook's certificate authority.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [baton-webhook]
    verbs: [list, watch, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: baton-operator
  namespace: baton-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: baton-operator
subjects:
  - kind: ServiceAccount
    name: baton
    namespace: baton-system
---
# The API server reaches the webhook through this Service.
apiVersion: v1
kind: Service
metadata:
  name: baton-webhook
  namespace: baton-system
spec:
  selector:
    app.kubernetes.io/name: baton
    app.kubernetes.io/component: controller
  ports:
    - {name: webhook, port: 443, targetPort: 9443}
