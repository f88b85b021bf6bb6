apiVersion: apps/v1
kind: Deployment
metadata:
  name: belfry-api
  labels:
    app.kubernetes.io/component: api
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      app.kubernetes.io/component: api
  template:
    metadata:
      labels:
        app.kubernetes.io/component: api
    spec:
      serviceAccountName: belfry
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # above BELFRY_DRAIN_TIMEOUT
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: api
      containers:
        - name: api
          image: belfry
          command: [belfry-api]
          envFrom:
            - configMapRef: { name: belfry }
          env:
            - { name: BELFRY_LISTEN, value: "0.0.0.0:8080" }
            - { name: BELFRY_API_KEY_FILE, value: /etc/belfry/api/api-key }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: admin, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop: # Requests keep coming until every node has seen the endpoint go.
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 100m, memory: 32Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: servers, mountPath: /etc/belfry/servers, readOnly: true }
            - { name: api, mountPath: /etc/belfry/api, readOnly: true }
      volumes:
        - name: servers
          secret: { secretName: belfry-servers, defaultMode: 0440 }
        - name: api
          secret: { secretName: belfry-api, defaultMode: 0440 }
---
apiVersion: v1
kind: Service
metadata:
  name: belfry-api
  labels:
    app.kubernetes.io/component: api
spec:
  selector:
    app.kubernetes.io/component: api
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: belfry-api
  labels:
    app.kubernetes.io/component: api
spec:
  maxUnavailable: 1
  # An outage of MongoDB makes every pod unready, and should not also block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: api
