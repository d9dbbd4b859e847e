apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operatorrollouts.baton.dev
spec:
  group: baton.dev
  scope: Cluster
  names:
    kind: OperatorRollout
    listKind: OperatorRolloutList
    plural: operatorrollouts
    singular: operatorrollout
    shortNames: [opro]
    categories: [baton]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: From, type: string, jsonPath: .spec.from}
        - {name: To, type: string, jsonPath: .spec.to}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Wave, type: integer, jsonPath: .status.wave}
        - {name: Moved, type: integer, jsonPath: .status.counts.moved}
        - {name: Total, type: integer, jsonPath: .status.counts.total}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Progressing")].message
      schema:
        openAPIV3Schema:
          description: Moves an operator's resources from one version to another, in waves.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: >-
                !has(oldSelf.status) || !has(oldSelf.status.phase) ||
                oldSelf.status.phase in ['Pending', 'Completed', 'RolledBack', 'Halted'] ||
                (self.spec.from == oldSelf.spec.from && self.spec.to == oldSelf.spec.to &&
                self.spec.operator == oldSelf.spec.operator &&
                self.spec.resources == oldSelf.spec.resources)
              message: >-
                operator, resources, from and to cannot change while the rollout runs; let it finish,
                or end it with `baton rollout abort`
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What to move, and how carefully. A new `from` or `to` starts a new rollout.
              type: object
              required: [operator, resources, from, to]
              x-kubernetes-validations:
                - rule: self.from != self.to
                  message: from and to are the same; give spec.to the owner id of the new version
                  fieldPath: .to
              properties:
                operator:
                  description: The operator, as its sidecars know it.
                  type: object
                  required: [name, namespace]
                  properties:
                    name:
                      description: The sidecars' --operator.
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    namespace:
                      description: Where the sidecars keep their Leases.
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                resources:
                  description: The kinds to move, each as PLURAL.GROUP.
                  type: array
                  minItems: 1
                  maxItems: 32
                  x-kubernetes-list-type: set
                  items: {type: string, minLength: 1, maxLength: 320}
                from:
                  description: The owner id of the old version.
                  type: string
                  maxLength: 63
                  x-kubernetes-validations: &id
                    - rule: self.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$')
                      message: >-
                        an owner id is a label value; use letters, digits, '-', '_' and '.', with a
                        letter or digit at each end
                to:
                  description: The owner id of the new version.
                  type: string
                  maxLength: 63
                  x-kubernetes-validations: *id
                keyPrefix:
                  description: The prefix of the ownership keys, if no sidecar reports one.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                waves:
                  description: How many resources the new version has after each wave, in all.
                  type: array
                  minItems: 1
                  maxItems: 20
                  default: [{count: 1}, {percent: 25}, {percent: 100}]
                  x-kubernetes-validations:
                    - rule: >-
                        self.filter(w, has(w.count) && !has(w.selector)).map(w, w.count).isSorted() &&
                        self.filter(w, has(w.percent) && !has(w.selector)).map(w, w.percent).isSorted()
                      message: >-
                        waves are cumulative, so they cannot shrink; give each at least the count or
                        percent of the one before
                    - rule: >-
                        size(self) == 0 || (has(self[size(self) - 1].percent) &&
                        self[size(self) - 1].percent == 100 && !has(self[size(self) - 1].selector))
                      message: >-
                        the last wave must take everything; end with {percent: 100}, and use pause to
                        stop earlier
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: "!(has(self.count) && has(self.percent))"
                        message: give a wave a count or a percent, not both
                      - rule: has(self.count) || has(self.percent) || has(self.selector)
                        message: give a wave a count, a percent or a selector
                    properties:
                      count:
                        description: This many resources.
                        type: integer
                        format: int32
                        minimum: 1
                      percent:
                        description: This share of the resources, rounded up.
                        type: integer
                        minimum: 1
                        maximum: 100
                      selector:
                        description: Only resources with these labels count for this wave.
                        type: object
                        properties:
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
                      soak:
                        description: How long all that has moved must stay healthy after this wave.
                        type: string
                        maxLength: 32
                        default: 10s
                        x-kubernetes-validations: &duration
                          - rule: self.matches('^(0|([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+)$')
                            message: write a duration with a unit, such as 30s, 15m or 1h30m
                      pause:
                        description: After the soak, wait for `baton rollout promote`.
                        type: boolean
                maxInFlight:
                  description: How many resources may be moving or recovering at once, in either direction.
                  type: integer
                  minimum: 1
                  maximum: 100
                  default: 10
                health:
                  description: When a resource is healthy. The default is what the profile says, or else Ready.
                  type: object
                  default: {}
                  x-kubernetes-validations:
                    - rule: "!(has(self.condition) && has(self.path))"
                      message: give a condition or a path, not both
                    - rule: "!has(self.healthy) || !(has(self.condition) || has(self.path))"
                      message: healthy replaces condition and path; give only one of the three
                    - rule: has(self.path) == has(self.equals)
                      message: "path and equals go together, as in path: .status.phase, equals: Running"
                    - rule: "!has(self.timeout) || self.timeout.matches('[1-9]')"
                      message: no resource can become healthy in no time; give a timeout above 0
                  properties:
                    healthy:
                      description: Expressions that must all hold, such as Ready=True or .status.phase!=Failed.
                      type: array
                      minItems: 1
                      maxItems: 16
                      items: {type: string, minLength: 1, maxLength: 512}
                    failed:
                      description: Expressions of which any one fails a resource at once.
                      type: array
                      maxItems: 16
                      items: {type: string, minLength: 1, maxLength: 512}
                    condition:
                      description: The type of a condition that must be True.
                      type: string
                      maxLength: 316
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9_./]*$
                    path:
                      description: A field to look at instead, such as .status.phase.
                      type: string
                      maxLength: 256
                      x-kubernetes-validations:
                        - rule: self.matches('^([.][-A-Za-z0-9_]+)+$')
                          message: write member names that each follow a dot, such as .status.phase
                    equals:
                      description: The value that the field must have.
                      type: string
                      minLength: 1
                      maxLength: 256
                    timeout:
                      description: How long a resource may take to become healthy, or a wait may last.
                      type: string
                      maxLength: 32
                      default: 10m
                      x-kubernetes-validations: *duration
                    settle:
                      description: How long a moved resource is watched before it counts as healthy.
                      type: string
                      maxLength: 32
                      default: 10s
                      x-kubernetes-validations: *duration
                    tolerance:
                      description: How long a resource may be unhealthy at a time in a soak.
                      type: string
                      maxLength: 32
                      default: 30s
                      x-kubernetes-validations: *duration
                    maxUnhealthy:
                      description: How many moved resources may stay unhealthy without failing the rollout.
                      type: integer
                      minimum: 0
                      maximum: 100
                      default: 0
                checks:
                  description: What must hold before each wave, and through each soak.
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
                unchanged:
                  description: >-
                    The resources, as UID:GENERATION, that a preview found the new version to leave unchanged.
                    They move without waiting for a window.
                  type: array
                  maxItems: 20000
                  items: {type: string, maxLength: 64}
                window:
                  description: When a move may start. The default is always. It never holds back a rollback.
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
                onFailure:
                  description: Whether a failure returns the resources, or leaves them where they are.
                  type: string
                  enum: [Rollback, Halt]
                  default: Rollback
                paused:
                  description: Start no new step. Only an abort is still carried out.
                  type: boolean
            status:
              description: Where the rollout stands. It holds counts and a few names, whatever the size.
              type: object
              properties:
                observedGeneration: {type: integer, format: int64, description: The generation that this is of.}
                operatorVersion: {type: string, description: The version of Baton.}
                targetVersion: {type: string, description: The owner id that is wanted.}
                observedVersion: {type: string, description: "The owner id that has everything, if one does."}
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
                  description: Pending, Progressing, Paused, Completed, RollingBack, RolledBack or Halted.
                  type: string
                  maxLength: 32
                request:
                  description: Set by a command, and removed by the controller when it acts on it.
                  type: string
                  enum: [Promote, Abort, Retry]
                wave: {type: integer, description: "The current wave, from 1."}
                stage:
                  description: Within the wave, Moving, Soaking or AwaitingPromotion; after the last, Finishing.
                  type: string
                deadline: {type: string, format: date-time, description: When the present wait ends.}
                waveStartedAt: {type: string, format: date-time, description: When this wave's first move began.}
                soakStartedAt: {type: string, format: date-time, description: When this wave's soak began.}
                checkUnavailableSince: {type: string, format: date-time, description: Since when a check has no result.}
                unhealthyPeriods:
                  description: By resource or check, the unhealthy periods in this wave.
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      since: {type: string, format: date-time, description: When the current period began.}
                      count: {type: integer}
                      unhealthyMs: {type: integer, description: The total length of the soak's ended periods.}
                      message: {type: string}
                ownerDownSince: {type: string, format: date-time, description: Since when the new version is not running.}
                ownerStops: {type: integer, description: How often it has stopped during this wave.}
                waves:
                  description: Each wave's size now, and how much of it has moved.
                  type: array
                  items:
                    type: object
                    properties:
                      size: {type: integer}
                      moved: {type: integer}
                counts:
                  description: Resources. The total leaves out the pinned, and those of other owners.
                  type: object
                  properties:
                    total: {type: integer}
                    moved: {type: integer}
                    moving: {type: integer}
                    pinned: {type: integer}
                    other: {type: integer}
                owners:
                  description: The old and the new version.
                  type: array
                  items:
                    type: object
                    properties:
                      id: {type: string}
                      state: {type: string}
                      resources: {type: integer}
                      healthy: {type: integer}
                inFlight:
                  description: The resources that are being waited for.
                  type: array
                  items:
                    type: object
                    properties:
                      resource: {type: string}
                      state: {type: string, description: "Chosen, Moving, AwaitingRestart, Checking, Returning or Recovering."}
                      again: {type: boolean, description: "Its move had ended, and it has changed since."}
                      unhealthyAtMove: {type: boolean, description: The resource was unhealthy when it moved.}
                      since: {type: string, format: date-time}
                      healthySince: {type: string, format: date-time, description: When health.settle began.}
                      unhealthySince: {type: string, format: date-time, description: When the current unhealthy period began.}
                      unhealthyMs: {type: integer, description: The total length of its earlier unhealthy periods.}
                      message: {type: string}
                sickBefore:
                  description: The resources that were unhealthy under the old version. They move last, and cannot fail the rollout.
                  type: object
                  properties:
                    count: {type: integer}
                    names: {type: array, items: {type: string}}
                hadWorkloads:
                  description: The resources of inFlight and unhealthyPeriods that had workloads under the old version, each with a hash of its spec.
                  type: object
                  additionalProperties: {type: integer}
                acknowledged:
                  description: Shared or untied objects that a promotion has accepted.
                  type: array
                  items: {type: string}
                rollback:
                  description: How far a rollback has come.
                  type: object
                  properties:
                    total: {type: integer}
                    returned: {type: integer}
                    healthyAgain: {type: integer}
                    unchecked: {type: integer, description: "Returned unhealthy, and too many to follow."}
                history:
                  description: The last ten rollouts of this object, newest first.
                  type: array
                  items:
                    type: object
                    properties:
                      from: {type: string}
                      to: {type: string}
                      phase: {type: string}
                      reason: {type: string, description: Why it failed.}
                      message: {type: string}
                      startedAt: {type: string, format: date-time}
                      finishedAt: {type: string, format: date-time}
