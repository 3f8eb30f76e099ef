"""Usage: python_clients.py CLIENT PORT. See test_clients.py, and test_login.py for PASSWORD and CA_FILE."""

import os
import ssl
import sys

import memcache
import pylibmc
import pymemcache
from django.conf import settings
from django.core import cache as django_cache

name, address = sys.argv[1], f"127.0.0.1:{sys.argv[2]}"
password = os.environ.get("PASSWORD")
login = {"username": "app", "password": password} if password else {}


def connect_pymemcache():
    tls = ssl.create_default_context(cafile=os.environ["CA_FILE"]) if "CA_FILE" in os.environ else None
    client = pymemcache.Client(address, tls_context=tls)
    if password:
        client.set("login", f"app {password}", noreply=False)
    return client


def with_pymemcache(client, items, key):
    assert client.set_many(items, noreply=False) == []
    assert client.get_many([*items, "absent"]) == items
    client.set(key, "10")
    assert (client.incr(key, 5), client.decr(key, 1), client.incr("absent", 1)) == (15, 14, None)
    _, token = client.gets(key)
    assert [client.cas(key, "a", token), client.cas(key, "b", token)] == [True, False]
    assert client.add(key, "c", noreply=False) is False
    client.append(key, "z")
    assert client.touch(key, 100, noreply=False) and client.get(key) == b"az"
    client.delete(key)
    assert client.get(key) is None
    assert client.version() == b"1.6.18-ketamux" and client.stats()[b"pid"] > 0


def with_python_memcached(client, items, key):
    assert client.set_multi(items) == []
    assert client.get_multi([*items, "absent"]) == items
    assert client.set(key, 10) and client.incr(key, 5) == 15
    assert client.gets(key) == 15 and [client.cas(key, {"a": 1}), client.cas(key, 2)] == [True, False]
    assert client.touch(key, 100) and client.get(key) == {"a": 1}
    assert client.delete_multi([key, *items]) and client.get(key) is None
    assert int(client.get_stats()[0][1]["pid"]) > 0


def with_pylibmc(client, items, key):
    assert client.set_multi(items) == []
    assert client.get_multi([*items, "absent"]) == items
    assert client.set(key, 10) and client.incr(key, 5) == 15
    _, token = client.gets(key)
    assert [client.cas(key, {"é": 1}, token), client.cas(key, 2, token)] == [True, False]
    assert client.touch(key, 100) and client.get(key) == {"é": 1} and not client.add(key, 1)
    assert [client.delete(key), client.delete(key)] == [True, False]
    assert int(client.get_stats()[0][1]["pid"]) > 0


def with_django(cache, items, key):
    assert cache.set_many(items) == []
    assert cache.get_many([*items, "absent"]) == items
    assert cache.get_or_set(key, 10) == 10 and cache.incr(key) == 11 and not cache.add(key, 1)
    assert cache.touch(key, 100) and cache.delete(key) and cache.get(key, "gone") == "gone"
    cache.clear()
    assert cache.get_many(items) == {}


def django_backend(backend):
    settings.configure(CACHES={"default": {"BACKEND": f"django.core.cache.backends.memcached.{backend}",
                                           "LOCATION": address}})
    return django_cache.cache


work, connect = {
    "pymemcache": (with_pymemcache, connect_pymemcache),
    "python-memcached": (with_python_memcached, lambda: memcache.Client([address], cache_cas=True)),
    "pylibmc": (with_pylibmc, lambda: pylibmc.Client([address], behaviors={"cas": True})),
    "pylibmc-binary": (with_pylibmc, lambda: pylibmc.Client([address], binary=True, behaviors={"cas": True}, **login)),
    "django-pymemcache": (with_django, lambda: django_backend("PyMemcacheCache")),
    "django-pylibmc": (with_django, lambda: django_backend("PyLibMCCache")),
}[name]
connection = connect()
for prefix in map(str.strip, sys.stdin):
    try:
        work(connection, {f"{prefix}:{i}": bytes([i]) * i for i in range(1, 60)}, prefix)
        print("ok", flush=True)
    except Exception as error:
        print(repr(error), flush=True)
