name: external-dns
evidence: source
versions: ["0.22.0"]
images: [registry.k8s.io/external-dns/external-dns]
refuse: >-
  it compares all DNSEndpoints with the whole DNS zone, so a version that sees only some deletes the
  records of the rest, and two that see all both write the zone. Upgrade it without Baton, with the
  Recreate strategy
kinds:
- resource: dnsendpoints.externaldns.k8s.io
