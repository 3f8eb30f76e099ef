# ketamux as a tier of its own, which applications find at ketamux:11211.
apiVersion: v1
kind: ConfigMap
metadata: {name: ketamux}
data:
  ketamux.yml: |
    listen: 0.0.0.0:11211
    admin: 0.0.0.0:11280
    backends:
      - {discover: srv, address: "_memcache._tcp.memcached.${NAMESPACE}.svc.cluster.local."}
    # Without a fleet, a failover can show stale values: see docs/fleet.md.
    # fleet: {etcd: ["http://etcd:2379"]}
    state_dir: /var/lib/ketamux
    watch_config: true
    log: {format: json}
    shutdown_delay: 10s    # until every node has stopped sending it new clients
---
apiVersion: v1
kind: Service
metadata: {name: ketamux}
spec:
  selector: {app: ketamux}
  ports: [{name: memcache, port: 11211}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ketamux}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: ketamux}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ketamux}
spec:
  replicas: 3
  selector: {matchLabels: {app: ketamux}}
  template:
    metadata: {labels: {app: ketamux}}
    spec:
      containers:
        - name: ketamux
          image: ketamux    # yours, from packaging/Dockerfile
          args: [-c, /etc/ketamux/ketamux.yml, --expand-env]
          env:
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports: [{name: memcache, containerPort: 11211}, {name: admin, containerPort: 11280}]
          readinessProbe: {httpGet: {path: /readyz, port: admin}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: admin}}
          resources: {requests: {cpu: 500m, memory: 128Mi}, limits: {memory: 384Mi}}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:    # with no subPath, which Kubernetes never updates
            - {name: ketamux-config, mountPath: /etc/ketamux}
            - {name: ketamux-state, mountPath: /var/lib/ketamux}
      volumes:
        - {name: ketamux-config, configMap: {name: ketamux}}
        - {name: ketamux-state, emptyDir: {}}
