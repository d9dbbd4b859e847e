apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedoperators.baton.dev
spec:
  group: baton.dev
  scope: Namespaced
  names:
    kind: ManagedOperator
    listKind: ManagedOperatorList
    plural: managedoperators
    singular: managedoperator
    categories: [baton]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Current, type: string, jsonPath: .status.currentVersion}
        - {name: Target, type: string, jsonPath: .status.targetVersion}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Progressing")].message
      schema:
        openAPIV3Schema:
          description: Rolls out each new version of an operator's workload, in waves.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
              message: the name must be a DNS label, since it names the operator
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The operator, and how to upgrade it.
              type: object
              required: [workload]
              x-kubernetes-validations:
                - rule: has(self.profile) != has(self.settings)
                  message: give either profile or settings
              properties:
                workload:
                  description: The operator's workload, in this namespace.
                  type: object
                  required: [kind, name]
                  x-kubernetes-validations:
                    - rule: self.kind == oldSelf.kind && self.name == oldSelf.name
                      message: the workload cannot change; run `baton unmanage` first
                  properties:
                    kind: {description: The workload's kind., type: string, enum: [Deployment, StatefulSet]}
                    name:
                      description: The workload's name.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    container:
                      description: The operator's container, if there are several.
                      type: string
                      maxLength: 63
                profile:
                  description: The name of a built-in profile.
                  type: string
                  maxLength: 63
                settings:
                  description: A whole profile, in place of a built-in one.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                sidecar:
                  description: The sidecar's flags of the same names. A pod gets them when it is created.
                  type: object
                  default: {}
                  x-kubernetes-validations:
                    - rule: >-
                        has(self.keyPrefix) == has(oldSelf.keyPrefix) &&
                        (!has(self.keyPrefix) || self.keyPrefix == oldSelf.keyPrefix)
                      message: keyPrefix cannot change; run `baton unmanage` first
                  properties:
                    keyPrefix: {description: The prefix of the ownership keys., type: string, maxLength: 253}
                    leaseDuration: &duration {description: A duration., type: string, maxLength: 32}
                    writeTimeout: *duration
                    quietPeriod: *duration
                    quietTimeout: *duration
                    busyTimeout: *duration
                    restartInterval: *duration
                preview:
                  description: Whether each new version is previewed first.
                  type: boolean
                  default: true
                approval:
                  description: >-
                    When a rollout waits to be resumed: never (Automatic), always (Manual), or if the
                    preview finds or cannot rule out a restart, a delete or a rejected write
                    (OnDisruption).
                  type: string
                  enum: [Automatic, Manual, OnDisruption]
                  default: Automatic
                rollout:
                  description: The fields of the same names for each OperatorRollout.
                  type: object
                  properties:
                    waves: &list
                      description: As in an OperatorRollout.
                      type: array
                      maxItems: 20
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    checks: *list
                    health: &object
                      description: As in an OperatorRollout.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    window: *object
                    maxInFlight: {description: As in an OperatorRollout., type: integer}
                    onFailure: {description: As in an OperatorRollout., type: string}
            status:
              description: Which versions run, and what the upgrade waits for.
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                operatorVersion: {type: string}
                targetVersion: {description: The version that the workload has., type: string}
                currentVersion: {description: The version that gets new resources., type: string}
                observedVersion: {description: The current version after a complete upgrade., type: string}
                phase:
                  type: string
                  enum: [Starting, Ready, Upgrading, Failed, Blocked, NotInstalled, Removing, Released]
                rollout: {description: The name of the OperatorRollout., type: string}
                keptVersions:
                  description: The versions that Baton keeps running in Deployments of its own.
                  type: array
                  items: {type: string}
                lostPermissions:
                  description: What the old version may no longer do.
                  type: array
                  items: {type: string}
                podMissingSince: {description: Since when the workload has had no pod of its template., type: string, format: date-time}
                registeredAt: {description: When the webhook was first registered., type: string, format: date-time}
                conditions:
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
