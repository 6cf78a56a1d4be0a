apiVersion: v2
name: sluice
description: An event-driven Kubernetes node-pool autoscaler for OVHcloud, OpenStack Magnum and Cluster API
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [autoscaler, knative, cloudevents]
annotations:
  licenses: Apache-2.0
