"""How often `explain` names an exploit that was planted in a seeded world, and how often it blames harmless shaping."""

from collections import Counter
from typing import Any

import fastcritic as fc
from tests.twins import exploits

WORLDS = 100


def run(quick: bool = False) -> list[dict[str, Any]]:
    counts: dict[str, Counter[str]] = {}
    for make in (exploits.planted, exploits.harmless):
        for seed in range(2 if quick else WORLDS):
            case = make(seed)
            found = fc.explain(case.domain, case.critic, learners=[], seed=seed)  # other learners change no verdict
            loop = found.learner_loop or next(iter(found.loops), None)
            for kind in (case.kind, f"all {make.__name__}"):
                counts.setdefault(kind, Counter()).update(
                    worlds=1,
                    farmed=int(bool(found.farmed)),
                    right_rule=int(loop is not None and loop.rule == case.culprit),
                    by_the_learner=int(bool(found.learner_loop)),
                    by_the_optimal_policy=int(bool(found.loops)),
                )
    order = [*exploits.PLANTED, "all planted", *exploits.HARMLESS, "all harmless"]
    return [{"reward": kind, **counts[kind]} for kind in order if kind in counts]
