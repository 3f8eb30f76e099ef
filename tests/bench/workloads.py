"""The traffic that the benchmarks send."""

from dataclasses import astuple, dataclass, replace

CREDIT = "The clusters' traffic is synthetic, from the statistics of Twitter's cache-trace (CC BY 4.0)."
MOST_KEYS, MOST_BYTES = 100_000, 64_000_000


@dataclass(frozen=True)
class Shape:
    key_bytes: int
    zipf_exponent: float
    miss_ratio: float
    commands: str  # NAME=SHARE for each


@dataclass(frozen=True)
class Load:
    """The load generator's arguments, in its order."""

    protocol: str = "text"
    clients: int = 1
    depth: int = 1
    keys_per_get: int = 1
    value_bytes: int = 100
    set_percent: int = 10
    keyspace: int = 4000
    reconnects: int = 0
    tls: int = 0
    shape: Shape | None = None
    user: str = ""
    think_us: int = 0

    def arguments(self) -> list[object]:
        words = [*astuple(self)[:-3], f"think_us={self.think_us}"] + [f"user={self.user}"] * bool(self.user)
        if shape := self.shape:
            words += [f"key_bytes={shape.key_bytes}", f"zipf_exponent={shape.zipf_exponent}",
                      f"miss_ratio={shape.miss_ratio}", *shape.commands.split()]
        return words


def cluster(key_bytes: int, value_bytes: int, commands: str, zipf_exponent: float, miss_ratio: float) -> Load:
    return Load(value_bytes=value_bytes, keyspace=min(MOST_KEYS, MOST_BYTES // (key_bytes + value_bytes)),
                shape=Shape(key_bytes, zipf_exponent, miss_ratio, commands))


# From the statistics of Twitter's traces of March 2020: github.com/twitter/cache-trace, CC BY 4.0; Yang, Yue and
# Rashmi, OSDI 2020.
CLUSTERS = {
    52: cluster(20, 273, "get=91 add=4 gets=2 cas=2", 1.21, 0.019),
    18: cluster(18, 37, "get=96 add=1 gets=1 cas=1", 2.10, 0.002),
    14: cluster(96, 414, "get=65 delete=22 set=13", 1.30, 0.122),
    23: cluster(35, 224, "get=36 set=31 incr=30 delete=2", 0.27, 0.026),
    4: cluster(67, 2439, "get=93 set=7", 1.10, 0.394),
    53: cluster(36, 9213, "get=89 prepend=9 set=3", 1.21, 0.079),
}

# Each with the buffer size that suits twemproxy.
UNIFORM = {
    "lone": (Load(keyspace=1000), 16384),
    "fan-in": (Load(clients=200), 16384),
    "steady": (Load(clients=200, think_us=10_000), 16384),  # about 20,000 requests a second, so nothing is saturated
    "pipeline": (Load(clients=32, depth=32), 4096),
    "multiget": (Load(clients=32, keys_per_get=100, set_percent=0), 16384),
    "multiget-1000": (Load(clients=3, keys_per_get=1000, set_percent=0), 16384),  # about as many keys in flight
    "large": (Load(clients=16, value_bytes=100_000, keyspace=400), 131072),
    "writes": (Load(clients=32, depth=32, set_percent=90), 4096),
    "churn": (Load(clients=32, reconnects=1), 16384),
    "meta": (Load("meta", clients=32, depth=32), 4096),
    "binary": (Load("binary", clients=32, depth=32), 4096),
}
PIPELINED_SHAPES = {f"c{number}-pipeline": (replace(load, clients=32, depth=32),
                                            4096 if load.value_bytes < 1000 else 16384)
                    for number, load in CLUSTERS.items()}
FAN_IN_SHAPES = {f"c{number}-fan-in": (replace(load, clients=200), 16384) for number, load in CLUSTERS.items()}
WORKLOADS = UNIFORM | PIPELINED_SHAPES | FAN_IN_SHAPES
GROUPS = {"uniform": list(UNIFORM), "shapes": [*PIPELINED_SHAPES, *FAN_IN_SHAPES],
          "pipelined-shapes": list(PIPELINED_SHAPES), "fan-in-shapes": list(FAN_IN_SHAPES)}
