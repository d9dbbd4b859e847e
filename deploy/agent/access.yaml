# Each kind of access to the host, as what it adds to the agent's pod and container.
socket:
  pod:
    nodeSelector:
      bottlerocket.aws/updater-interface-version: 2.0.0
    volumes:
      - name: api
        hostPath: {path: /run/api.sock, type: Socket}
  container:
    volumeMounts:
      - {name: api, mountPath: /run/api.sock}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}
      seLinuxOptions: {user: system_u, role: system_r, type: super_t, level: s0}
# The file comes and goes, so its folder is mounted.
sentinel:
  pod:
    volumes:
      - name: sentinel
        hostPath: {path: /run, type: Directory}
  container:
    volumeMounts:
      - {name: sentinel, mountPath: /sentinel, readOnly: true}
signal:
  pod:
    hostPID: true
  container:
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL], add: [KILL]}
      seccompProfile: {type: RuntimeDefault}
      # A runtime's default profile lets no signal out of the container.
      appArmorProfile: {type: Unconfined}
# Enough for a command to enter the host with `nsenter -t 1 -a`.
commands:
  pod:
    hostPID: true
  container:
    securityContext:
      privileged: true
