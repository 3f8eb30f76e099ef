"""Imports files, and serves what comes out."""


class Importer:
    """Whatever is imported must pass `check`, as new.yml."""

    def __init__(self, run, folder, name):
        self.run, self.folder, self.name = run, folder, name

    def __call__(self, text):
        (self.folder / self.name).write_bytes(text.encode())
        result = self.run("import", self.name)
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
