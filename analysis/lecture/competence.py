"""Self-chosen goals

An agent picks its goals by how its latest attempts at each have ended. One of the four goals cannot be reached.
"""

from analysis.lecture._systems import Run, Runs

_RUNS = Runs(garden=Run("competence"))

run = _RUNS.run
FIGURES = {"competence-goals": _RUNS.figure("garden", "The goals that each drive chooses.")}
TEXTS = {"competence-results": _RUNS.summary("garden", "Over 300 attempts.")}
ORDER = 22
