"""Servers and clients for the end-to-end tests. Everything runs on loopback, on free ports."""

import pytest

pytest.register_assert_rewrite("harness.load", "harness.memory", "harness.servers", "harness.wire")
