# What workers need in the hosted cluster: `kubeadm join`'s settings and permissions, kube-proxy
# and DNS. A release writes only in its own namespace, so a Job applies them. It runs again when
# they change.
apiVersion: batch/v1
kind: Job
metadata:
  name: workers
spec:
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kubectl
          image: registry.k8s.io/kubectl:v1.34.3
          command: [kubectl]
          args:
            - apply
            - --kubeconfig=/kubeconfigs/admin.conf
            - --cache-dir=
            - --server-side
            - --force-conflicts
            - --field-manager=baton
            - --filename=/manifests
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kubeconfigs, mountPath: /kubeconfigs, readOnly: true}
            - {name: manifests, mountPath: /manifests, readOnly: true}
      volumes:
        - name: kubeconfigs
          secret:
            secretName: kubeconfigs
            defaultMode: 288 # 0440
            items:
              - {key: admin.conf, path: admin.conf}
        - name: manifests
          configMap: {name: workers}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: workers
data:
  join.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: cluster-info, namespace: kube-public}
    data:
      kubeconfig: |
        apiVersion: v1
        kind: Config
        clusters:
          - name: ""
            cluster:
              server: "${baton.endpoint}"
              certificate-authority-data: ${baton.caData}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: kubeadm-config, namespace: kube-system}
    data:
      ClusterConfiguration: |
        apiVersion: kubeadm.k8s.io/v1beta4
        kind: ClusterConfiguration
        kubernetesVersion: v${baton.version}
        networking:
          podSubnet: ${baton.podCIDR}
          serviceSubnet: ${baton.serviceCIDR}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: kubelet-config, namespace: kube-system}
    data:
      kubelet: |
        apiVersion: kubelet.config.k8s.io/v1beta1
        kind: KubeletConfiguration
        authentication:
          x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}
        cgroupDriver: systemd
        clusterDNS: [${baton.dnsIP}]
        clusterDomain: cluster.local
        rotateCertificates: true
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: "baton:cluster-info", namespace: kube-public}
    rules:
      - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info], verbs: [get]}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: "baton:cluster-info", namespace: kube-public}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "baton:cluster-info"}
    subjects:
      - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:anonymous"}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: "baton:node-settings", namespace: kube-system}
    rules:
      - apiGroups: [""]
        resources: [configmaps]
        resourceNames: [kubeadm-config, kubelet-config, kube-proxy]
        verbs: [get]
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: "baton:node-settings", namespace: kube-system}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "baton:node-settings"}
    subjects:
      - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
      - apiGroup: rbac.authorization.k8s.io
        kind: Group
        name: system:bootstrappers:kubeadm:default-node-token
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: "baton:join"}
    rules:
      # kubeadm looks for a Node of the same name.
      - {apiGroups: [""], resources: [nodes], verbs: [get]}
      - apiGroups: [certificates.k8s.io]
        resources: [certificatesigningrequests]
        verbs: [create, get, list, watch]
      - apiGroups: [certificates.k8s.io]
        resources: [certificatesigningrequests/nodeclient]
        verbs: [create]
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: "baton:join"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "baton:join"}
    subjects:
      - apiGroup: rbac.authorization.k8s.io
        kind: Group
        name: system:bootstrappers:kubeadm:default-node-token
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: "baton:renew-node-certificates"}
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: system:certificates.k8s.io:certificatesigningrequests:selfnodeclient
    subjects:
      - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
    ---
    # The API server does not publish its pod's address, which workers cannot reach.
    apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata:
      name: kubernetes
      namespace: default
      labels: {kubernetes.io/service-name: kubernetes}
    addressType: IPv4
    endpoints: ${baton.apiEndpoints}
    ports:
      - {name: https, protocol: TCP, port: ${baton.endpointPort}}
  kube-proxy.yaml: |
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: kube-proxy, namespace: kube-system}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: "baton:kube-proxy"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
    subjects:
      - {kind: ServiceAccount, name: kube-proxy, namespace: kube-system}
    ---
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: kube-proxy, namespace: kube-system}
    spec:
      selector:
        matchLabels: {k8s-app: kube-proxy}
      template:
        metadata:
          labels: {k8s-app: kube-proxy}
        spec:
          serviceAccountName: kube-proxy
          priorityClassName: system-node-critical
          hostNetwork: true
          nodeSelector: {kubernetes.io/os: linux}
          tolerations:
            - operator: Exists
          containers:
            - name: kube-proxy
              image: registry.k8s.io/kube-proxy:v1.34.3
              command: [kube-proxy]
              args:
                - --cluster-cidr=${baton.podCIDR}
                - --hostname-override=$(NODE_NAME)
              env:
                - name: NODE_NAME
                  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
                # The Service `kubernetes` works only once kube-proxy does.
                - {name: KUBERNETES_SERVICE_HOST, value: "${baton.endpointHost}"}
                - {name: KUBERNETES_SERVICE_PORT, value: "${baton.endpointPort}"}
              securityContext: {privileged: true}
              volumeMounts:
                - {name: modules, mountPath: /lib/modules, readOnly: true}
                - {name: lock, mountPath: /run/xtables.lock}
          volumes:
            - name: modules
              hostPath: {path: /lib/modules}
            - name: lock
              hostPath: {path: /run/xtables.lock, type: FileOrCreate}
  dns.yaml: |
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: coredns, namespace: kube-system}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: "baton:coredns"}
    rules:
      - {apiGroups: [""], resources: [endpoints, namespaces, pods, services], verbs: [list, watch]}
      - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: "baton:coredns"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "baton:coredns"}
    subjects:
      - {kind: ServiceAccount, name: coredns, namespace: kube-system}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: coredns, namespace: kube-system}
    data:
      Corefile: |
        .:1053 {
            errors
            health
            ready
            kubernetes cluster.local in-addr.arpa {
                fallthrough in-addr.arpa
            }
            forward . /etc/resolv.conf
            cache 30
            reload
        }
    ---
    apiVersion: v1
    kind: Service
    metadata:
      name: kube-dns
      namespace: kube-system
      labels: {k8s-app: kube-dns}
    spec:
      clusterIP: ${baton.dnsIP}
      selector: {k8s-app: kube-dns}
      ports:
        - {name: dns, protocol: UDP, port: 53, targetPort: 1053}
        - {name: dns-tcp, protocol: TCP, port: 53, targetPort: 1053}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: coredns, namespace: kube-system}
    spec:
      replicas: 2
      selector:
        matchLabels: {k8s-app: kube-dns}
      template:
        metadata:
          labels: {k8s-app: kube-dns}
        spec:
          serviceAccountName: coredns
          priorityClassName: system-cluster-critical
          dnsPolicy: Default
          nodeSelector: {kubernetes.io/os: linux}
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: kubernetes.io/hostname
              whenUnsatisfiable: ScheduleAnyway
              labelSelector:
                matchLabels: {k8s-app: kube-dns}
          containers:
            - name: coredns
              image: registry.k8s.io/coredns/coredns:v1.12.1
              args: [-conf, /etc/coredns/Corefile]
              readinessProbe:
                httpGet: {path: /ready, port: 8181}
                timeoutSeconds: 5
              livenessProbe:
                httpGet: {path: /health, port: 8080}
                initialDelaySeconds: 60
                timeoutSeconds: 5
              resources:
                requests: {cpu: 100m, memory: 70Mi}
              securityContext:
                runAsNonRoot: true
                runAsUser: 65532
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                # The image's program has this file capability, and does not start without it.
                capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
              volumeMounts:
                - {name: config, mountPath: /etc/coredns, readOnly: true}
          volumes:
            - name: config
              configMap: {name: coredns}
