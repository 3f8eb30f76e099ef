# The least that ketamux needs. Clients connect to 127.0.0.1:11211, and the admin port is 127.0.0.1:11280.
backends:
  - cache-a:11211
  - cache-b:11211
  - cache-c:11211
