# `baton install --agent` sets the namespace, the image and the flags, and adds from access.yaml.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: baton-agent
  namespace: baton-system
  labels:
    app.kubernetes.io/name: baton
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: baton
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: baton
        app.kubernetes.io/component: agent
    spec:
      serviceAccountName: baton-agent
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: baton
          args: [agent, --node=$(NODE_NAME)]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            requests: {cpu: 5m, memory: 16Mi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
