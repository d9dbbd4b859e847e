# The policy comes first, so that the account never has its permissions without it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: baton-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [baton.dev]
        apiVersions: ["*"]
        operations: ["*"]
        resources: [nodeupdates, nodeupdates/status]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:baton-system:baton-agent'
  variables:
    - name: nodes
      expression: >-
        has(request.userInfo.extra) &&
        'authentication.kubernetes.io/node-name' in request.userInfo.extra ?
        request.userInfo.extra['authentication.kubernetes.io/node-name'] : []
  validations:
    - expression: size(variables.nodes) > 0
      reason: Forbidden
      message: the agent's token names no node; use the token of a pod on that node
    - expression: size(variables.nodes) == 0 || variables.nodes == [request.name]
      reason: Forbidden
      message: an agent may write only the NodeUpdate of its own node; check --node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: baton-agent
spec:
  policyName: baton-agent
  validationActions: [Deny]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: baton-agent
  namespace: baton-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: baton-agent
rules:
  - apiGroups: [baton.dev]
    resources: [nodeupdates]
    verbs: [list, watch]
  - apiGroups: [baton.dev]
    resources: [nodeupdates/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: baton-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: baton-agent
subjects:
  - kind: ServiceAccount
    name: baton-agent
    namespace: baton-system
