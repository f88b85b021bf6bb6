# Queues reminders as they are stored, for those due within a minute or two. It needs a MongoDB
# replica set. The CronJob stays, and covers for the watcher while that restarts.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

labels:
  - pairs:
      app.kubernetes.io/name: belfry
    includeSelectors: true

resources:
  - watcher.yaml
