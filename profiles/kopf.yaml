name: kopf
evidence: source
versions: ["1.44.6"]
notes: >-
  For an operator that is written with kopf. Name its kinds with --resource, and run it with
  --standalone, since two peers of equal priority both pause. Only a restart stops the timers and
  daemons of a lost resource, and runs the resume handlers of a gained one. Do not use it if the
  operator cleans up in a raw event handler or renders from an index: both take a lost resource for
  a deleted one.
otherKinds:
  wake: restart
  restartAfterLoss: true
