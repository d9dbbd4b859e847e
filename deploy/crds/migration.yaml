apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: groupmigrations.baton.dev
spec:
  group: baton.dev
  scope: Cluster
  names:
    kind: GroupMigration
    listKind: GroupMigrationList
    plural: groupmigrations
    singular: groupmigration
    categories: [baton]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Kind, type: string, jsonPath: .spec.from.kind}
        - {name: To, type: string, jsonPath: .spec.to.group}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Migrated, type: integer, jsonPath: .status.counts.migrated}
        - {name: Total, type: integer, jsonPath: .status.counts.total}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Progressing")].message
      schema:
        openAPIV3Schema:
          description: >-
            Moves the resources of one kind to another API group, with their children. Only a cluster
            administrator should be allowed to write one.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What to move, and what becomes of the old resources.
              type: object
              required: [from, to]
              x-kubernetes-validations:
                - rule: self.from.group != self.to.group || self.from.kind != self.to.kind
                  message: from and to are the same kind; set to.group to the new API group
                  fieldPath: .to
                - rule: >-
                    self.from.group == oldSelf.from.group && self.from.kind == oldSelf.from.kind &&
                    self.to.group == oldSelf.to.group && self.to.kind == oldSelf.to.kind
                  message: the two kinds cannot change; make another GroupMigration
              properties:
                from:
                  description: The old kind, which a CRD defines.
                  type: object
                  required: [group, version, kind]
                  properties: &kind
                    group:
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: self.matches('^[a-z0-9][-a-z0-9]*([.][-a-z0-9]+)+$')
                          message: write a CRD's group, such as example.com, without a version
                    version: {type: string, maxLength: 63, pattern: "^[a-z][-a-z0-9]*$"}
                    kind: {type: string, maxLength: 63, pattern: "^[A-Za-z][-A-Za-z0-9]*$"}
                to:
                  description: The new kind, of the same scope.
                  type: object
                  required: [group, version, kind]
                  properties: *kind
                targetVersion:
                  description: What the status reports as its version. The default is to.version.
                  type: string
                  minLength: 1
                  maxLength: 128
                children:
                  description: The kinds whose objects may be re-parented. The default is every kind.
                  type: array
                  maxItems: 256
                  x-kubernetes-list-type: set
                  items: {type: string, minLength: 1, maxLength: 320}
                adopt:
                  description: Children that no ownerReference ties to their resource.
                  type: array
                  maxItems: 256
                  items:
                    type: object
                    required: [resource]
                    x-kubernetes-validations:
                      - rule: has(self.name) != has(self.label)
                        message: give a name or a label, and not both
                    properties:
                      resource: {type: string, minLength: 1, maxLength: 320, description: "Their kind, such as services."}
                      name:
                        description: The child's name, in which $(NAME) stands for its resource's.
                        type: string
                        minLength: 1
                        maxLength: 260
                      label:
                        description: A KEY whose value is the resource's name, or KEY=VALUE.
                        type: string
                        minLength: 1
                        maxLength: 400
                      parent:
                        description: The resource, if the rule does not name it and the namespace has several.
                        type: string
                        minLength: 1
                        maxLength: 253
                renameKeys:
                  description: Prefixes to replace in the copy's labels, annotations and finalizers.
                  type: object
                  maxProperties: 64
                  additionalProperties: {type: string, maxLength: 317}
                fields:
                  description: >-
                    How the copy's fields differ. A path is like .spec.solvers[].name, where [] stands
                    for every item of a list. The paths of all three name fields of the old kind.
                  type: object
                  properties:
                    rename:
                      description: The new path of each field that moves.
                      type: object
                      maxProperties: 64
                      additionalProperties: &path
                        type: string
                        maxLength: 256
                        pattern: ^([.][-_A-Za-z0-9]+(\[])?)*[.][-_A-Za-z0-9]+$
                    drop:
                      description: The fields that are not copied.
                      type: array
                      maxItems: 64
                      items: *path
                    rewriteGroup:
                      description: The fields in which the old group, or an apiVersion of it, becomes the new one.
                      type: array
                      maxItems: 64
                      items: *path
                    groups:
                      description: What rewriteGroup replaces, and with what. The default is from.group with to.group.
                      type: object
                      maxProperties: 16
                      additionalProperties: {type: string, maxLength: 253}
                holdAnnotations:
                  description: >-
                    Annotations that pause the operators. They stay on the old resource, and are on the
                    copy until its status and children are in place.
                  type: object
                  maxProperties: 16
                  additionalProperties: {type: string, maxLength: 1024}
                newOperatorStopped:
                  description: >-
                    Your word that the new operator does not run. Without this or holdAnnotations, a
                    resource that has a status is not copied.
                  type: boolean
                waitFor:
                  description: The new operator's verdict on each resource.
                  type: object
                  properties:
                    condition:
                      description: The type of a condition that must be True.
                      type: string
                      maxLength: 316
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9_./]*$
                    timeout:
                      description: After this long the migration is Degraded, and waits on.
                      type: string
                      maxLength: 32
                      default: 30m
                      x-kubernetes-validations:
                        - rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$')
                          message: write a duration with a unit, such as 30s, 15m or 1h30m
                retire:
                  description: Keep the old resources, delete them (Resources), or their CRD too (Definition).
                  type: string
                  enum: [Keep, Resources, Definition]
                  default: Keep
                paused:
                  description: Start no new step.
                  type: boolean
            status:
              description: Where the migration stands. It holds counts and a few names, whatever the size.
              type: object
              properties:
                observedGeneration: {type: integer, format: int64, description: The generation that this is of.}
                operatorVersion: {type: string, description: The version of Baton.}
                targetVersion: {type: string, description: The version that is wanted.}
                observedVersion: {type: string, description: "The same, once everything is in place."}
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
                  description: Migrating, Waiting, Verifying, Retiring, Completed, Blocked or Paused.
                  type: string
                deadline: {type: string, format: date-time, description: When the wait for the new operator is overdue.}
                newOperatorStoppedAt:
                  description: When spec.newOperatorStopped was first seen. A later write of a new resource's status refutes it.
                  type: string
                  format: date-time
                counts:
                  description: Old resources. One that was deleted by hand counts as migrated and retired.
                  type: object
                  properties:
                    total: {type: integer}
                    migrated: {type: integer}
                    waiting: {type: integer}
                    retired: {type: integer}
                    obstacles: {type: integer}
                obstacles:
                  description: The first ten. Any of them stops all retiring.
                  type: array
                  items:
                    type: object
                    properties:
                      object: {type: string}
                      reason: {type: string}
                      message: {type: string}
                takenBack:
                  description: A child that has lately pointed at its old resource again.
                  type: object
                  properties:
                    child: {type: string}
                    time: {type: string, format: date-time}
                check:
                  description: The live read that comes before retiring.
                  type: object
                  properties:
                    of: {type: string, description: Resources or Definition.}
                    after: {type: string, format: date-time, description: A read must have begun after this.}
