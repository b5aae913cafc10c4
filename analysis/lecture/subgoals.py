"""Subgoals by diverse density

An agent finds what its successful episodes have in common, and makes an option to go there. Then the goal moves.
"""

from analysis.lecture._systems import Run, Runs

_RUNS = Runs(
    two=Run("subgoals"),
    many=Run("subgoals", baselines=False, lifetimes=300),
    four=Run("subgoals", {"domain": "four-rooms", "options": 2}),
    unfiltered=Run("subgoals", {"skip_starts": False}, baselines=False),
    returning=Run("subgoals", {"return_visits": True}, baselines=False),
)
_SETTINGS = {
    "two": "two rooms",
    "many": "two rooms, `--lifetimes 300`",
    "unfiltered": "two rooms, `--skip-starts false`",
    "returning": "two rooms, `--return-visits true`",
    "four": "four rooms, `--options 2`",
}

run = _RUNS.run
FIGURES = {
    "subgoals-two-rooms": _RUNS.figure("two", "Two rooms. The subgoal is at the door."),
    "subgoals-four-rooms": _RUNS.figure("four", "Four rooms, where no door is on every way to the goal."),
}
TEXTS = {
    "subgoals-results": _RUNS.comparison(
        _SETTINGS,
        "The share of lifetimes whose first subgoal is within 2 cells of a door, and the steps of 100 episodes.",
        "near_door",
        "steps_before_move",
        "steps_after_move",
    )
}
ORDER = 20
