apiVersion: v2
name: tested
description: Has a hook that is a bare pod, and tests that are a pod and a Job.
version: 0.1.0
