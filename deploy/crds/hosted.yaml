apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostedclusters.baton.dev
spec:
  group: baton.dev
  scope: Namespaced
  names:
    kind: HostedCluster
    listKind: HostedClusterList
    plural: hostedclusters
    singular: hostedcluster
    categories: [baton]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Version, type: string, jsonPath: .status.observedVersion}
        - {name: Target, type: string, jsonPath: .status.targetVersion}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - name: Available
          type: string
          jsonPath: .status.conditions[?(@.type=="Available")].status
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Progressing")].message
      schema:
        openAPIV3Schema:
          description: >-
            A Kubernetes control plane that runs as pods of this cluster. Change spec.release.image to
            upgrade it.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
              message: the name becomes part of a namespace's, so it has up to 63 characters and no dot
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The release to run, and how clients reach it.
              type: object
              required: [release]
              properties:
                release:
                  description: The release to run.
                  type: object
                  required: [image]
                  properties:
                    image:
                      description: >-
                        HOST/REPOSITORY:TAG or @DIGEST, from a repository that the controller allows.
                        A tag is resolved once, before its rollout begins.
                      type: string
                      minLength: 1
                      maxLength: 512
                      # No @ but a digest's, so that a password is never stored and reported.
                      pattern: ^[!-?A-~]+(@sha256:[0-9a-f]{64})?$
                pullSecret:
                  description: The login for the release's registry. It is not given to the pods.
                  type: object
                  required: [name]
                  properties:
                    name:
                      description: A Secret with a .dockerconfigjson, in this namespace.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                endpoint:
                  description: >-
                    Where clients reach the API server, for its certificate and the published
                    kubeconfig: https://HOST[:PORT], or HOST[:PORT], whose port is 6443 by default.
                    Baton does not route it. The default is the Service kube-apiserver.
                  type: string
                  maxLength: 270
                  pattern: ^(https://)?([a-zA-Z0-9]([-.a-zA-Z0-9]*[a-zA-Z0-9])?|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?$
                network:
                  description: The hosted cluster's addresses. Its two ranges cannot change once it runs.
                  type: object
                  properties:
                    podCIDR:
                      description: From /8 to /24. The default is 10.244.0.0/16.
                      type: string
                      pattern: ^([0-9]{1,3}[.]){3}[0-9]{1,3}/[0-9]{1,2}$
                    serviceCIDR:
                      description: From /12 to /28. The default is 10.96.0.0/12.
                      type: string
                      pattern: ^([0-9]{1,3}[.]){3}[0-9]{1,3}/[0-9]{1,2}$
                    advertiseAddress:
                      description: The IP address of the endpoint, for workers, if the endpoint is a name.
                      type: string
                      pattern: ^([0-9]{1,3}[.]){3}[0-9]{1,3}$
                snapshots:
                  description: The snapshots of etcd.
                  type: object
                  properties:
                    keep:
                      description: How many to keep. The default is 3.
                      type: integer
                      minimum: 1
                      maximum: 50
                    storageClassName:
                      description: A ReadWriteMany class for their claim, when it is created. The default is etcd's own class.
                      type: string
                      maxLength: 253
                progressDeadline:
                  description: A rollout that takes longer sets Degraded, and goes on.
                  type: string
                  default: 15m
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('1s')
                      message: must be at least 1s
                deletionPolicy:
                  description: >-
                    Retain keeps the plane's namespace, with its volumes and keys, when this is deleted.
                    Delete removes it.
                  type: string
                  enum: [Retain, Delete]
                  default: Retain
                paused:
                  description: Stops rollouts, repairs and renewals. The status is still kept up to date.
                  type: boolean
                  default: false
            status:
              description: What runs, and what has run.
              type: object
              properties:
                observedGeneration: {type: integer, format: int64, description: The generation that this is of.}
                operatorVersion: {type: string, description: The version of Baton.}
                targetVersion:
                  description: The version of the spec's release, or its image while that is not known.
                  type: string
                observedVersion: {type: string, description: The version that was last fully in place.}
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
                  description: Pending, RollingOut, Restoring, Completed, Unavailable, Blocked, Paused or Deleting.
                  type: string
                deadline: {type: string, format: date-time, description: "When the rollout, repair or deletion is overdue."}
                namespace: {type: string, description: Where the control plane runs.}
                volumes:
                  description: The UID of each volume claim that the plane keeps data on, by its name.
                  type: object
                  additionalProperties: {type: string}
                kubeconfig:
                  description: The administrator's kubeconfig, once it is published.
                  type: object
                  properties:
                    name: {type: string, description: "A Secret in this namespace, with the key kubeconfig."}
                snapshots:
                  description: The verified snapshots of etcd, newest first.
                  type: array
                  items:
                    type: object
                    properties: &snapshot
                      name: {type: string, pattern: "^[0-9]{8}-[0-9]{6}$"}
                      time: {type: string, format: date-time, description: When its Job completed.}
                      restoresSince: {type: integer, description: How often the plane has been restored since.}
                      image: {type: string, description: The release that it was taken under.}
                      digest: {type: string}
                      version: {type: string}
                      before: {type: string, description: "The release that it was taken for, unless it was requested."}
                      request: {type: string, description: "While it is taken, the snapshotRequest that it answers."}
                snapshotting:
                  description: The snapshot that is being taken.
                  type: object
                  properties: *snapshot
                snapshotRequest: {type: string, description: "Set by a command, and removed by the controller."}
                snapshotRefusal: {type: string, description: Why the last request gave no snapshot.}
                restore:
                  description: The restore under way. Set by a command, and removed by the controller.
                  type: object
                  required: [snapshot, clusterUID, requestedAt]
                  properties:
                    snapshot: {type: string}
                    clusterUID: {type: string, description: "This object's, so that a copy of the status asks for nothing."}
                    requestedAt: {type: string, format: date-time}
                    stage: {type: string, enum: [Verifying, Stopping, Staging, Replacing]}
                    member: {type: integer, minimum: 0, description: How many of etcd's members the stage is done with.}
                repairingSince:
                  description: Since when a completed release has not been in place and ready.
                  type: string
                  format: date-time
                repairs:
                  description: The latest run of drift repairs.
                  type: object
                  properties:
                    last: {type: string, description: The component.}
                    count: {type: integer, description: How many came within a minute of one another.}
                    time: {type: string, format: date-time}
                components:
                  description: The Deployments, StatefulSets and Jobs of the newest release, in order.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      level: {type: integer}
                      state: {type: string, description: "Waiting, Updating, NotReady or Ready."}
                      message: {type: string}
                version:
                  description: The releases that have been rolled out.
                  type: object
                  properties:
                    history:
                      description: Newest first, up to 50. A release that was refused is not here.
                      type: array
                      items:
                        type: object
                        required: [state, image, version]
                        properties:
                          state:
                            description: Completed once every component ran this release and was ready.
                            type: string
                            enum: [Partial, Completed]
                          image: {type: string, description: As the spec named it.}
                          digest: {type: string, description: What that resolved to.}
                          version: {type: string}
                          restoredFrom: {type: string, description: The snapshot that this release began on.}
                          restoreRequestedAt: {type: string, format: date-time}
                          startedTime: {type: string, format: date-time}
                          completionTime: {type: string, format: date-time, description: Absent while Partial.}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostedcontrolplanes.baton.dev
spec:
  group: baton.dev
  scope: Namespaced
  names:
    kind: HostedControlPlane
    listKind: HostedControlPlaneList
    plural: hostedcontrolplanes
    singular: hostedcontrolplane
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Version, type: string, jsonPath: .status.version}
        - name: Available
          type: string
          jsonPath: .status.conditions[?(@.type=="Available")].status
        - name: Progressing
          type: string
          jsonPath: .status.conditions[?(@.type=="Progressing")].status
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            What runs in a hosted plane's namespace. Baton derives it from a HostedCluster, undoes edits
            to it, and ignores any other.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The release of the HostedCluster's newest history entry.
              type: object
              required: [releaseImage]
              properties:
                releaseImage: {type: string, description: "The release to run, by its digest."}
            status:
              description: The release that was last rolled out.
              type: object
              properties:
                observedGeneration: {type: integer, format: int64, description: The generation that this is of.}
                operatorVersion: {type: string, description: The version of Baton.}
                releaseImage: {type: string, description: "The last release that every component ran, and was ready on."}
                version: {type: string, description: Its version.}
                workloads:
                  description: Its Deployments and StatefulSets, on which Available rests.
                  type: array
                  items: {type: string}
                conditions:
                  description: Available and Progressing.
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
