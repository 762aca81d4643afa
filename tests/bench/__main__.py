"""The benchmark: python -m tests.bench --tlogpeer PATH. It prints the table of docs/performance.md."""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from tests.bench.rounds import Rounds

PARTS = ("singles", "groups", "scale")
READS = ("run", "history", "receipt", "group", "list", "search")

# What is measured; the figure, and what it is divided by; its unit; what it must reach, and the aim.
ROWS = [
    (
        "Bulk ingest: runs/s against Tessera's entries/s",
        "bulk_runs_per_s",
        "tessera_beside_bulk_per_s",
        "/s",
        0.5,
        1.5,
    ),
    (
        "One run an event, batched: events/s against the same",
        "events_per_s",
        "tessera_beside_events_per_s",
        "/s",
        0.2,
        0.5,
    ),
    (
        "One event to a verified receipt: p50 against Tessera's",
        "receipt_p50_ms",
        "tessera_receipt_p50_ms",
        " ms",
        0.1,
        0.03,
    ),
    (
        "Ingest rate in the last tenth against a second tenth",
        "late_runs_per_s",
        "early_runs_per_s",
        "/s",
        0.7,
        0.95,
    ),
    (
        "One `source_native` group against spread-out runs",
        "native_runs_per_s",
        "spread_runs_per_s",
        "/s",
        0.5,
        0.9,
    ),
    (
        "One `strict_exact` group against spread-out runs",
        "strict_runs_per_s",
        "spread_runs_per_s",
        "/s",
        0.5,
        0.9,
    ),
    *((f"p99 of a read, idle: {kind}", f"idle_{kind}_p99_ms", None, " ms", 50, 10) for kind in READS),
    *(
        (f"p99 of a read, during ingest: {kind}", f"busy_{kind}_p99_ms", None, " ms", 50, 10)
        for kind in READS
    ),
    ("Full audit against the time of ingesting", "audit_s", "ingest_s", " s", 1, 0.3),
    ("Peak memory of the service", "service_mb", None, " MB", 500, 200),
    ("Peak memory of the audit", "audit_mb", None, " MB", 500, 200),
    ("Restart to ready", "restart_s", None, " s", 3, 1),
    ("`kledger --help`", "help_s", None, " s", 0.3, 0.15),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tlogpeer", required=True, help="a program whose `bench FILE` measures Tessera")
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        rounds, measured = Rounds(Path(scratch), options.runs, options.tlogpeer), []
        rounds.prepare(options.parts)
        for _ in range(options.rounds):
            measured.append({})
            for part in ("basics", *options.parts):
                os.sync()
                figures = getattr(rounds, part)()
                print(
                    json.dumps({name: round(value, 2) for name, value in figures.items()}),
                    file=sys.stderr,
                    flush=True,
                )
                measured[-1] |= figures
    print_table(measured)


def print_table(measured):
    """A ratio is taken within each round. Each figure is the median of the rounds, with their range beside it."""
    medians = {name: statistics.median(figures[name] for figures in measured) for name in measured[0]}
    print("| Work | Median | Range | Must reach | Aim | Verdict |\n" + "| --- " * 6 + "|")
    shown = set()
    for work, name, against, unit, must, aim in ROWS:
        if name in medians:
            values = [figures[name] / figures[against] if against else figures[name] for figures in measured]
            value, scale = statistics.median(values), "×" if against else unit
            median = f"{spell(value)}{scale}"
            if against:
                median += f" ({spell(medians[name])}{unit} against {spell(medians[against])}{unit})"
            extent = f"{spell(min(values))} to {spell(max(values))}"
            print(
                f"| {work} | {median} | {extent} | {must}{scale} | {aim}{scale} | {verdict(value, must, aim)} |"
            )
            shown |= {name, against}
    print("", *(f"{name}: {spell(value)}" for name, value in medians.items() if name not in shown), sep="\n")


def verdict(value, must, aim):
    sign = 1 if aim > must else -1
    if sign * value >= sign * aim:
        return "aim met"
    return "met" if sign * value >= sign * must else "**short**"


def spell(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


if __name__ == "__main__":
    main()
