# docs/kubernetes.md has the details.

image:
  repository: ""    # required: where you have pushed the image of packaging/Dockerfile
  tag: ""           # by default the chart's version
imagePullSecrets: []    # each as {name: NAME}
clusterDomain: cluster.local

# ketamux's own keys, as in conf/every-key.yml. The chart sets `backends`, `state_dir` and those of the admin port.
# For a key that a reload refuses, such as `threads`, it restarts the proxies in turn.
config:
  listen: 0.0.0.0:11211
  replicas: 2
  warm_up: 30s           # a drain takes at least this long; the copier extends it as it needs
  shutdown_delay: 10s    # until every node has stopped sending the proxy new clients
  watch_config: true
  log: {format: json}

# With false the proxies are no fleet, and have no rights in the cluster.
fleet: true

# A Secret with the key `token`, for the admin port. By default the chart makes one, and `helm template` a new one
# each time. Figures are open to the cluster; changes and key names need the token.
adminTokenSecret: ""

# Lets only the proxies and the sidecars reach memcached.
networkPolicy: true

# The pods of each kind are spread over these labels of the nodes, as far as there is room.
spreadOver: [topology.kubernetes.io/zone, kubernetes.io/hostname]

proxy:
  count: 3
  ports: {memcache: 11211}    # of the Service: one for each address that `config` listens on
  secrets: []                 # each is mounted at /etc/ketamux-secrets/NAME, for `tls`, `users_file` and the like
  resources:
    requests: {cpu: 500m, memory: 384Mi}
    limits: {memory: 384Mi}    # for `limits.memory`, 256MiB by default, and 40 MB more
  podAnnotations: {}
  podSpec: {}    # further fields, such as nodeSelector, tolerations, affinity or priorityClassName

memcached:
  count: 3
  image: docker.io/library/memcached:1.6
  memoryMiB: 1024      # for items. The container gets a quarter and 64 MiB more, unless `resources` says otherwise
  connections: 4096
  extraArgs: []
  resources:
    requests: {cpu: 250m}
  drainSeconds: 600    # how long a pod that is to end may take to give its items away
  podAnnotations: {}
  podSpec: {}

steward:
  image: ""    # by default the proxies', so that an upgrade of ketamux restarts memcached too
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 64Mi}

sidecar:
  namespaces: []    # each gets the ConfigMap RELEASE-sidecar, and its sidecars may reach memcached
  config:           # over `config`, less its keys for the tier's process and clients
    listen: 127.0.0.1:11211
    limits: {memory: 64MiB}
