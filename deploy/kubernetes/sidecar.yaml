# The proxy in A's own pod, with the embedded store. It is a StatefulSet because a ledger must
# outlive its pod: before scaling down, wait until the pod that goes has no open item.
# First: kubectl create secret generic backorder --from-literal=token=...
apiVersion: v1
kind: ConfigMap
metadata: {name: backorder-sidecar}
data:
  backorder.yaml: |
    listen: 127.0.0.1:20880
    admin:
      listen: 0.0.0.0:9880
      token: ${BACKORDER_TOKEN}
    store:
      path: /var/lib/backorder/ledger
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
metadata: {name: consumer}
spec:
  clusterIP: None
  selector: {app: consumer}
  ports: [{name: admin, port: 9880}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: consumer}
spec:
  serviceName: consumer
  replicas: 1
  selector:
    matchLabels: {app: consumer}
  template:
    metadata:
      labels: {app: consumer}
    spec:
      terminationGracePeriodSeconds: 60
      securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
      # As a native sidecar it is ready before A starts, and stops after A has.
      initContainers:
        - name: backorder
          image: backorder:0.1.0
          restartPolicy: Always
          ports: [{name: admin, containerPort: 9880}]
          env:
            - name: BACKORDER_TOKEN
              valueFrom:
                secretKeyRef: {name: backorder, key: token}
          volumeMounts:
            - {name: settings, mountPath: /etc/backorder, readOnly: true}
            - {name: ledger, mountPath: /var/lib/backorder}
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
      containers:
        - name: consumer
          image: your-consumer:1.0.0
          env:
            # 2130706433 is 127.0.0.1, which Java Dubbo will not dial by that name.
            - name: JAVA_TOOL_OPTIONS
              value: -Dcom.acme.OrderService=dubbo://2130706433:20880?heartbeat=1000&dubbo.application.least-reconnect-duration=1000
      volumes:
        - name: settings
          configMap: {name: backorder-sidecar}
  volumeClaimTemplates:
    - metadata: {name: ledger}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
