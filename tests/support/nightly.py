"""Made-up series of nightly runs."""

import random
from datetime import date, timedelta

from tests.support.events import implementation, run


def noisy(levels, seed, noise=0.03, spikes=0.02):
    """Timings as a shared machine gives them: jitter every night, and now and then a far slower one."""
    draw = random.Random(seed)
    return [
        round(level * draw.lognormvariate(0, noise) * (draw.uniform(1.3, 3) if draw.random() < spikes else 1))
        for level in levels
    ]


def night(number):
    return f"{date(2025, 1, 1) + timedelta(number)}T02:00:00Z"


def nightly(values, first=0, name="kernel", **parts):
    """The manifests of one run a night, each of its own revision. None is a night that failed."""
    manifests = []
    for number, value in enumerate(values, first):
        revision = implementation(name, revision=f"r{number}")
        status = "passed" if value else "compile_error"
        manifests += [revision, run(value, status=status, by=revision, observed=night(number), **parts)]
    return manifests


def in_events(manifests):
    return [manifests[start : start + 80] for start in range(0, len(manifests), 80)]
