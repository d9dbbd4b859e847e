apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderollouts.baton.dev
spec:
  group: baton.dev
  scope: Cluster
  names:
    kind: NodeRollout
    listKind: NodeRolloutList
    plural: noderollouts
    singular: noderollout
    categories: [baton]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Nodes, type: integer, jsonPath: .status.counts.selected}
        - {name: Due, type: integer, jsonPath: .status.counts.due}
        - {name: Unavailable, type: integer, jsonPath: .status.counts.unavailable}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Progressing")].message
      schema:
        openAPIV3Schema:
          description: A standing order to update some nodes whenever their agents find an update due.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Which nodes, how many at once, and when.
              type: object
              default: {}
              properties:
                nodeSelector:
                  description: The nodes; all, if it is left out. A node that two rollouts select is the older one's.
                  type: object
                  properties: &selector
                    matchLabels:
                      description: Labels that must have these values.
                      type: object
                      maxProperties: 32
                      additionalProperties: {type: string, maxLength: 63}
                    matchExpressions:
                      description: Requirements that must all hold.
                      type: array
                      maxItems: 32
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: >-
                              (self.operator in ['In', 'NotIn']) ==
                              (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                        properties:
                          key: {type: string, maxLength: 317}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values:
                            type: array
                            maxItems: 256
                            items: {type: string, maxLength: 63}
                targetVersion:
                  description: For the provider exec, whose commands get it as BATON_TARGET_VERSION.
                  type: string
                  maxLength: 128
                  pattern: ^[A-Za-z0-9][-+:~_.A-Za-z0-9]*$
                reboot:
                  description: Whether an update ends in a reboot. The default is Always. Never needs the provider exec.
                  type: string
                  enum: [Always, Never]
                maxUnavailable:
                  description: How many may be down or cordoned, for any reason. A share rounds down, to at least 1.
                  x-kubernetes-int-or-string: true
                  default: 1
                  x-kubernetes-validations:
                    - rule: "type(self) == int ? self >= 1 : self.matches('^(100|[1-9][0-9]?)%$')"
                      message: give a count of at least 1, or a share from 1% to 100%
                topologyKey:
                  description: A label. Nodes with different values of it are never updated at once.
                  type: string
                  maxLength: 317
                window:
                  description: When a node may be drained and rebooted. The default is always.
                  type: object
                  required: [start, end]
                  properties:
                    days:
                      description: The days on which it opens. The default is all.
                      type: array
                      maxItems: 7
                      x-kubernetes-list-type: set
                      items: {type: string, enum: [Mon, Tue, Wed, Thu, Fri, Sat, Sun]}
                    start:
                      description: When it opens.
                      type: string
                      maxLength: 5
                      x-kubernetes-validations: &time
                        - rule: self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')
                          message: write a time of day as HH:MM, such as "04:00"
                    end:
                      description: When it closes; on the next day, unless that is after the start.
                      type: string
                      maxLength: 5
                      x-kubernetes-validations: *time
                    timeZone:
                      description: An IANA name, such as Europe/Berlin.
                      type: string
                      maxLength: 64
                      default: UTC
                      pattern: ^[A-Za-z][-+A-Za-z0-9_]*(/[-+A-Za-z0-9_]+)*$
                checks:
                  description: What must hold before each node starts.
                  type: array
                  maxItems: 16
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    x-kubernetes-validations:
                      - rule: has(self.prometheus) != has(self.resource)
                        message: give a check either prometheus or resource
                    properties:
                      name:
                        description: A name for messages.
                        type: string
                        maxLength: 63
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      interval:
                        description: The time between two evaluations. It is at least a second.
                        type: string
                        maxLength: 32
                        default: 5s
                        pattern: ^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$
                      prometheus:
                        description: An instant query, of which every sample must be within the bounds.
                        type: object
                        required: [url, query]
                        x-kubernetes-validations:
                          - rule: has(self.failAbove) || has(self.failBelow)
                            message: give failAbove, failBelow or both
                        properties:
                          url:
                            description: The server, without /api/v1/query. Credentials go in the Secret.
                            type: string
                            maxLength: 1024
                            pattern: ^https?://[^\s/?#@]+(/[^\s?#]*)?$
                          query: {type: string, minLength: 1, maxLength: 4096, description: PromQL.}
                          failAbove: {type: number, description: A sample above this fails the check.}
                          failBelow: {type: number, description: A sample below this fails the check.}
                          secretName:
                            description: A Secret in the controller's namespace, with token, ca.crt or both.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      resource:
                        description: Another resource, which must be healthy.
                        type: object
                        required: [name]
                        properties:
                          name:
                            description: RESOURCE/NAME, such as cephclusters.ceph.rook.io/main.
                            type: string
                            maxLength: 600
                            pattern: ^[^/\s]+/[^/\s]+$
                          namespace: {type: string, maxLength: 63, description: Its namespace.}
                          healthy:
                            description: Expressions that must all hold. The default is Ready=True.
                            type: array
                            maxItems: 16
                            items: {type: string, minLength: 1, maxLength: 512}
                drain:
                  description: How pods are evicted.
                  type: object
                  default: {}
                  properties:
                    timeout:
                      description: After this long a drain is undone, and tried again as much later.
                      type: string
                      maxLength: 32
                      default: 10m
                      x-kubernetes-validations: &timeout
                        - rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$') && self.matches('[1-9]')
                          message: write a duration above 0 with a unit, such as 30s, 15m or 1h30m
                    blockingPods:
                      description: A node is postponed while it runs a pod with these labels.
                      type: object
                      properties: *selector
                    deleteEmptyDirData:
                      description: Also evict pods that have an emptyDir volume.
                      type: boolean
                    force:
                      description: Also evict pods that no controller would replace.
                      type: boolean
                    excludeFromLoadBalancers:
                      description: Take the node out of external load balancers while it is cordoned.
                      type: boolean
                      default: true
                    delay:
                      description: How long to wait between the cordon and the first eviction.
                      type: string
                      maxLength: 32
                      default: 0s
                      x-kubernetes-validations: &duration
                        - rule: self.matches('^(0|([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+)$')
                          message: write a duration with a unit, such as 30s, 15m or 1h30m
                updateTimeout:
                  description: How long a node may take to prepare, and again to update and come back.
                  type: string
                  maxLength: 32
                  default: 30m
                  x-kubernetes-validations: *timeout
                soak:
                  description: How long an updated node must stay Ready before its slot is free.
                  type: string
                  maxLength: 32
                  default: 0s
                  x-kubernetes-validations: *duration
                maxFailures:
                  description: With this many failed nodes, no other is started.
                  type: integer
                  minimum: 1
                  maximum: 100
                  default: 1
                lastNode:
                  description: What to do with the controller's own node if it has nowhere to go.
                  type: string
                  enum: [InPlace, Refuse]
                  default: InPlace
                paused:
                  description: Start no node, and undo the drains. Reboots under way are seen through.
                  type: boolean
            status:
              description: Where the nodes stand.
              type: object
              properties:
                observedGeneration: {type: integer, format: int64, description: The generation that this is of.}
                operatorVersion: {type: string, description: The version of Baton.}
                targetVersion: {type: string, description: "The spec's, or else UpToDate."}
                observedVersion: {type: string, description: "The same, while no selected node has an update due."}
                conditions:
                  description: Available, Progressing and Degraded.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
                phase:
                  description: UpToDate, Updating, Waiting, Paused or Halted.
                  type: string
                deadline: {type: string, format: date-time, description: When the present wait ends.}
                counts:
                  description: Nodes. Unknown are those whose agent has not said whether an update is due.
                  type: object
                  properties:
                    selected: {type: integer}
                    due: {type: integer}
                    unknown: {type: integer}
                    unavailable: {type: integer}
                    maxUnavailable: {type: integer}
                active:
                  description: The nodes that hold a slot. Each is listed here before it is touched.
                  type: array
                  items:
                    type: object
                    properties:
                      node: {type: string}
                      uid: {type: string}
                      attempt: {type: string}
                      stage: {type: string, description: "Preparing, Relocating, Draining, Updating, Restoring, Soaking or Held."}
                      since: {type: string, format: date-time}
                      inPlace: {type: boolean, description: The controller stays on it.}
                      changed: {type: boolean, description: "The update has begun on the host, so it stays cordoned until it is verified."}
                      bootID: {type: string, description: The Node's when its drain ended.}
                      emptiedAt: {type: string, format: date-time, description: "When its last pod went, if volumes were left."}
                      podsAccepted: {type: boolean, description: A retry has accepted it with pods that are not Ready.}
                      message: {type: string}
                setbacks:
                  description: Nodes that have failed, and, with retryAt, those that are postponed.
                  type: array
                  items:
                    type: object
                    properties:
                      node: {type: string}
                      uid: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      time: {type: string, format: date-time}
                      retryAt: {type: string, format: date-time}
                retry:
                  description: Nodes whose setback is to be cleared. Set by a command, and removed by the controller.
                  type: array
                  items: {type: string}
                lastNodeEndedAt:
                  description: When a node last gave up its slot. Only checks that were asked since then count.
                  type: string
                  format: date-time
                rollCall:
                  description: When the other agents were asked to check again, before the controller's own node.
                  type: string
                  format: date-time
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeupdates.baton.dev
spec:
  group: baton.dev
  scope: Cluster
  names:
    kind: NodeUpdate
    listKind: NodeUpdateList
    plural: nodeupdates
    singular: nodeupdate
    categories: [baton]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Due, type: boolean, jsonPath: .status.updateAvailable}
        - {name: Version, type: string, jsonPath: .status.currentVersion}
        - {name: Action, type: string, jsonPath: .spec.action}
        - {name: Step, type: string, jsonPath: .status.step}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, priority: 1, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          description: >-
            One node's record, named after it. Baton's controller writes the spec and the node's agent
            the status, each on the condition that it has seen the other's last write.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What the agent may do. It never holds a command.
              type: object
              required: [rollout, action]
              properties:
                rollout: {type: string, description: The NodeRollout that has the node.}
                action:
                  description: Wait only checks. Prepare may not disturb the node. Update applies and reboots.
                  type: string
                  enum: [Wait, Prepare, Update]
                targetVersion:
                  description: The NodeRollout's.
                  type: string
                  maxLength: 128
                  pattern: ^[A-Za-z0-9][-+:~_.A-Za-z0-9]*$
                reboot: {type: string, enum: [Always, Never], description: The NodeRollout's.}
                attempt: {type: string, maxLength: 64, description: "Names one try, which reboots at most once."}
                rollCall: {type: string, maxLength: 64, description: "When this changes, the agent checks again."}
            status:
              description: What the agent has found and done.
              type: object
              properties:
                observedGeneration: {type: integer, format: int64, description: The generation that it has seen.}
                rollCall: {type: string, maxLength: 64, description: The last that a finished check has answered.}
                checkedFor:
                  description: The spec's targetVersion and reboot when the last finished check began.
                  type: object
                  properties:
                    targetVersion: {type: string, maxLength: 128}
                    reboot: {type: string, maxLength: 16}
                provider: {type: string, maxLength: 64, description: "bottlerocket, sentinel or exec."}
                bootID: {type: string, maxLength: 128, description: The boot in which this was written.}
                updateAvailable: {type: boolean, description: Left out while it is not known.}
                currentVersion: {type: string, maxLength: 128, description: "The host's, if the provider knows it."}
                targetVersion: {type: string, maxLength: 128, description: The update's.}
                attempt: {type: string, maxLength: 64, description: The try that the step is of.}
                step:
                  description: Each that ends in -ing is written before its command runs.
                  type: string
                  enum: [Preparing, Prepared, Applying, Verifying, Rebooting, Rebooted, Updated, Failed]
                reason: {type: string, maxLength: 64, description: "Why it failed: PrepareFailed, ApplyFailed or RolledBack."}
                rebootFrom: {type: string, maxLength: 128, description: The boot in which the update was applied.}
                updatedFrom: {type: string, maxLength: 128, description: The version that the host had then.}
                message: {type: string, maxLength: 1024, description: "The last error, of a check or a step."}
