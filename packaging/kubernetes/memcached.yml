# Three memcached behind a headless service, for the other two files. Each keeps its name, and so its keys, for life.
# `replicas` may change under traffic, with or without a fleet.
apiVersion: v1
kind: Service
metadata: {name: memcached}
spec:
  clusterIP: None
  publishNotReadyAddresses: true    # a pod that restarts stays a member, and ketamux ejects it meanwhile
  selector: {app: memcached}
  ports: [{name: memcache, port: 11211}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: memcached}
spec:
  serviceName: memcached
  replicas: 3
  selector: {matchLabels: {app: memcached}}
  template:
    metadata: {labels: {app: memcached}}
    spec:
      containers:
        - name: memcached
          image: memcached:1.6
          args: [-m, "1024", -c, "4096"]
          ports: [{name: memcache, containerPort: 11211}]
          securityContext:
            runAsNonRoot: true
            runAsUser: 11211
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
