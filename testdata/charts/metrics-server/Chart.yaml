apiVersion: v2
name: metrics-server
description: Brings the APIService v1beta1.metrics.k8s.io, as metrics-server does.
version: 0.1.0
