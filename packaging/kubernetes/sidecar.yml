# ketamux in each pod of an application, which finds it at 127.0.0.1:11211. It needs Kubernetes 1.29 or later.
# The proxies find each other through memcached, and need no rights in the cluster: see docs/proxies.md.
# For a fleet, take `fleet` and the service account from tier.yml. The application then has those rights too.
apiVersion: v1
kind: ConfigMap
metadata: {name: ketamux-sidecar}
data:
  ketamux.yml: |
    listen: 127.0.0.1:11211
    admin: 0.0.0.0:11280
    backends:
      - {discover: srv, address: "_memcache._tcp.memcached.${NAMESPACE}.svc.cluster.local."}
    state_dir: /var/lib/ketamux    # keeps more hits through a restart of the container
    watch_config: true
    log: {format: json}
    limits: {memory: 64MiB}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: application}
spec:
  replicas: 3
  selector: {matchLabels: {app: application}}
  template:
    metadata: {labels: {app: application}}
    spec:
      initContainers:
        - name: ketamux
          image: ketamux    # yours, from packaging/Dockerfile
          restartPolicy: Always    # so it starts before the application, and stops after it
          args: [-c, /etc/ketamux/ketamux.yml, --expand-env]
          env:
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports: [{name: admin, containerPort: 11280}]
          # Not /readyz: the application should run even while its cache is down.
          startupProbe: {httpGet: {path: /healthz, port: admin}, periodSeconds: 1, failureThreshold: 30}
          livenessProbe: {httpGet: {path: /healthz, port: admin}}
          resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 128Mi}}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:    # with no subPath, which Kubernetes never updates
            - {name: ketamux-config, mountPath: /etc/ketamux}
            - {name: ketamux-state, mountPath: /var/lib/ketamux}
            - {name: ketamux-tmp, mountPath: /tmp}    # for lists of keys, while items are moved
      containers:
        - name: application
          image: application    # yours
      volumes:
        - {name: ketamux-config, configMap: {name: ketamux-sidecar}}
        - {name: ketamux-state, emptyDir: {}}
        - {name: ketamux-tmp, emptyDir: {}}
