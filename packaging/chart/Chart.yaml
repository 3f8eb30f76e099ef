apiVersion: v2
name: ketamux
description: A shared tier of ketamux proxies, with its memcached
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"    # for sidecar containers
