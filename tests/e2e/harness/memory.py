"""The promise about memory."""

MB = 1_000_000


def assert_within_limit(proxy, limit, sanitized):
    """A sanitizer's own memory would be counted, so its builds are held to the proxy's count alone."""
    assert proxy.stats()["buffered_bytes"] <= limit
    if not sanitized:
        peak = proxy.status("VmHWM")
        assert peak <= limit + 40 * MB, f"a peak of {peak / MB:.0f} MB under a limit of {limit / MB:.0f} MB"
