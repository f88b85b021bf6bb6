apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: belfry
  labels:
    app.kubernetes.io/name: belfry
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: belfry
  podMetricsEndpoints:
    - port: admin
      interval: 15s
