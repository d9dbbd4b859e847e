name: grafana
evidence: source
versions: ["5.24.0"]
images: [ghcr.io/grafana/grafana-operator]
refuse: >-
  dashboards and alert routes choose their Grafanas by label, so Baton cannot keep them with one
  owner. A version that misses a route removes it from the live notification policy, and one that
  sees everything writes to Grafana over HTTP. Upgrade it without Baton
kinds:
- resource: grafanas.grafana.integreatly.org
- resource: grafanadashboards.grafana.integreatly.org
- resource: grafananotificationpolicies.grafana.integreatly.org
- resource: grafananotificationpolicyroutes.grafana.integreatly.org
