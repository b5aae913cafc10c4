"""The paper's claims.

Brackets hold 95% intervals over seeds 0 to 9. Each seed has its own gradient ascent and 120 fresh lifetimes, which all
critics share. "Competitive" is taken to mean at most 5% behind. A claim is unclear if its interval spans the line.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.experiment import Tables
from analysis.paper._study import DOMAINS, ceiling_of, scores_of
from fastcritic.evaluation.statistics import estimate

NEEDS = (*DOMAINS, "camping", "adjoints")
_COMPETITIVE = -0.05


class Claim(NamedTuple):
    section: str
    claim: str
    measured: str
    verdict: str


def _shown(values: pd.Series, style: str) -> str:
    found = estimate(values.to_numpy(float))
    return f"{found.mean:{style}} ({found.ci_low:{style}} to {found.ci_high:{style}})"


def _above(values: pd.Series, what: str, style: str = "+z,.0f", line: float = 0) -> tuple[str, str]:
    """The measurement, and the verdict on a claim that it is above `line`."""
    found = estimate(values.to_numpy(float))
    verdict = "holds" if found.ci_low > line else "**fails**" if found.ci_high <= line else "unclear"
    return f"{what}: {_shown(values, style)}", verdict


def _exactly(measured: str, holds: bool) -> tuple[str, str]:
    return measured, "holds" if holds else "**fails**"


def _beats(scores: pd.DataFrame, first: str, second: str, what: str = "") -> tuple[str, str]:
    return _above(scores[first] - scores[second], f"{what}`{first}` less `{second}`")


def _competes(scores: pd.DataFrame, rival: str) -> tuple[str, str]:
    return _above(scores["gradient"] / scores[rival] - 1, f"`gradient` against `{rival}`", "+.1%", _COMPETITIVE)


def _three_rooms(tables: Tables) -> Iterator[tuple[str, tuple[str, str]]]:
    scores, visits = scores_of(tables, "three_rooms"), tables["three_rooms/visits"].groupby(["critic", "lifetime"])
    yield "The learned reward matches the shaped one", _competes(scores, "delta-v")
    yield "It does if that is built on the exact Q\\*", _competes(scores, "delta-v, exact")
    yield "It is competitive with the hand-made one", _competes(scores, "simple")
    yield "The naive reward learns far more slowly", _beats(scores, "simple", "naive")
    yield "V\\* as a reward does not even beat a random one", _beats(scores, "random", "optimal-value")
    stuck = (visits["visits"].max() / visits["visits"].sum())["optimal-value"]
    yield "Under V\\* the agent stays in one state", _above(stuck, "share of a life in its commonest state", ".0%", 0.5)
    learned = tables["three_rooms/visits"].query("critic == 'gradient'").round({"value": 6})
    busiest = learned.pivot_table("visits", index="value", columns="lifetime", aggfunc="max")
    rising = busiest.corrwith(busiest.index.to_series(), method="spearman")
    what = "rank correlation of V\\* with the visits to the busiest state at each distance"
    yield "Under the learned reward, visits rise towards the goal", _above(rising, what, ".2f")


def _hunger_thirst(tables: Tables) -> Iterator[tuple[str, tuple[str, str]]]:
    scores = scores_of(tables, "hunger_thirst")
    yield "The learned reward is competitive with the exhaustive best", _competes(scores, "singh")
    yield "It is competitive with the hand-made one", _competes(scores, "simple")
    between, within = (
        scores_of(tables, "hunger_thirst", f"deviation_{where}_environments")["simple"]
        for where in ("between", "within")
    )
    what = "under `simple`, deviation between environments over that within them"
    yield "Environments cause much of the variance", _above(between / within, what, ".1f", 1)
    lifetimes = tables["hunger_thirst/searches"].groupby("critic")["lifetimes"].max()
    measured = f"{lifetimes['gradient']:,} lifetimes against {lifetimes['exhaustive']:,}"
    yield (
        "The ascent is far cheaper than exhaustive search",
        _exactly(measured, 10 * lifetimes["gradient"] < lifetimes["exhaustive"]),
    )


def _boxes(tables: Tables) -> Iterator[tuple[str, tuple[str, str]]]:
    scores, early, late, spread = (
        scores_of(tables, "boxes", measure) for measure in ("fitness", "first_tenth", "last_tenth", "deviation")
    )
    yield "The learned reward (13,833) beats the exhaustive best (13,374)", _beats(scores, "gradient", "exhaustive")
    yield "It beats the hand-made one (11,847)", _beats(scores, "gradient", "simple")
    yield "The exhaustive best beats the hand-made one", _beats(scores, "exhaustive", "simple")
    for rival in ("exhaustive", "simple"):
        yield f"The learned reward leads `{rival}` early", _beats(early, "gradient", rival, "first tenth of life, ")
        yield f"It ends below `{rival}`", _beats(late, rival, "gradient", "last tenth of life, ")
    yield "It varies more than the exhaustive best", _beats(spread, "gradient", "exhaustive", "deviation, ")
    easy, hard = (
        scores_of(tables, module)["simple"] / ceiling_of(tables, module) for module in ("boxes", "hunger_thirst")
    )
    yield (
        "Boxes is easier than hunger-thirst",
        _above(easy - hard, "`simple`'s share of the ceiling, boxes less hunger-thirst", "+.0%"),
    )

    chance = tables["camping/rates"]["formula"].mean()
    yield (
        "Camping is better with probability 0.684",
        _exactly(f"its formula gives {chance:.4f}", round(chance, 3) == 0.684),
    )
    rates = tables["camping/rates"].pivot(index="environment", columns="policy", values="exact")
    optimal = np.isclose(rates["camping"], rates["optimum"])
    camping, best = rates[["camping", "optimum"]].mean()
    measured = f"in {optimal.sum()} of {len(optimal)} environments; it earns {camping:.4f} a step of {best:.4f}"
    yield "Camping is optimal", _exactly(measured, bool(optimal.all()))


def _discussion(tables: Tables) -> Iterator[tuple[str, tuple[str, str]]]:
    for module, name in DOMAINS.items():
        yield (
            f"The ascent improves on its random start: {name}",
            _beats(scores_of(tables, module), "gradient", "random"),
        )
    barren = scores_of(tables, "hunger_thirst", "share_without_fitness")
    for kind, critic in {"in [-1, 1)": "random, either sign", "in [-0.1, 0)": "random"}.items():
        found = _above(barren[critic], "lifetimes with none", ".0%", 0.5)
        yield f"A random reward {kind} seldom sees fitness in hunger-thirst", found
    profiles = tables["adjoints/profiles"].query("log10_size > -inf")
    for form in ("printed", "exact"):
        sizes = profiles[profiles["form"] == form].groupby(["domain", "lifetime"])["log10_size"]
        what = "powers of ten spanned within a life (a float32 sum holds 7)"
        yield f"Adjoints blow up or vanish: {form} form", _above(sizes.max() - sizes.min(), what, ".1f", 7)


def claims(tables: Tables) -> pd.DataFrame:
    sections = {"5.1": _three_rooms, "5.2": _hunger_thirst, "5.3": _boxes, "6": _discussion}
    return pd.DataFrame(
        Claim(section, claim, *found) for section, listed in sections.items() for claim, found in listed(tables)
    )


def fitness(tables: Tables) -> pd.DataFrame:
    """Mean lifetime fitness."""
    columns = {
        name: {f"`{critic}`": _shown(values, "z,.0f") for critic, values in scores_of(tables, module).items()}
        | {"ceiling": f"{ceiling_of(tables, module):,.0f}"}
        for module, name in DOMAINS.items()
    }
    order = ["auto", "gradient", "exhaustive", "singh", "delta-v", "delta-v, exact", "simple", "naive", "random"]
    rows = ["ceiling", *(f"`{critic}`" for critic in (*order, "optimal-value", "delta-v as printed"))]
    return pd.DataFrame(columns).loc[rows].reset_index(names="critic")


TEXTS = {"claim-table": claims, "fitness-table": fitness}
