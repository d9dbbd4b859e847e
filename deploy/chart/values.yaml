# Baton's image, as REGISTRY/NAME:TAG. Required.
image: ""
# Such as [{name: registry-login}].
imagePullSecrets: []

# The parts to run and to give permissions to: rollout, operator, migration, hosted, node.
parts: [rollout, node]
# The operators' kinds that the controller may read and patch, as PLURAL.GROUP.
operatorKinds: []
# With the part hosted: where releases may come from, as HOST/PATH.
releaseRepositories: []
# The controller's requests and limits, merged over those of `baton install`.
resources: {}

agent:
  # bottlerocket, sentinel or exec runs `baton agent` on each node, and adds the part node.
  provider: ""
  resources: {}
  # Each flag of `baton install --agent` is a key here, in camel case:
  # checkInterval, commandTimeout, bootIdFile
  # bottlerocket:    socket
  # sentinel:        sentinelFile
  # exec:            checkCommand, prepareCommand, applyCommand
  # sentinel, exec:  rebootCommand (by default the host's `systemctl reboot`) or rebootSignal; verifyCommand

# These three need the Prometheus Operator's CRDs. `labels` are what your Prometheus selects by.
# The controller's metrics.
serviceMonitor:
  enabled: false
  labels: {}
# The metrics of every injected sidecar, in all namespaces.
podMonitor:
  enabled: false
  labels: {}
# The alerts for stuck work.
prometheusRule:
  enabled: false
  labels: {}
