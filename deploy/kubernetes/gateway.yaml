# Replicas of the proxy on one ledger in Redis, for any number of consumers.
# First: kubectl create secret generic backorder --from-literal=token=... --from-literal=redis=redis://...
apiVersion: v1
kind: ConfigMap
metadata: {name: backorder}
data:
  backorder.yaml: |
    listen: 0.0.0.0:20880
    admin:
      listen: 0.0.0.0:9880
      token: ${BACKORDER_TOKEN}
    store:
      redis: ${REDIS_URL}
    # The delay lets the Service stop sending new connections here. To A all replicas are one
    # address, which it must not be told is going away.
    drain: {delay: 5s, read_only: false}
    upstreams:
      orders:
        addresses: [orders:20880]
    routes:
      - name: push-orders
        service: com.acme.OrderService
        method: push
        request: {items: args.0.*, key: item.id}
        reply:
          rows:
            - {from: reply.done.*, key: row, verdict: SUCCESS}
            - {from: reply.failed.*, key: $key, reason: row, verdict: ERROR}
          unmentioned: BLOCKED
        resend: {mode: never}  # `subset`, once you know that B deduplicates items
---
apiVersion: v1
kind: Service
metadata: {name: backorder}
spec:
  selector: {app: backorder}
  ports:
    - {name: dubbo, port: 20880}
    - {name: admin, port: 9880}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: backorder}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: backorder}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: backorder}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: backorder}
  template:
    metadata:
      labels: {app: backorder}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: backorder}
      containers:
        - name: backorder
          image: backorder:0.1.0
          ports:
            - {name: dubbo, containerPort: 20880}
            - {name: admin, containerPort: 9880}
          env:
            - name: BACKORDER_TOKEN
              valueFrom:
                secretKeyRef: {name: backorder, key: token}
            - name: REDIS_URL
              valueFrom:
                secretKeyRef: {name: backorder, key: redis}
          volumeMounts:
            - {name: settings, mountPath: /etc/backorder, readOnly: true}
            - {name: memo, mountPath: /etc/backorder/data}
          startupProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: settings
          configMap: {name: backorder}
        - name: memo
          emptyDir: {}
