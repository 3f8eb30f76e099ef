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
    # Optional: a majority then decides on ejections and on changes of the layout. See docs/fleet.md.
    fleet: {kubernetes: true, name: tier}
    state_dir: /var/lib/ketamux    # keeps more hits through a restart of the container
    watch_config: true
    log: {format: json}
    shutdown_delay: 10s    # until every node has stopped sending it new clients
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: ketamux}
---
# The fleet keeps its view in the ConfigMap ketamux-NAME, and a Lease for each member.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ketamux}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [ketamux-tier], verbs: [get, watch, update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}    # which cannot be limited to a name
  # The Leases' names are random, so this covers all in the namespace.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch, list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ketamux}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ketamux}
subjects: [{kind: ServiceAccount, name: ketamux}]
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
      serviceAccountName: ketamux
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
            - {name: ketamux-tmp, mountPath: /tmp}    # for lists of keys, while items are moved
      volumes:
        - {name: ketamux-config, configMap: {name: ketamux}}
        - {name: ketamux-state, emptyDir: {}}
        - {name: ketamux-tmp, emptyDir: {}}
