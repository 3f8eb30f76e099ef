"""Writes mcrouter's files, imports files, and serves what comes out."""

import json

POOLS = {"A": {"servers": ["a1:1", "a2:1"]}, "B": {"servers": ["b1:1", "b2:1"]}}
SHARDED = {"ring": {"style": "mcrouter"}, "on_failure": "fail", "backends": ["a1:1", "a2:1"]}


def file(route, **keys):
    return json.dumps({"pools": POOLS, "route": route} | keys, indent=1)


def pool(**keys):
    return file("PoolRoute|A", pools={"A": POOLS["A"] | keys})


def pool_route(name="A", **keys):
    return {"type": "PoolRoute", "pool": name} | keys


def group(kind, *children):
    return {"type": kind, "children": list(children)}


def selector(default, **policies):
    return {"type": "OperationSelectorRoute", "operation_policies": policies} | (
        {"default_policy": default} if default else {})


def prefixes(policies, **keys):
    return {"type": "PrefixSelectorRoute", "policies": policies} | keys


def numbered(cases):
    return {"argvalues": cases, "ids": range(len(cases))}


class Importer:
    """Whatever is imported must pass `check`, as new.yml."""

    def __init__(self, run, folder, name):
        self.run, self.folder, self.name = run, folder, name

    def __call__(self, text, flags=None):
        (self.folder / self.name).write_bytes(text.encode())
        result = self.run("import", self.name, *(["--flags", flags] if flags else []))
        if result.returncode == 0:
            (self.folder / "new.yml").write_text(result.stdout)
            checked = self.run("check", "-c", "new.yml")
            assert checked.returncode == 0, checked.stderr
        return result


def serve(lab, config):
    """On free ports, in place of those of the config."""
    return lab.proxy([], **{key: value for key, value in config.items() if key not in ("listen", "admin")})


def holders(servers, keys):
    """For each server, the set of those keys that it has."""
    held = []
    for server in servers:
        with server.connect() as client:
            held.append(set(client.get_all(keys)))
    return held
