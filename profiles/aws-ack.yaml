name: aws-ack
evidence: source
versions: ["0.61.0"]
notes: >-
  For any of the AWS Controllers for Kubernetes that is built on this release of their runtime. Name
  every kind of the service with --resource, as both versions would act on the others, and the Lease
  with --election-lease if leader election is on. The mark needs the feature gate ReadOnlyResources,
  which is on by default. The other version still reads from AWS. A controller does not notice that
  the mark has gone, so it is restarted after a gain.
otherKinds:
  view: paused
  pause: {annotation: services.k8s.aws/read-only, value: "true"}
  wake: restart
  healthy: [ACK.ResourceSynced=True]
  failed: [ACK.Terminal=True]
  busy: [ACK.ResourceSynced!=True]
