# After a change: systemctl reload ketamux
# Every key is shown in /usr/share/doc/ketamux/conf/every-key.yml.

listen: 127.0.0.1:11311     # Debian's own memcached has 11211
admin: 127.0.0.1:11280      # the dashboard, /stats and /metrics

# Keys follow a backend's name, so its address can change later.
backends:
  - {name: local, address: "127.0.0.1:11211"}
