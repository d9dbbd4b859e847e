# Before its clients, which must never be newer than the API server.
apiVersion: v1
kind: Service
metadata:
  name: kube-apiserver
spec:
  selector: {app.kubernetes.io/name: kube-apiserver}
  ports:
    - {name: https, port: 6443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kube-apiserver
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: kube-apiserver}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kube-apiserver}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The shutdown delay, the longest request (60 s), and some to spare.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kube-apiserver
          image: registry.k8s.io/kube-apiserver:v1.34.3
          command: [kube-apiserver]
          args:
            - --bind-address=$(POD_IP)
            - --advertise-address=$(POD_IP)
            # The hosted cluster's nodes cannot reach a pod's address, so it is not published.
            - --endpoint-reconciler-type=none
            - --service-cluster-ip-range=${baton.serviceCIDR}
            # It serves on until Services have dropped it, then tells clients to reconnect.
            - --shutdown-delay-duration=15s
            - --shutdown-send-retry-after=true
            - --shutdown-watch-termination-grace-period=5s
            - --allow-privileged=true
            - --authorization-mode=Node,RBAC
            - --enable-admission-plugins=NodeRestriction
            - --enable-bootstrap-token-auth=true
            - --profiling=false
            - --client-ca-file=/pki/ca.crt
            - --tls-cert-file=/pki/apiserver.crt
            - --tls-private-key-file=/pki/apiserver.key
            - --etcd-servers=https://etcd:2379
            - --etcd-cafile=/pki/etcd-ca.crt
            - --etcd-certfile=/pki/apiserver-etcd-client.crt
            - --etcd-keyfile=/pki/apiserver-etcd-client.key
            - --kubelet-client-certificate=/pki/apiserver-kubelet-client.crt
            - --kubelet-client-key=/pki/apiserver-kubelet-client.key
            - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
            - --proxy-client-cert-file=/pki/front-proxy-client.crt
            - --proxy-client-key-file=/pki/front-proxy-client.key
            - --requestheader-client-ca-file=/pki/front-proxy-ca.crt
            - --requestheader-allowed-names=front-proxy-client
            - --requestheader-username-headers=X-Remote-User
            - --requestheader-group-headers=X-Remote-Group
            - --requestheader-extra-headers-prefix=X-Remote-Extra-
            - --service-account-issuer=https://kubernetes.default.svc.cluster.local
            - --service-account-key-file=/pki/sa.pub
            - --service-account-signing-key-file=/pki/sa.key
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: https, containerPort: 6443}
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
            httpGet: {path: "/livez?exclude=etcd", port: https, scheme: HTTPS}
            timeoutSeconds: 10
            failureThreshold: 8
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The image's program has this file capability, and does not start without it.
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          volumeMounts:
            - {name: pki, mountPath: /pki, readOnly: true}
      volumes:
        - name: pki
          secret:
            secretName: pki
            defaultMode: 288 # 0440
            items:
              - {key: ca.crt, path: ca.crt}
              - {key: apiserver.crt, path: apiserver.crt}
              - {key: apiserver.key, path: apiserver.key}
              - {key: etcd-ca.crt, path: etcd-ca.crt}
              - {key: apiserver-etcd-client.crt, path: apiserver-etcd-client.crt}
              - {key: apiserver-etcd-client.key, path: apiserver-etcd-client.key}
              - {key: apiserver-kubelet-client.crt, path: apiserver-kubelet-client.crt}
              - {key: apiserver-kubelet-client.key, path: apiserver-kubelet-client.key}
              - {key: front-proxy-ca.crt, path: front-proxy-ca.crt}
              - {key: front-proxy-client.crt, path: front-proxy-client.crt}
              - {key: front-proxy-client.key, path: front-proxy-client.key}
              - {key: sa.key, path: sa.key}
              - {key: sa.pub, path: sa.pub}
