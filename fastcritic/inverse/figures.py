"""The figures of inverse RL."""

from matplotlib.figure import Figure

from fastcritic.experiments import drawing
from fastcritic.experiments.base import Tables
from fastcritic.experiments.terrain import InDomain
from fastcritic.inverse.inference import Inferred
from fastcritic.plot import maps


def inferred(result: Inferred, figure: Figure | None) -> Figure:
    """The critic's choices against those shown and, on a map, where they were shown and what the critic pays."""
    figure, (choices, *mapped) = drawing.panels(figure, 3 if result.domain.grid else 1, stretch=1.15)
    table = result.table()
    visits = table.groupby(["environment", "state"])["shown"].transform("sum")
    choices.scatter(table["share"], table["chance"], 2 + 60 * visits / visits.max(), alpha=0.4, linewidths=0)
    choices.axline((0, 0), (1, 1), color="black", linewidth=0.6)
    choices.set(xlabel="an action's share of its state's steps", ylabel="its chance under the critic", aspect="equal")
    if mapped:
        environment, counts = next(iter(result.shown.items()))
        maps.visit_map(result.domain, counts.sum(axis=1), mapped[0], environment=environment).set_title("shown")
        maps.reward_map(result.domain, result.critic, mapped[1], environment=environment).set_title("inferred")
    return figure


def recovery(experiment: InDomain, tables: Tables, figure: Figure | None) -> Figure:
    """The gap as the fit goes on and, for the first lifetime, the visits of the demonstrator and of the learner."""
    domain, visits = experiment.world, tables["visits"]
    figure, (*mapped, gap) = drawing.panels(figure, 3 if domain.grid else 1, stretch=1.1)
    for axes, name in zip(mapped, ("demonstrator", "recovered"), strict=False):
        maps.value_map(domain, visits[name], axes, environment=visits["environment"][0], label="visits an episode")
        axes.set_title(name)
    drawing.compare(tables["curves"], gap, "occupancy_gap", "largest gap in visits an episode", log=True)
    return figure
