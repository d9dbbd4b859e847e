# What every part needs. `baton install` sets the namespace, the image and --parts.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: baton
  namespace: baton-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: baton
  namespace: baton-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [baton]
    verbs: [get, list, watch, update]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # The token and the CA of a Prometheus check, and the URL for notifications.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: baton
  namespace: baton-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: baton
subjects:
  - kind: ServiceAccount
    name: baton
    namespace: baton-system
---
# Kubernetes fills in the rules, from the ClusterRoles that have this label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: baton-operands
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        baton.dev/aggregate-to-controller: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: baton-operands
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: baton-operands
subjects:
  - kind: ServiceAccount
    name: baton
    namespace: baton-system
---
# A pod that a drain evicts must not preempt the controller, which alone can end that drain.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: baton
value: 1000000000
preemptionPolicy: Never
description: Baton's controller, which is never preempted and preempts nothing.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: baton
  namespace: baton-system
  labels:
    app.kubernetes.io/name: baton
    app.kubernetes.io/component: controller
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: baton
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: baton
        app.kubernetes.io/component: controller
    spec:
      serviceAccountName: baton
      priorityClassName: baton
      # So that it can come back on a lone node. Baton's own taint keeps it off a node that is drained.
      tolerations:
        - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: baton.dev/update-available, operator: In, values: ["false"]}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: baton
          args: [controller, "--metrics-address=[$(POD_IP)]:8080"]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: metrics
              containerPort: 8080
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
