"""A machine that wears as it runs: a world as a plain function, with features and events of its own."""

import fastcritic as fc

WORN_OUT = 8


def outcomes(state: tuple[int, bool], action: str) -> list[fc.Outcome]:
    wear, loaded = state
    if action == "service":
        return [fc.Outcome(1.0, (max(wear - 3, 0), loaded))]
    if action == "load":
        return [fc.Outcome(1.0, (wear, True))]
    if not loaded:
        return [fc.Outcome(1.0, state)]
    breakdown = (wear / WORN_OUT) ** 2
    return [fc.Outcome(1 - breakdown, (wear + 1, False), 1.0), fc.Outcome(breakdown, (0, False), -5.0, True)]


def features(step: fc.Transition) -> dict[str, float]:
    wear, _ = step.next_state
    return {"fitness": step.fitness, "wear": wear / WORN_OUT, "idle": step.state == step.next_state, step.action: 1}


domain = fc.from_function(
    outcomes,
    actions=["load", "run", "service"],
    starts=[(0, False)],
    features=features,
    events={"breakdown": lambda step: step.terminated},
    objective="total",
    steps=1_000,
    name="maintenance",
)

if __name__ == "__main__":
    best = fc.optimize(domain, features="custom", budget=2_000)
    print(best, fc.explain(domain, best.critic), sep="\n\n")
