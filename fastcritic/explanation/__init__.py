"""Checking and comparing critics: whether they are farmed, how they stand to fitness, and which does best."""

from fastcritic.explanation.alignment import Alignment, Misranking, Rated
from fastcritic.explanation.distances import Distance
from fastcritic.explanation.driver import explain
from fastcritic.explanation.exploits import Exploit
from fastcritic.explanation.loops import RewardLoop
from fastcritic.explanation.ranking import Reversal
from fastcritic.explanation.result import Explanation
from fastcritic.explanation.several import Explanations

__all__ = [
    "Alignment",
    "Distance",
    "Explanation",
    "Explanations",
    "Exploit",
    "Misranking",
    "Rated",
    "Reversal",
    "RewardLoop",
    "explain",
]
