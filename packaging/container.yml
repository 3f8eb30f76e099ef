# The image's own config: docker run -e MEMCACHED=cache:11211 -p 11211:11211 ketamux
# For anything more, mount your file at /etc/ketamux/ketamux.yml.
listen: 0.0.0.0:11211
admin: 0.0.0.0:11280
state_dir: /var/lib/ketamux
backends:
  - {discover: dns, address: "${MEMCACHED:-memcached:11211}"}
