# Two hosts on RabbitMQ. Before applying it, build the image from the Dockerfile, and make the rest:
#
#   kubectl create secret generic wasmworker --from-literal=broker-url=amqp://… --from-literal=token=…
#   kubectl create configmap wasmworker-modules --from-file=handler.wasm
#
# A changed module is swapped in with no restart. A ConfigMap holds 1 MiB; for a larger module, such as
# one in Go, use an oci:// address.
apiVersion: v1
kind: ConfigMap
metadata:
  name: wasmworker
data:
  wasmworker.yaml: |
    drain_timeout: 30s
    workers:
      jobs:
        module: /modules/handler.wasm
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wasmworker
spec:
  replicas: 2
  selector:
    matchLabels: {app: wasmworker}
  template:
    metadata:
      labels: {app: wasmworker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9470"}
    spec:
      # drain_timeout, and 15 s for the broker to take the last acknowledgements.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: wasmworker
          image: wasmworker:latest
          imagePullPolicy: IfNotPresent
          args: [run, --json]
          env:
            - name: WASMWORKER_BROKER__URL
              valueFrom: {secretKeyRef: {name: wasmworker, key: broker-url}}
            - name: WASMWORKER_HTTP__TOKEN
              valueFrom: {secretKeyRef: {name: wasmworker, key: token}}
          ports:
            - {name: http, containerPort: 9470}
          # Modules compile before the port opens.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # It answers all through a drain, and while the broker is away: a restart would mend neither.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # The broker gets 2 s to answer.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/wasmworker, readOnly: true}
            - {name: modules, mountPath: /modules, readOnly: true}
            - {name: data, mountPath: /var/lib/wasmworker}
      volumes:
        - {name: config, configMap: {name: wasmworker}}
        - {name: modules, configMap: {name: wasmworker-modules}}
        # Only a cache, since the queues are on RabbitMQ. The embedded broker needs a lasting volume.
        - {name: data, emptyDir: {}}
