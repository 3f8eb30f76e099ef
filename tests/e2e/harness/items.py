"""Many items at once, and the moves that they go through."""

from harness.wire import wait_until


def fill(client, count, prefix="idle", size=20):
    """Each value begins with its key."""
    items = {f"{prefix}:{i}": f"{prefix}:{i}".encode().ljust(size, b".") for i in range(count)}
    lines = [b"set %s 0 0 %d\r\n%s\r\n" % (key.encode(), len(value), value) for key, value in items.items()]
    for first in range(0, count, 200):
        client.expect(b"".join(lines[first:first + 200]), "STORED\r\n" * len(lines[first:first + 200]))
    return items


def found(client, keys):
    keys = list(keys)
    return {key: value for first in range(0, len(keys), 200)
            for key, value in client.get_all(keys[first:first + 200]).items()}


def dump(client, command="lru_crawler metadump all"):
    """The fields of each line, and the line that ends them."""
    client.send(command + "\r\n")
    rows = []
    while (line := client.line()).startswith(b"key=") or line == b"OK\r\n":
        if line != b"OK\r\n":
            rows.append(dict(field.split("=", 1) for field in line.decode().split()))
    return rows, line


def wait_until_moved(proxy, pool="default"):
    def has_ended():
        figures = proxy.pool(pool)
        return not (figures["is_moving"] or figures["is_settling"]) and figures
    return wait_until(has_ended, "the move to end")


def wait_until_safe(proxy, name):
    wait_until(lambda: proxy.backends()[name]["safe_to_stop"], f"{name} to be safe to stop")
