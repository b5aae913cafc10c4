"""Feature sets on the part of a state that does not say where the agent is."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from fastcritic.domains.finite.features import FeatureMaker, from_function


def internal_features(
    describe: Callable[[Any], str], states: Sequence[Any], actions: Sequence[str]
) -> dict[str, FeatureMaker]:
    """`internal`: that part of the next state. `internal-action`: that part of the state, the action, and
    whether the step paid fitness."""
    parts = list(dict.fromkeys(map(describe, states)))

    def name(part: str, action: str, paid: bool) -> str:
        return f"{part}, {action}, {'paid' if paid else 'unpaid'}"

    return {
        "internal": from_function(lambda step: describe(step.next_state), parts),
        "internal-action": from_function(
            lambda step: name(describe(step.state), step.action, step.fitness != 0),
            list(itertools.starmap(name, itertools.product(parts, actions, (False, True)))),
        ),
    }
