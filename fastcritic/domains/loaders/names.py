"""What other tools call the columns of a table, and the arrays of a model."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from fastcritic._support.errors import InputError, canonical, resolve_name, suggest

# Each of our names, the names that are just as good, and then those that count only where nothing better does.
COLUMNS = {
    "state": ((), ("s", "idstatefrom", "from", "from_state", "state_from", "current_state", "obs", "observation")),
    "action": ((), ("a", "idaction", "act")),
    "next_state": (
        (),
        (
            "sp",
            "s'",
            "state'",
            "s_next",
            "next_s",
            "s_prime",
            "ns",
            "next",
            "nextstate",
            "state_next",
            "new_state",
            "idstateto",
            "to",
            "to_state",
            "state_to",
            "next_obs",
            "next_observation",
        ),
    ),
    "fitness": (("reward",), ("r", "rew", "rewards", "payoff")),
    "probability": (("prob",), ("p", "pr", "chance", "probabilities")),
    "count": ((), ("counts", "frequency")),
    "terminated": (("terminal", "done"), ("dones", "is_terminal")),
    "event": ((), ()),
    "start": ((), ()),
    "episode": ((), ()),
    "environment": ((), ("idoutcome",)),
    "weight": ((), ()),
    "test": ((), ()),
}
ARRAYS = {
    "transitions": ((), ("P", "T", "Q", "tx_mat")),
    "fitness": (("rewards",), ("R", "reward", "r_mat")),
    "start": ((), ("d_0", "initial")),
    **dict.fromkeys(("terminal", "legal", "states", "actions", "observation", "weights"), ((), ())),
    **dict.fromkeys(("axes", "s_indices", "a_indices"), ((), ())),
}
Known = Mapping[str, tuple[Sequence[str], Sequence[str]]]


def _pairs(given: Any) -> Any:
    """From text such as state:from,action:move."""
    if not isinstance(given, str):
        return given
    pairs = [[name.strip() for name in part.split(":", 1)] for part in given.split(",")]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("should be like state:MY_STATE,fitness:MY_REWARD")
    return dict(pairs)


Renaming = Annotated[Mapping[str, str] | None, BeforeValidator(_pairs)]  # from our names to the source's


def matched(what: str, given: Sequence[str], known: Known, renaming: Mapping[str, str] | None) -> dict[str, str]:
    """For each of our names that the source has, its own name for it."""
    spellings = {name: ours for ours, (equals, _) in known.items() for name in (ours, *equals)}
    found = {}
    for ours, theirs in (renaming or {}).items():
        if theirs not in given:
            raise InputError(f"It has no {what} {theirs!r}. {suggest(theirs, given)}")
        found[spellings[resolve_name(what, ours, spellings)]] = theirs
    for ours, (equals, others) in known.items():
        for names in () if ours in found else ((ours, *equals), others):
            wanted = set(map(canonical, names))
            fitting = [name for name in given if canonical(name) in wanted and name not in found.values()]
            if len(fitting) > 1:
                raise InputError(
                    f"It has two {what}s for {ours}, {fitting[0]!r} and {fitting[1]!r}: drop or rename one."
                )
            if fitting:
                found[ours] = fitting[0]
                break
    return found


def refuse_misspellings(what: str, others: Collection[str], lacking: Collection[str], known: Known) -> None:
    """Refuse a name that is not used, yet is nearly one of ours that the source lacks."""
    wanted = [name for ours in lacking for name in (ours, *known[ours][0])]
    for name in others:
        if close := difflib.get_close_matches(name.lower(), wanted, n=1, cutoff=0.8):
            raise InputError(
                f"Unknown {what} {name!r}. Did you mean {close[0]!r}? If not, rename it to something else."
            )
