"""Real servers whose CAS numbers cannot tell a leftover from a new item."""


def without_cas(lab):
    return lab.memcached("-C")


def proxy_over_two(lab, ahead=0):
    """It has two counters, of which one is far ahead."""
    servers = lab.servers(2)
    lab.connect(servers[ahead]).expect("set ahead 0 0 1 noreply\r\nx\r\n" * 5000 + "mn\r\n", "MN\r\n")
    return lab.proxy([], backends=[{"name": f"inner{i}", "address": each.address} for i, each in enumerate(servers)])


def full(lab):
    """It evicts nothing, and has no room for tiny items. Each larger size still gets its first page."""
    server = lab.memcached("-M", "-m", "2", "-o", "slab_automove=0")
    client = lab.connect(server)
    client.send("".join(f"set filler:{i:07} 0 0 1 noreply\r\nx\r\n" for i in range(25_000)))
    assert client.set("filler:the-end", "x").startswith(b"SERVER_ERROR out of memory")
    return server


def with_extstore(lab):
    """Items go to disk after a second, and come back when they are read."""
    return lab.memcached("-o", f"ext_page_size=2,ext_wbuf_size=2,ext_path={lab.folder}/extstore:64m,ext_item_size=200,"
                               "ext_item_age=1,ext_recache_rate=1,slab_automove=0")
