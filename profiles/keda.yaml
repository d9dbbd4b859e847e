name: keda
evidence: source
versions: ["2.20.2"]
images: [ghcr.io/kedacore/keda]
refuse: >-
  nothing on a scaled workload names its ScaledObject, so Baton cannot tell which version may scale
  it. Hiding a ScaledObject also breaks the metrics of its autoscaler, and the pause annotation does
  not stop the polling. Upgrade it without Baton
kinds:
- resource: scaledobjects.keda.sh
- resource: scaledjobs.keda.sh
