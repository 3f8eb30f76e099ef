# Every key, with its default where it has one. Only `backends` is required. docs/configuration.md has examples.
# A reload applies any change but one of `threads`, `state_dir`, `dns.servers` or `fleet`, which needs a new process.
#
#   address     host:port, [v6]:port or /path. The port defaults to 11211, or 11280 for `admin`. [::] is IPv6 only
#   duration    a number with ms, s, m, h or d, or several as in 1m30s; from 1ms to 24h unless stated
#   size        bytes, or with KiB, MiB, GiB (also Ki or K, and so on), or the decimal KB, MB, GB
#   FILE        a relative path is found from the working directory
#
# JSON, anchors and << work, and letter case does not matter. A file holds up to 1 MiB, 32 levels and 64,000 values.
# With --expand-env, ${NAME} and ${NAME:-default} in a value come from the environment, and $${ stands for ${.
# Inside [] or {}, put such a value in quotes.

# The process

listen: 127.0.0.1:11211     # where clients connect, or a list: up to 1,024 with the pools' own
#  - {address: "0.0.0.0:11212", tls: true, auth: true}
#  - {address: /run/ketamux/cache.sock, mode: 0660}
admin: 127.0.0.1:11280      # the HTTP port
socket_mode: null           # of Unix socket files, such as 0660; by default the umask decides
threads: 1                  # up to 256, or auto: one for each usable core
polling: paced              # or prompt, spin: CPU against latency, see docs/performance.md
zone: null                  # this proxy's; reads prefer a replica there
state_dir: null             # this proxy's own folder, for more hits after a restart; by default $STATE_DIRECTORY
watch_config: false         # reload when this file changes, or one that it names
shutdown_delay: 0s          # after TERM, serve this long with /readyz at 503; up to 1h
log: {level: info, format: text}    # debug, info, warning or error; text, or json with time, level and message
slow_request: 100ms         # from this long on, a request is listed in /slow
prefixes: {separator: ":", limit: 200}    # /prefixes groups keys up to this text, and lists so many: up to 5,000

dns:
  servers: []               # IP addresses; by default those of /etc/resolv.conf, with its search list
  refresh: 5s               # between lookups of a backend's name, and of a discovery. TTLs are ignored

limits:
  memory: 256MiB            # for requests, replies, near caches and the config itself; at least 1MiB
  value_size: 16MiB         # up to 1GiB, and in effect half of `memory`. memcached has its own limit, -I
  clients: 10000            # connections at once
  journal: 16MiB            # for the keys whose writes backends missed, each its length plus 104 bytes

# See docs/security.md.
tls: null                   # {cert: FILE, key: FILE, client_ca: FILE}, for listeners with `tls: true`
users_file: null            # up to 1,024 lines of user:password, for listeners with `auth: true`
admin_token_file: null      # holds the token for changes and key names; or set KETAMUX_ADMIN_TOKEN
admin_tls: false            # the admin port speaks HTTPS, with the certificate of `tls`
# access:                   # up to 1,024 users. Once it is written, one who is not listed may do nothing
#   shop:
#     pools: [default]      # by default all. A broadcast needs those of `also` too
#     prefixes: ["shop:"]   # up to 64, of keys as they are stored; by default all keys
#     allow: [read, write]  # and flush, list. gat and counters need the first two
#     clients: 200          # connections to each proxy; by default any number
#     rate: 50000           # keys a second through each proxy; by default any number

# Several proxies need no setting. In a fleet, they also decide by majority: see docs/fleet.md.
fleet: null
#  etcd: ["http://10.0.0.5:2379"]    # up to 16 servers, all http or all https
#  auth_file: FILE          # for etcd, one line of user:password
#  ca: FILE                 # for https, with cert, key and server_name as in backend_tls
#  kubernetes: true         # in place of etcd: the pod's own cluster, service account and namespace
#  kubernetes: {server: "https://10.0.0.1:6443", namespace: cache, ca: FILE, token_file: FILE}    # from elsewhere
#  name: ketamux            # several fleets can share one store
#  member: web-17           # by default the host's name and the admin port
#  lease: 5s                # for which a silent member counts as alive, 1s to 5m; 15s with kubernetes

# A pool. At the top level, these keys make the pool `default`.

backends:                   # up to 4,096
  - 127.0.0.1:11212         # keys follow the name, which by default is the address as written
  - {address: "cache-b:11211", name: b}
  - {address: "[::1]:11214", name: c, weight: 2}    # 1 to 1,000,000; only the ratios matter
#  - {address: "10.0.0.7:11211", server_name: cache-g.example}    # what its certificate is for, with backend_tls
#  - {address: cache-d, drained: true}  # off the ring, and only the file can undrain it
#  - {address: cache-e, spare: true}    # owns no keys, and takes those of backends that are out
#  - {address: cache-f, aliases: [f2, {name: f3, weight: 2}]}     # up to 256 more names, in the twemproxy style
#  - {discover: dns, address: "memcached.cache.svc:11211"}        # or srv, elasticache
cache_name: null            # tells apart unrelated caches that share servers; a further pool inherits it as NAME/POOL
backend_tls: false          # true, or {ca: FILE, cert: FILE, key: FILE, server_name: NAME}; by default the system's CAs
backend_auth_file: null     # one line of user:password, for memcached -Y

ring:                       # changing anything here moves most keys
  style: native             # or twemproxy, mcrouter, or that of a client: see docs/migration.md
  distribution: ketama      # or rendezvous, modula. Other styles have their own choices
  hash: xxh3                # other styles: one_at_a_time, md5, crc16, crc32, crc32a, fnv1_32, fnv1a_32, fnv1_64,
                            # fnv1a_64, hsieh, murmur or jenkins, as far as the original has them
  hash_tag: null            # with "{}", user:{42}:name and user:{42}:mail share a backend

timeout: 1s                 # of silence from a backend that owes a reply
health:
  interval: 1s              # between probes
  failures: 3               # in a row, to eject a backend
  successes: 2              # answered probes in a row, to let it rejoin; up to 32 times as many if it keeps failing
on_failure: rehash          # rehash: an ejected backend's keys go to the others. fail: they fail at once
read_errors: miss           # what a read gets when no backend can answer: miss, or error
allow_flush_all: true       # false refuses flush_all and purges
replicas: 1                 # copies of each key, up to 8
hedge_after: auto           # a read this late goes to the next replica too: a duration, off, or 4 times the usual wait
warm_up: 5m                 # the least time for which keys that moved are in both places: 0s to 168h
move_rate: 32MiB            # copied each second from each server; or unlimited; or off, to copy only what is read
near_cache: null            # {prefixes: ["flags:"], ttl: 100ms, memory: 32MiB}: up to 1h and limits.memory / 4
leases: null                # {prefixes: ["page:"], wait: 1s}: 0s to 60s. Here and above, the prefix "" is all keys
mirror: null                # {pool: next, share: 1}: that pool gets this share of the keys' traffic too
invalidate: []              # up to 64 pools in which each write deletes its key: see docs/regions.md

# Up to 1,024 further pools. Each takes any key of a pool, and may have its own `listen`. It inherits all from above
# but `backends`, `mirror` and `invalidate`. At most 256 pools may list one server, and 32 be one cache.
pools:
  sessions:
    listen: 127.0.0.1:11220
    replicas: 2
    backends:
      - {address: cache-s1, zone: east}   # copies go to different zones
      - {address: cache-s2, zone: west}

# Up to 1,024, for the top-level `listen`: the longest prefix picks the pool, and other keys go to `default`.
routes:
  - {prefix: "session:", pool: sessions}
#  - {prefix: "/*/app/", pool: default, strip: true, also: [west]}        # see docs/regions.md
#  - {prefix: "/east/app/session:", pool: sessions, strip: "/east/app/"}  # takes off only that part
