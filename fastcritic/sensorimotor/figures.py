"""The figures of the experiments on robots."""

from matplotlib.figure import Figure

from fastcritic.experiments import drawing
from fastcritic.experiments.findings import Findings
from fastcritic.plot.style import THOUSANDS, colours, legend
from fastcritic.sensorimotor.homeokinesis import FIXED_GAIN

_MOST_LINES = 9


def curiosity(findings: Findings, figure: Figure | None) -> Figure:
    """How each drive divides its time, and the test error on the robot's first activity."""
    activities = findings[None][0].learned["activities"][:_MOST_LINES]
    figure, axes = drawing.panels(figure, 1 + len(findings.variants) * bool(activities))
    drawing.shares(findings, axes[:-1], activities, "share of steps", "share of ")
    curve = f"error on {activities[0]}" if activities else "error"
    drawing.compare(findings, axes[-1], curve, f"test {curve}")
    axes[-1].set_yscale("log" if findings.curve(curve)["mean"].min() > 0 else "linear")
    return figure


def homeokinesis(findings: Findings, figure: Figure | None) -> Figure:
    """The loop gain, and the end of the first lifetime: its first motor and, in the box, its way."""
    experiment = findings.experiment
    figure, (gain, motor, *box) = drawing.panels(figure, 3 if experiment.robot == "box" else 2)
    drawing.compare(findings, gain, "gain", "loop gain")
    gain.axhline(FIXED_GAIN, color="black", linestyle=":", linewidth=1)
    gain.set_title(f"dotted: {FIXED_GAIN:.3f}")
    lines = {}
    for variant, colour in colours(findings.variants).items():
        path = findings[variant][0].learned["path"]
        steps = range(experiment.steps - len(path), experiment.steps)
        [lines[variant]] = motor.plot(steps, path[:, 0], color=colour, linewidth=0.7)
        for axes in box:
            axes.plot(*path[:, 1:].T, color=colour, linewidth=0.8, marker="o", markevery=[-1], clip_on=False)
            axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[], aspect="equal", title="the way in those steps")
            axes.spines[:].set_visible(True)
    motor.set(xlabel="step", ylabel="first motor", ylim=(-1.05, 1.35), title="the end of one lifetime")
    motor.xaxis.set_major_formatter(THOUSANDS)
    motor.locator_params(axis="x", nbins=4)
    legend(motor, lines, ncols=3, loc="upper center", columnspacing=0.8, handlelength=1)
    return figure
