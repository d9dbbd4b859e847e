name: cert-manager
evidence: run
versions: ["1.20.3", "1.21.1"]
images: [quay.io/jetstack/cert-manager-controller]
notes: >-
  The operator has no pause mark, and calls a signer before any write that could be refused. So a
  Certificate is hidden, with all that it leads to. Issuers stay visible, as both versions sign
  with them. Only the controller is upgraded in waves: the webhook and the CA injector change when
  the new manifest is applied. A version is restarted before it deletes a CertificateRequest that
  it has gained, as after a renewal. The run had self-signed Issuers; ACME was only
  read from the source. The controller looks up a route to a public address when it starts. Where
  a preview sees that fail, it says Unknown in place of Unchanged.
kinds:
- resource: certificates.cert-manager.io
  ties:
  - annotation: cert-manager.io/certificate-name
  healthy: [Ready=True]
  failed: [Issuing=False]
  busy: [Issuing=True]
- resource: certificaterequests.cert-manager.io
  follows: owner
- resource: orders.acme.cert-manager.io
  follows: owner
- resource: challenges.acme.cert-manager.io
  follows: owner
- resource: issuers.cert-manager.io
  view: visible
  healthy: [Ready=True]
- resource: clusterissuers.cert-manager.io
  scope: Cluster
  view: visible
  healthy: [Ready=True]
electionLeases: [kube-system/cert-manager-controller]
