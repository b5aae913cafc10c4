"""How long `fastcritic explain` takes from the shell, figures included, for a few critics and for many."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import fastcritic as fc
from bench.timing import command, seconds_of

DOMAINS = ("three-rooms", "hunger-thirst", "boxes")


def _seconds(domain: str, count: int, *more: str) -> float:
    """For critics of five rules with seeded weights."""
    rng, rules = np.random.default_rng(0), ("step", "stay", "next.column > column", "potential(row)")
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            weights = dict(zip(rules, rng.normal(-0.01, 0.01, len(rules)).tolist(), strict=True))
            fc.Critic({"fitness": 1.0, **weights}).save(Path(folder, f"{number}.json"))
        critics = [part for number in range(count) for part in ("--critic", f"{number}.json")]
        return seconds_of(command("explain", domain, *critics, *more, cwd=folder))


def run(quick: bool = False) -> list[dict[str, Any]]:
    rows, more = [], ("--steps", "200") if quick else ()
    for domain in DOMAINS[:1] if quick else DOMAINS:
        for count in (3, 100):
            _seconds(domain, count, "--steps", "200")  # so that the kernels are compiled
        rows.append({"domain": domain} | {f"{n}_critics_seconds": _seconds(domain, n, *more) for n in (3, 100)})
    return rows
