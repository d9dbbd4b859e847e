apiVersion: v2
name: baton
description: Upgrades Kubernetes operators, and the things they run, one resource at a time
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [operator, rollout, upgrade]
annotations:
  licenses: Apache-2.0
