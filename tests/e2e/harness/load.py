"""Steady, checked traffic in the background."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from harness.wire import wait_until


class Background:
    """Clients that work in rounds, each on a thread, for the length of a `with` block."""

    def __init__(self, clients, usual_rounds):
        self.rounds, self.usual_rounds = [0] * clients, usual_rounds
        self.stopping = threading.Event()
        self.threads = ThreadPoolExecutor(clients)

    def __enter__(self):
        self.runs = [self.threads.submit(self._run, number) for number in range(len(self.rounds))]
        self.go_on()
        return self

    def __exit__(self, kind, *_):
        try:
            if kind is None:
                self.go_on()
        finally:
            self.stopping.set()
            self.threads.shutdown()
        for run in self.runs:
            run.result()

    def go_on(self, rounds=None):
        goals = [done + (rounds or self.usual_rounds) for done in self.rounds]
        wait_until(lambda: all(run.done() or done >= goal for run, done, goal in zip(self.runs, self.rounds, goals)))


class Load(Background):
    """Each client writes and reads keys of its own. An error, a closed connection or an old value fails the test."""

    def __init__(self, proxy, clients=4, keys=50, reconnects=False, prefix="load"):
        super().__init__(clients, usual_rounds=5)
        self.proxy, self.keys, self.reconnects, self.prefix = proxy, keys, reconnects, prefix
        self.misses = [0] * clients

    def _run(self, number):
        keys, stored = [f"{self.prefix}:{number}:{i}" for i in range(self.keys)], {}
        turns = itertools.cycle(keys)
        while not self.stopping.is_set():
            with self.proxy.connect() as client:
                self._round(client, number, turns, stored)
                while not self.reconnects and not self.stopping.is_set():
                    self._round(client, number, turns, stored)

    def _round(self, client, number, turns, stored):
        fresh = {next(turns): b"%d" % self.rounds[number] for _ in range(10)}
        client.set_all(fresh)
        stored |= fresh
        found = client.get_all(stored)
        assert found.items() <= stored.items()
        self.misses[number] += len(stored) - len(found)
        self.rounds[number] += 1
