# An application with ketamux in each of its pods, beside the chart's release `cache`: see docs/kubernetes.md.
# Sidecars need no rights in the cluster, since they agree with the tier through the servers. Keep the tier: the
# stewards ask it. A sidecar's admin port has no token, and so refuses changes.
apiVersion: apps/v1
kind: Deployment
metadata: {name: application}
spec:
  replicas: 2
  selector: {matchLabels: {app: application}}
  template:
    metadata:
      labels: {app: application, ketamux-sidecar: cache}    # for the NetworkPolicy
    spec:
      initContainers:
        - name: ketamux
          image: REGISTRY/ketamux:0.2.0
          restartPolicy: Always    # so it starts before the application, and stops after it
          args: [-c, /etc/ketamux/ketamux.yml]
          ports: [{name: admin, containerPort: 11280}]
          # Not /readyz: the application should run even while its cache is down.
          startupProbe: {httpGet: {path: /healthz, port: admin}, periodSeconds: 1, failureThreshold: 30}
          livenessProbe: {httpGet: {path: /healthz, port: admin}, timeoutSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 128Mi}}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:    # with no subPath, which Kubernetes never updates
            - {name: ketamux-config, mountPath: /etc/ketamux}
            - {name: ketamux-state, mountPath: /var/lib/ketamux}
            - {name: ketamux-tmp, mountPath: /tmp}
      containers:
        - {name: application, image: application}    # yours; its cache is at 127.0.0.1:11211
      volumes:
        - {name: ketamux-config, configMap: {name: cache-sidecar}}
        - {name: ketamux-state, emptyDir: {}}
        - {name: ketamux-tmp, emptyDir: {}}
