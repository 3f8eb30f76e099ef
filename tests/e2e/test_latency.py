"""The latency that the admin port reports, against a client's own clock."""

import itertools
import math
import re
import time


def test_percentiles_are_within_a_fifth_of_what_a_client_measures(lab):
    """The true wait lies between the relay's delay and the client's time, however busy the machine is."""
    relay, = lab.relays(1)
    proxy = lab.proxy([relay], health={"interval": "1h"}).wait_until_probed()
    client = lab.connect(proxy)
    client.get("connect")
    for relay.delay in [0.0042, 0.017, 0.034, 0.06]:
        before = proxy.backends()["b0"]["latency"]["counts"]
        start = time.monotonic()
        client.get(f"{relay.delay}:key")
        measured = time.monotonic() - start
        bounds, counts = proxy.stats()["latency_bounds_seconds"], proxy.backends()["b0"]["latency"]["counts"]
        bucket, = (i for i, count in enumerate(counts) if count != before[i])
        row, = (each for each in proxy.json("/prefixes")["prefixes"] if each["prefix"] == f"{relay.delay}:")
        for shown in [row["p99_seconds"], row["mean_seconds"], math.sqrt(bounds[bucket - 1] * bounds[bucket])]:
            assert 0.8 * relay.delay < shown < 1.2 * measured


def test_stats_have_fine_bounds_and_metrics_keep_theirs(proxy, client):
    client.get_all([f"key{i}" for i in range(100)])
    stats = proxy.stats()
    bounds, counts = stats["latency_bounds_seconds"], stats["pools"]["default"]["backends"]["b0"]["latency"]["counts"]
    assert all(1 < high / low <= math.sqrt(2) for low, high in itertools.pairwise(bounds))
    buckets = re.findall(r'latency_seconds_bucket\{.*"b0",le="([\d.e-]+)"\} (\d+)', proxy.http("/metrics")[1])
    assert [float(bound) for bound, _ in buckets] == [(64 << i) / 1e6 for i in range(17)]
    assert [int(count) for _, count in buckets] == [sum(counts[:bounds.index(float(le)) + 1]) for le, _ in buckets]
    assert int(buckets[-1][1]) > 0
