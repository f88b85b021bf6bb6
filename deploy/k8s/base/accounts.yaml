# Belfry never calls the Kubernetes API, so neither account has a role or a mounted token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: belfry
automountServiceAccountToken: false
---
# Apart, so that workload identity can let the push executors, and nothing else, send.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: belfry-push
automountServiceAccountToken: false
