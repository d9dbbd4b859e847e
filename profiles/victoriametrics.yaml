name: victoriametrics
evidence: source
versions: ["0.74.1"]
images: [docker.io/victoriametrics/operator]
notes: >-
  The operator renders each workload's configuration from all the rules, scrapes and users that it
  sees, and changes things only through the API. So everything is visible, and the other version's
  writes are refused. Both versions write the status of those inputs, which are therefore shared.
kinds:
- resource: vmagents.operator.victoriametrics.com
  view: visible
  ties:
  - {label: app.kubernetes.io/instance, selector: app.kubernetes.io/name=vmagent}
  healthy: &healthy [.status.updateStatus=operational]
  failed: &failed [.status.updateStatus=failed]
  busy: &busy [.status.updateStatus=expanding]
- resource: vmalerts.operator.victoriametrics.com
  view: visible
  ties:
  - {label: app.kubernetes.io/instance, selector: app.kubernetes.io/name=vmalert}
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vmalertmanagers.operator.victoriametrics.com
  view: visible
  ties:
  - {label: app.kubernetes.io/instance, selector: app.kubernetes.io/name=vmalertmanager}
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vmauths.operator.victoriametrics.com
  view: visible
  ties:
  - {label: app.kubernetes.io/instance, selector: app.kubernetes.io/name=vmauth}
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vmsingles.operator.victoriametrics.com
  view: visible
  ties:
  - {label: app.kubernetes.io/instance, selector: app.kubernetes.io/name=vmsingle}
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vmclusters.operator.victoriametrics.com
  view: visible
  ties:
  - label: app.kubernetes.io/instance
    selector: app.kubernetes.io/name in (vminsert,vmselect,vmstorage)
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vmanomalies.operator.victoriametrics.com
  view: visible
  ties:
  - {label: app.kubernetes.io/instance, selector: app.kubernetes.io/name=vmanomaly}
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vmdistributed.operator.victoriametrics.com
  view: visible
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vlagents.operator.victoriametrics.com
  view: visible
  ties:
  - {label: app.kubernetes.io/instance, selector: app.kubernetes.io/name=vlagent}
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vlsingles.operator.victoriametrics.com
  view: visible
  ties:
  - {label: app.kubernetes.io/instance, selector: app.kubernetes.io/name=vlsingle}
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vlclusters.operator.victoriametrics.com
  view: visible
  ties:
  - label: app.kubernetes.io/instance
    selector: app.kubernetes.io/name in (vlinsert,vlselect,vlstorage)
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vldistributed.operator.victoriametrics.com
  view: visible
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vlogs.operator.victoriametrics.com
  view: visible
  ties:
  - {label: app.kubernetes.io/instance, selector: app.kubernetes.io/name=vlogs}
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vtsingles.operator.victoriametrics.com
  view: visible
  ties:
  - {label: app.kubernetes.io/instance, selector: app.kubernetes.io/name=vtsingle}
  healthy: *healthy
  failed: *failed
  busy: *busy
- resource: vtclusters.operator.victoriametrics.com
  view: visible
  ties:
  - label: app.kubernetes.io/instance
    selector: app.kubernetes.io/name in (vtinsert,vtselect,vtstorage)
  healthy: *healthy
  failed: *failed
  busy: *busy
electionLeases: [57410f0d.victoriametrics.com]
shared:
- vmrules.operator.victoriametrics.com/*=default
- vmusers.operator.victoriametrics.com/*=default
- vmalertmanagerconfigs.operator.victoriametrics.com/*=default
- vmanomalyconfigs.operator.victoriametrics.com/*=default
- vmprobes.operator.victoriametrics.com/*=default
- vmnodescrapes.operator.victoriametrics.com/*=default
- vmpodscrapes.operator.victoriametrics.com/*=default
- vmservicescrapes.operator.victoriametrics.com/*=default
- vmstaticscrapes.operator.victoriametrics.com/*=default
- vmscrapeconfigs.operator.victoriametrics.com/*=default
