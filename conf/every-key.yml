# Every key, with its default where it has one. Only `backends` is required. docs/configuration.md has the details.

listen: 127.0.0.1:11211     # host:port, [v6]:port or /path; or a list of them
#  - {address: "0.0.0.0:11212", tls: true, auth: true}
admin: 127.0.0.1:11280      # the HTTP port
admin_token_file: null      # holds the token for changes and key names; or set KETAMUX_ADMIN_TOKEN
socket_mode: null           # of Unix socket files, such as 0660; by default the umask decides
threads: 1                  # or auto: one for each core
polling: paced              # or prompt, spin: CPU against latency, see docs/performance.md
zone: null                  # this proxy's; reads prefer a replica there
state_dir: null             # keeps more hits through a restart; by default systemd's $STATE_DIRECTORY
watch_config: false         # reload when this file changes, or one that it names
shutdown_delay: 0s          # after TERM, serve this long with /readyz at 503
log: {level: info, format: text}    # debug, info, warning or error; text or json
slow_request: 100ms         # from this long on, a request is listed in /slow
prefixes: {separator: ":", limit: 200}    # how /prefixes groups keys

# See docs/security.md.
tls: null                   # {cert: FILE, key: FILE, client_ca: FILE}, for listeners with `tls: true`
users_file: null            # lines of user:password, for listeners with `auth: true`
admin_tls: false
# access:                   # what each user may do. Once it is written, one who is not listed may do nothing
#   shop: {pools: [default], prefixes: ["shop:"], allow: [read, write], clients: 200, rate: 50000}

# Several proxies need no setting: see docs/proxies.md. In a fleet, they also decide by majority: see docs/fleet.md.
fleet: null
#  etcd: ["http://10.0.0.5:2379"]
#  kubernetes: true         # in place of etcd: the pod's own cluster, service account and namespace
#  kubernetes: {server: "https://10.0.0.1:6443", namespace: cache, ca: FILE, token_file: FILE}    # from elsewhere
#  name: ketamux            # several fleets can share one store
#  member: web-17           # by default the host's name and the admin port
#  lease: 5s                # 15s with kubernetes
#  auth_file: FILE          # for etcd, one line of user:password; for https, also the keys of backend_tls

dns:
  servers: []               # by default those of /etc/resolv.conf
  refresh: 5s               # between lookups of a backend's name, and of a discovery

limits:
  memory: 256MiB            # for all buffered requests and replies
  value_size: 16MiB
  clients: 10000
  journal: 16MiB            # for the keys whose writes a backend missed

# Keys follow a backend's name, so a named backend can change its address and keep its keys.
backends:
  - 127.0.0.1:11212         # the name is the address as written; the port defaults to 11211
  - {address: "cache-b:11211", name: b}
  - {address: "[::1]:11214", name: c, weight: 2}
#  - {address: "10.0.0.7:11211", server_name: cache-g.example}    # what its certificate is for, with backend_tls
#  - {address: cache-d, drained: true}
#  - {address: cache-e, spare: true}    # owns no keys, and takes those of backends that are down
#  - {discover: dns, address: "memcached.cache.svc:11211"}    # or srv, elasticache: see docs/discovery.md
cache_name: null            # by default the pool's name; tells apart unrelated caches that share servers
backend_tls: false          # true, or {ca: FILE, cert: FILE, key: FILE, server_name: NAME}
backend_auth_file: null     # one line of user:password, for memcached -Y

# Changing anything here moves most keys.
ring:
  style: native             # or that of another client or proxy: see docs/migration.md
  distribution: ketama      # or rendezvous, modula
  hash: xxh3
  hash_tag: null            # with "{}", user:{42}:name and user:{42}:mail share a backend

timeout: 1s                 # of silence from a backend that owes a reply
health:
  interval: 1s              # between probes
  failures: 3               # in a row, to eject a backend
  successes: 2              # answered probes in a row, to let it rejoin
on_failure: rehash          # rehash: its keys go to the others. fail: its keys fail at once
read_errors: miss           # what a read gets when no backend can answer: miss, or error
allow_flush_all: true
replicas: 1                 # copies of each key
hedge_after: auto           # a read that is this slow goes to the next replica too; a duration, or off
near_cache: null            # {prefixes: ["flags:"], ttl: 100ms, memory: 32MiB}: see docs/reads.md
mirror: null                # {pool: next, share: 0.1}: that pool gets those keys' traffic too
leases: null                # {prefixes: ["page:"], wait: 1s}: one client computes a missing key, see docs/leases.md
invalidate: []              # pools in which each write deletes its key: see docs/regions.md
warm_up: 5m                 # after a change of the ring, the least time for which keys that moved are in both places
move_rate: 32MiB            # copied in the background, a second from each server; or unlimited; or off, for on reads only

# Further pools take any key from `backends` down, inherit the rest from above, and may have their own `listen`.
pools:
  sessions:
    listen: 127.0.0.1:11220
    replicas: 2
    backends:
      - {address: cache-s1, zone: east}   # copies go to different zones
      - {address: cache-s2, zone: west}

# For the top-level `listen`: the longest prefix picks the pool, and other keys go to the default pool above.
routes:
  - {prefix: "session:", pool: sessions}
#  - {prefix: "/*/app/", pool: default, strip: true, also: [west]}    # see docs/regions.md
