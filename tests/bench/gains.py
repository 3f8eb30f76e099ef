"""From the rounds of several subjects to their figures and gains."""

from dataclasses import astuple, dataclass
from statistics import median

from rig import Figures

PEERS = ["twemproxy", "memcached-proxy"]
HEADING = """\
| Setup | Workload | Subject | CPU, µs/request | Gain | Requests/s | Gain | p50, µs | Gain | p99, µs | Gain \
| p99.9, µs | Max, µs | Packets/request | Wake-ups/request | Backend keys for each read | CPU, of one replica's |
|---|---|---|---|---|---|---|---|---|---|---|---|---|---|---|---|---|"""


@dataclass
class Gains:
    cpu_us: float
    rate: float
    p50_us: float
    p99_us: float


@dataclass
class Row:
    setup: str
    workload: str
    subject: str
    figures: Figures
    gains: Gains | None
    cost_of_replicas: float | None

    def __str__(self) -> str:
        own = self.figures
        gain = [f"{each:4.2f}" for each in astuple(self.gains)] if self.gains else ["    "] * 4
        fetches, cost = (f"{each:4.2f}" if each else "    " for each in (own.fetches, self.cost_of_replicas))
        return (f"| {self.setup:14} | {self.workload:13} | {self.subject:15} | {own.cpu_us:7.2f} | {gain[0]} "
                f"| {own.rate:9,.0f} | {gain[1]} | {own.p50_us:6,.0f} | {gain[2]} | {own.p99_us:6,.0f} | {gain[3]} "
                f"| {own.p999_us:6,.0f} | {own.max_us:6,.0f} | {own.packets:6.2f} | {own.wake_ups:5.3f} "
                f"| {fetches} | {cost} |")


def medians(runs: list[Figures]) -> Figures:
    """But the longest wait is that of all the rounds."""
    figures = Figures(*(float(median(column)) for column in zip(*map(astuple, runs))))
    figures.max_us = max(run.max_us for run in runs)
    return figures


def gains_over(own: list[Figures], other: list[Figures]) -> Gains:
    """A figure that was not measured gives 0."""
    def ratio(top: float, bottom: float) -> float:
        return top / bottom if bottom else 0

    rounds = [(b.cpu_us / a.cpu_us, a.rate / b.rate, ratio(b.p50_us, a.p50_us), ratio(b.p99_us, a.p99_us))
              for a, b in zip(own, other)]
    return Gains(*(float(median(column)) for column in zip(*rounds)))


def rows_of(setup: str, workload: str, runs: dict[str, list[Figures]]) -> list[Row]:
    rows = []
    for subject, own in runs.items():
        over_each = [astuple(gains_over(own, runs[peer])) for peer in PEERS if peer in runs]
        least = Gains(*(min(column) for column in zip(*over_each))) if over_each else None
        cost = gains_over(runs["ketamux"], own).cpu_us if subject == "two-replicas" and "ketamux" in runs else None
        rows.append(Row(setup, workload, subject, medians(own), least, cost))
    return rows
