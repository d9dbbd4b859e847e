# One member. While this file stays the same, an upgrade leaves it running.
apiVersion: v1
kind: Service
metadata:
  name: etcd
spec:
  clusterIP: None
  # A member looks up its own name before it is ready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: etcd}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: etcd
spec:
  replicas: 1
  serviceName: etcd
  # Under OrderedReady, a pod that never gets ready is not replaced by a later release's.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: etcd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: etcd}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: etcd
          image: registry.k8s.io/etcd:3.6.5-0
          command: [etcd]
          args:
            - --name=$(POD_NAME)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=https://$(POD_IP):2379
            - --listen-peer-urls=https://$(POD_IP):2380
            - --listen-metrics-urls=http://$(POD_IP):2381
            - --advertise-client-urls=https://$(POD_NAME).etcd:2379
            - --initial-advertise-peer-urls=https://$(POD_NAME).etcd:2380
            - --initial-cluster=etcd-0=https://etcd-0.etcd:2380
            - --enable-grpc-gateway=false
            - --client-cert-auth=true
            - --trusted-ca-file=/pki/etcd-ca.crt
            - --cert-file=/pki/etcd-server.crt
            - --key-file=/pki/etcd-server.key
            - --peer-client-cert-auth=true
            - --peer-trusted-ca-file=/pki/etcd-ca.crt
            - --peer-cert-file=/pki/etcd-peer.crt
            - --peer-key-file=/pki/etcd-peer.key
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: metrics, containerPort: 2381}
          startupProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 8
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
            - {name: pki, mountPath: /pki, readOnly: true}
      volumes:
        - name: pki
          secret:
            secretName: pki
            defaultMode: 288 # 0440
            items:
              - {key: etcd-ca.crt, path: etcd-ca.crt}
              - {key: etcd-server.crt, path: etcd-server.crt}
              - {key: etcd-server.key, path: etcd-server.key}
              - {key: etcd-peer.crt, path: etcd-peer.crt}
              - {key: etcd-peer.key, path: etcd-peer.key}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
