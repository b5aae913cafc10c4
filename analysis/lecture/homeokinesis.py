"""Homeokinesis

A controller that only keeps its loop sensitive and predictable, and the behaviours that come of it.
"""

from analysis.lecture._systems import Run, Runs

_RUNS = Runs(loop=Run("homeokinesis", {"robot": "loop"}), box=Run("homeokinesis"), options=Run("behaviours"))

run = _RUNS.run
FIGURES = {
    "homeokinesis-loop": _RUNS.figure("loop", "One sensor and one motor. With a fixed bias, the gain goes to 1.191."),
    "homeokinesis-box": _RUNS.figure("box", "A two-wheeled robot, which senses only its wheels."),
    "homeokinesis-options": _RUNS.figure("options", "Eight frozen behaviours as options, on the way to a corner."),
}
TEXTS = {
    "loop-results": _RUNS.summary("loop", "The loop, over the second half of life.", "gain", "activity", "reversals"),
    "box-results": _RUNS.summary("box", "The box.", "gain", "activity", "coverage", "stalled"),
    "behaviours-results": _RUNS.summary("options", "The last fifth of the episodes.", "final_steps", "final_success"),
}
ORDER = 24
