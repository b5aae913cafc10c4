"""fastcritic, through its public functions."""

import fastcritic as fc
from bench.peers.task import Runner, Task


def forward(task: Task, batch: int, steps: int) -> Runner:
    def run(seed: int, steps: int = steps) -> fc.Report:
        return fc.evaluate(task.domain, task.critic, lifetimes=batch, steps=steps, seed=seed, curve_points=0)

    run(0, steps=1)
    return lambda seed: run(seed)[task.critic].fitness


def gradient(task: Task, batch: int, steps: int) -> Runner:
    first, objective = (fc.Objective(task.domain, start=task.critic, lifetimes=batch, steps=n) for n in (1, steps))
    first.gradient(first.start)
    return lambda _seed: objective.gradient(objective.start).fitness.ravel()
