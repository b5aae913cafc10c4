"""Every signal in the step loop against its twin, and the gradient for its weight."""

import dataclasses
import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastcritic._support.errors import InputError
from fastcritic.agents import ExpectedSarsa, QLearning
from fastcritic.engine import BackwardOptions, differentiate, gradient, lanes, simulate
from fastcritic.engine.packing import pack
from fastcritic.engine.precision import precision_of
from fastcritic.engine.tape import TapedLanes, blank_tapes
from fastcritic.kernels.codegen.digest import is_ours
from fastcritic.kernels.codegen.parts import SIGNALS
from tests.twins.examples import TRAITS
from tests.twins.gradient import complex_step
from tests.twins.learners import live
from tests.twins.motivated import assert_equals_twin, motivated_cohort

BUILT_IN = [name for name, part in SIGNALS.items() if is_ours(part.function)]
BUILT_IN[BUILT_IN.index("curiosity")] += "(threshold=0.6)"  # which a short life can get below
EXPECTED_SARSA = ExpectedSarsa(alpha=0.2, gamma=0.9, tau=1.0)
EXACT = EXPECTED_SARSA.replace(precision="float64")
FEW = ("count", "progress", "slope")
WITH_SETTINGS = [
    "allostasis(band=0.2, m=3, n=2.5, of=heat, rate=0.5)",
    "channel-error(of=x, rate=0.7)",
    "curiosity(rate=1, threshold=0.6)",
    "drive-reduction(m=1, n=1)",
    "familiarity(rate=0.3)",
    "homeostasis(band=0.3, n=2)",
    "information-gain(prior=7)",
    "intermediate-novelty(sharpness=3, target=0.2)",
    "learning-progress(fast=0.6, slow=0.3)",
    "predictability(mode=rise)",
    "prototype-novelty(radius=0.01)",
    "slope(fast=0.5, slow=0.2)",
    "stability(mode=rise, of=heat+x, rate=0.2)",
    "stability(of=salt)",
    "surprise(limit=3)",
]


def taped_and_twin(cohorts):
    """(lifetime, step, signal) from the tape, and from the twin."""
    births, taped, twins = [(cohort, index) for cohort in cohorts for index in cohort.indices], [], []
    for packed in pack(cohorts):
        group, parts = (
            TapedLanes(packed, range(len(packed)), 8, blank_tapes(packed, 8, packed.steps), lambda steps: None),
            [],
        )
        for end in (7, packed.steps):  # the statistics must outlast a call
            group.advance(end)
            parts.append(group.records.tape_signals[: end - group.tape_start].copy())
        taped.extend(np.concatenate(parts).transpose(2, 0, 1)[: len(packed)])
        twins += [live(*births[at], born)[1] for at, born in zip(packed.position, packed.environment, strict=True)]
    return np.array(taped), np.array(twins)


@functools.cache
def all_at_once(width):
    agent = EXACT if width == "float64" else EXPECTED_SARSA
    kinds = [{}, TRAITS["all"] | {"n_states": 8}]
    cohorts = [motivated_cohort(3, agent, BUILT_IN, scale=0.002, steps=80, lifetimes=1, **each) for each in kinds]
    assert {precision_of(cohort).tables for cohort in cohorts} == {width}
    return (list(cohorts[0].signals), *taped_and_twin(cohorts))


@pytest.mark.parametrize(("width", "tolerance"), [("float32", 2e-5), ("float64", 1e-11)])
@pytest.mark.parametrize("name", BUILT_IN)
def test_each_signal_in_a_mix_of_all(name, width, tolerance):
    names, taped, twin = all_at_once(width)
    assert np.ptp(twin[..., names.index(name)]) > 0.01
    assert_allclose(taped[..., names.index(name)], twin[..., names.index(name)], rtol=tolerance, atol=tolerance)


@pytest.mark.usefixtures("in_numpy")
def test_settings_and_modes():
    cohort = motivated_cohort(1, EXACT, WITH_SETTINGS, steps=70, lifetimes=1, n_states=30, jumps=0.1)
    assert list(cohort.signals) == WITH_SETTINGS
    assert_allclose(*taped_and_twin([cohort]), rtol=1e-10, atol=1e-10)


def test_lanes_with_their_own_weights_settings_and_worlds():
    mixes = [FEW, ("count", "progress(rate=0.5)", "slope(fast=0.3)")]
    cohorts = [
        motivated_cohort(seed, EXACT, mixes[seed % 2], scale=1, steps=60, **each)
        for seed, each in enumerate(TRAITS.values())
    ]
    assert len({cohort.plan.graph for cohort in cohorts}) == 1
    assert_equals_twin(cohorts)


def test_a_lifetime_is_the_same_whatever_its_neighbours_and_calls(monkeypatch):
    many = motivated_cohort(0, EXACT, FEW, scale=1, lifetimes=100)
    alone = dataclasses.replace(many, indices=many.indices[93:94])
    together = simulate([many], jobs=1).fitness  # several groups a call, which reuse one memory
    monkeypatch.setattr(lanes, "_CALL_WORK", 1000)
    assert simulate([alone]).fitness[0] == together[93]


@pytest.mark.usefixtures("in_numpy")
def test_a_weight_of_zero_changes_nothing():
    plain = motivated_cohort(0, EXACT)
    zero, some = (dataclasses.replace(plain, signals=dict.fromkeys(FEW, weight)) for weight in (0.0, 1.0))
    without, with_zero, with_some = simulate([plain, zero, some]).fitness.reshape(3, -1)
    assert_array_equal(with_zero, without)
    assert (with_some != without).all()


def test_a_statistic_is_kept_once_for_all_that_read_it():
    def calls(*signals):
        graph = motivated_cohort(0, EXACT, signals).plan.graph
        return [repr(call.part) for call in graph.calls], dict(graph.regions)

    assert calls("count", "curiosity", "predictability") == (
        ["tries", "count", "error", "curiosity", "predictability"],
        {"pair": 1, "transition": 2},
    )
    assert calls("curiosity", "curiosity(rate=0.5)")[0].count("error") == 2
    [plain] = pack([motivated_cohort(0, EXACT)])
    assert (plain.variant(8).signals, plain.buffers(range(1), 8)) == (None, (None, None))


@pytest.mark.parametrize(
    ("signal", "steps", "width"),
    [
        ("count", 1000, "float32"),
        ("count", 2**24, "float64"),
        ("slope(slow=1e-06)", 1000, "float64"),
        ("homeostasis(m=16, n=16)", 1000, "float64"),
    ],
)
def test_float32_only_where_the_statistics_fit_in_it(signal, steps, width):
    cohort = motivated_cohort(0, QLearning(gamma=0.5), [signal], steps=steps)
    channels = cohort.domain.channels | {
        "x": cohort.domain.channels["x"]._replace(values=np.arange(5) * 10, set_point=0)
    }
    assert precision_of(dataclasses.replace(cohort, domain=cohort.domain.replace(channels=channels))).tables == width


def objective_at(life, values, weights):
    """Along the life's own trajectory, with each step a kind of its own."""
    rewards = life.cohort.rewards[[step.kind for step in life.steps]] + values @ weights
    cohort = type(
        "Replayed", (), {name: getattr(life.cohort, name) for name in life.cohort.__slots__} | {"rewards": rewards}
    )
    steps = [step._replace(kind=now) for now, step in enumerate(life.steps)]
    return complex_step(life._replace(cohort=cohort, steps=steps)).objective


def test_the_gradient_of_each_weight_against_finite_differences():
    cohort = motivated_cohort(5, EXACT, BUILT_IN, scale=0.002, steps=50, lifetimes=1, terminal=0.1)
    swept = differentiate([cohort])
    life, values = live(cohort, cohort.indices[0], swept.environment[0])
    weights, nudges = np.array(list(cohort.signals.values())), 1e-5 / abs(values).max(axis=0)
    differences = [
        objective_at(life, values, weights + nudge) - objective_at(life, values, weights - nudge)
        for nudge in np.diag(nudges)
    ]
    assert abs(swept.signals[0]).min() > 1e-5
    assert_allclose(swept.signals[0], differences / nudges / 2, rtol=1e-5, atol=1e-8)


@pytest.mark.usefixtures("in_numpy")
def test_the_gradient_is_the_same_from_checkpoints_and_across_changes(monkeypatch):
    cohort = motivated_cohort(2, EXACT, FEW, changes=[30, 64], scale=1, steps=100)
    whole = differentiate([cohort])
    life, values = live(cohort, cohort.indices[0], whole.environment[0])
    weights, nudge = np.array(list(cohort.signals.values())), np.array([1e-6, 0, 0])
    difference = objective_at(life, values, weights + nudge) - objective_at(life, values, weights - nudge)
    assert whole.signals[0][0] == pytest.approx(difference / 2e-6, rel=1e-6)
    monkeypatch.setattr(gradient, "_plan", lambda *_: (8, 1, 18))
    assert_array_equal(differentiate([cohort]).signals, whole.signals)
    with pytest.raises(InputError, match="literal form"):
        differentiate([cohort], BackwardOptions(form="literal"))
