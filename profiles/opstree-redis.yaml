name: opstree-redis
evidence: source
versions: ["0.26.0"]
images: [quay.io/opstree/redis-operator]
notes: >-
  With the marks, a RedisSentinel and its RedisReplication may have different owners. Only a
  RedisCluster reports its health, so give a rollout of the other kinds its own.
kinds:
- resource: redisclusters.redis.redis.opstreelabs.in
  view: paused
  pause: {annotation: rediscluster.opstreelabs.in/skip-reconcile, value: "true"}
  ties:
  - {name: "persistentvolumeclaims/*-{name}-leader-*", selector: redis_setup_type=cluster}
  - {name: "persistentvolumeclaims/*-{name}-follower-*", selector: redis_setup_type=cluster}
  healthy: [.status.state=Ready]
  failed: [.status.state=Failed]
  busy: [.status.state=Initializing, .status.state=Bootstrap]
- resource: redis.redis.redis.opstreelabs.in
  view: paused
  pause: {annotation: redis.opstreelabs.in/skip-reconcile, value: "true"}
  ties:
  - {label: app, selector: redis_setup_type=standalone}
- resource: redisreplications.redis.redis.opstreelabs.in
  view: paused
  pause: {annotation: redisreplication.opstreelabs.in/skip-reconcile, value: "true"}
  ties:
  - {label: app, selector: redis_setup_type=replication}
- resource: redissentinels.redis.redis.opstreelabs.in
  view: paused
  pause: {annotation: redissentinel.opstreelabs.in/skip-reconcile, value: "true"}
electionLeases: [6cab913b.redis.opstreelabs.in]
