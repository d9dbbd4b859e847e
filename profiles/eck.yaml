name: eck
evidence: source
versions: ["7b93383d8"]
images: [docker.elastic.co/eck/eck-operator]
notes: >-
  Nothing is hidden, since Elastic's operator deletes the Secrets and revokes the API keys of a
  cluster that it cannot see. The mark is not pause-orchestration, which still lets it call
  Elasticsearch. Agents, Logstashes, policies and remote clusters write Secrets of the clusters that
  they use, so move them in the same wave as those.
kinds:
- resource: elasticsearches.elasticsearch.k8s.elastic.co
  view: paused
  pause: &unmanaged {annotation: eck.k8s.elastic.co/managed, value: "false"}
  ties:
  - label: eck.k8s.elastic.co/owner-name
    namespaceLabel: eck.k8s.elastic.co/owner-namespace
    selector: eck.k8s.elastic.co/owner-kind=Elasticsearch
  - label: elasticsearch.k8s.elastic.co/cluster-name
  healthy: [.status.phase=Ready, .status.health=green]
  failed: [.status.phase=Invalid, .status.phase=Stalled]
  busy: [.status.phase=ApplyingChanges, .status.phase=MigratingData]
- resource: elasticsearchautoscalers.autoscaling.k8s.elastic.co
  view: paused
  pause: *unmanaged
  follows: .spec.elasticsearchRef.name
- resource: kibanas.kibana.k8s.elastic.co
  view: paused
  pause: *unmanaged
  follows: .spec.elasticsearchRef.name
  parentNamespace: .spec.elasticsearchRef.namespace
  ties:
  - label: eck.k8s.elastic.co/owner-name
    namespaceLabel: eck.k8s.elastic.co/owner-namespace
    selector: eck.k8s.elastic.co/owner-kind=Kibana
  healthy: [.status.health=green]
- resource: apmservers.apm.k8s.elastic.co
  view: paused
  pause: *unmanaged
  follows: .spec.elasticsearchRef.name
  parentNamespace: .spec.elasticsearchRef.namespace
  ties:
  - label: eck.k8s.elastic.co/owner-name
    namespaceLabel: eck.k8s.elastic.co/owner-namespace
    selector: eck.k8s.elastic.co/owner-kind=ApmServer
  healthy: [.status.health=green]
- resource: enterprisesearches.enterprisesearch.k8s.elastic.co
  view: paused
  pause: *unmanaged
  follows: .spec.elasticsearchRef.name
  parentNamespace: .spec.elasticsearchRef.namespace
  ties:
  - label: eck.k8s.elastic.co/owner-name
    namespaceLabel: eck.k8s.elastic.co/owner-namespace
    selector: eck.k8s.elastic.co/owner-kind=EnterpriseSearch
  healthy: [.status.health=green]
- resource: beats.beat.k8s.elastic.co
  view: paused
  pause: *unmanaged
  follows: .spec.elasticsearchRef.name
  parentNamespace: .spec.elasticsearchRef.namespace
  ties:
  - label: eck.k8s.elastic.co/owner-name
    namespaceLabel: eck.k8s.elastic.co/owner-namespace
    selector: eck.k8s.elastic.co/owner-kind=Beat
  healthy: [.status.health=green]
- resource: elasticmapsservers.maps.k8s.elastic.co
  view: paused
  pause: *unmanaged
  follows: .spec.elasticsearchRef.name
  parentNamespace: .spec.elasticsearchRef.namespace
  ties:
  - label: eck.k8s.elastic.co/owner-name
    namespaceLabel: eck.k8s.elastic.co/owner-namespace
    selector: eck.k8s.elastic.co/owner-kind=ElasticMapsServer
  healthy: [.status.health=green]
- resource: agents.agent.k8s.elastic.co
  view: paused
  pause: *unmanaged
  ties:
  - label: eck.k8s.elastic.co/owner-name
    namespaceLabel: eck.k8s.elastic.co/owner-namespace
    selector: eck.k8s.elastic.co/owner-kind=Agent
  healthy: [.status.health=green]
- resource: logstashes.logstash.k8s.elastic.co
  view: paused
  pause: *unmanaged
  ties:
  - label: eck.k8s.elastic.co/owner-name
    namespaceLabel: eck.k8s.elastic.co/owner-namespace
    selector: eck.k8s.elastic.co/owner-kind=Logstash
  healthy: [.status.health=green]
- resource: packageregistries.packageregistry.k8s.elastic.co
  view: paused
  pause: *unmanaged
  ties:
  - label: eck.k8s.elastic.co/owner-name
    namespaceLabel: eck.k8s.elastic.co/owner-namespace
    selector: eck.k8s.elastic.co/owner-kind=PackageRegistry
  healthy: [.status.health=green]
- resource: stackconfigpolicies.stackconfigpolicy.k8s.elastic.co
  view: paused
  pause: *unmanaged
  ties:
  - label: eck.k8s.elastic.co/owner-name
    namespaceLabel: eck.k8s.elastic.co/owner-namespace
    selector: eck.k8s.elastic.co/owner-kind=StackConfigPolicy
  healthy: [.status.phase=Ready]
- resource: autoopsagentpolicies.autoops.k8s.elastic.co
  view: paused
  pause: *unmanaged
  ties:
  - label: eck.k8s.elastic.co/owner-name
    namespaceLabel: eck.k8s.elastic.co/owner-namespace
    selector: eck.k8s.elastic.co/owner-kind=AutoOpsAgentPolicy
  healthy: [.status.phase=Ready]
electionLeases: [elastic-operator-leader]
shared:
- configmaps/elastic-licensing=default
- secrets/elastic-webhook-server-cert=default
