apiVersion: apps/v1
kind: Deployment
metadata:
  name: kube-controller-manager
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: kube-controller-manager}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kube-controller-manager}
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
        - name: kube-controller-manager
          image: registry.k8s.io/kube-controller-manager:v1.34.3
          command: [kube-controller-manager]
          args:
            - --bind-address=$(POD_IP)
            - --kubeconfig=/kubeconfigs/controller-manager.conf
            - --authentication-kubeconfig=/kubeconfigs/controller-manager.conf
            - --authorization-kubeconfig=/kubeconfigs/controller-manager.conf
            - --leader-elect=true
            - --profiling=false
            - --controllers=*,bootstrapsigner,tokencleaner
            - --allocate-node-cidrs=true
            - --cluster-cidr=${baton.podCIDR}
            - --service-cluster-ip-range=${baton.serviceCIDR}
            - --use-service-account-credentials=true
            - --service-account-private-key-file=/pki/sa.key
            - --root-ca-file=/pki/ca.crt
            - --cluster-signing-cert-file=/pki/ca.crt
            - --cluster-signing-key-file=/pki/ca.key
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: https, containerPort: 10257}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 10
            failureThreshold: 8
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: pki, mountPath: /pki, readOnly: true}
            - {name: kubeconfigs, mountPath: /kubeconfigs, readOnly: true}
      volumes:
        - name: pki
          secret:
            secretName: pki
            defaultMode: 288 # 0440
            items:
              - {key: ca.crt, path: ca.crt}
              - {key: ca.key, path: ca.key}
              - {key: sa.key, path: sa.key}
        - name: kubeconfigs
          secret:
            secretName: kubeconfigs
            defaultMode: 288 # 0440
            items:
              - {key: controller-manager.conf, path: controller-manager.conf}
