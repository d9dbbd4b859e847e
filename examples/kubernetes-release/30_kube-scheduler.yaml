apiVersion: apps/v1
kind: Deployment
metadata:
  name: kube-scheduler
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: kube-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kube-scheduler}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kube-scheduler
          image: registry.k8s.io/kube-scheduler:v1.34.3
          command: [kube-scheduler]
          args:
            - --bind-address=$(POD_IP)
            - --kubeconfig=/kubeconfigs/scheduler.conf
            - --authentication-kubeconfig=/kubeconfigs/scheduler.conf
            - --authorization-kubeconfig=/kubeconfigs/scheduler.conf
            - --leader-elect=true
            - --profiling=false
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: https, containerPort: 10259}
          startupProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 10
            failureThreshold: 8
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kubeconfigs, mountPath: /kubeconfigs, readOnly: true}
      volumes:
        - name: kubeconfigs
          secret:
            secretName: kubeconfigs
            defaultMode: 288 # 0440
            items:
              - {key: scheduler.conf, path: scheduler.conf}
