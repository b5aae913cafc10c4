"""The figures of the experiments on robots."""

from matplotlib.figure import Figure

from fastcritic.experiments import drawing
from fastcritic.experiments.base import Tables
from fastcritic.experiments.sensorimotor.homeokinesis import FIXED_GAIN
from fastcritic.plot.style import THOUSANDS, colours, legend


def curiosity(tables: Tables, figure: Figure | None) -> Figure:
    """How each drive divides its time, and the test error on the robot's first activity."""
    curves = tables["curves"]
    activities = drawing.shared_among(curves)
    figure, (*drives, error) = drawing.panels(figure, 1 + len(drawing.variants(curves)) * bool(activities))
    drawing.shares(curves, drives)
    curve = f"error on {activities[0]}" if activities else "error"
    drawing.compare(curves, error, curve, f"test {curve}", log=True)
    return figure


def homeokinesis(tables: Tables, figure: Figure | None) -> Figure:
    """The loop gain, and the end of the first lifetime: its first motor and, in the box, its way."""
    paths, lines = tables["path"], {}
    figure, (gain, motor, *box) = drawing.panels(figure, 3 if "x" in paths else 2)
    drawing.compare(tables["curves"], gain, "gain", "loop gain")
    gain.axhline(FIXED_GAIN, color="black", linestyle=":", linewidth=1)
    gain.set_title(f"dotted: {FIXED_GAIN:.3f}")
    for variant, colour in colours(drawing.variants(paths)).items():
        path = paths[paths["variant"] == variant]
        [lines[variant]] = motor.plot(path["step"], path["motor"], color=colour, linewidth=0.7)
        for axes in box:
            axes.plot(path["x"], path["y"], color=colour, linewidth=0.8, marker="o", markevery=[-1], clip_on=False)
            axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[], aspect="equal", title="the way in those steps")
            axes.spines[:].set_visible(True)
    motor.set(xlabel="step", ylabel="first motor", ylim=(-1.05, 1.35), title="the end of one lifetime")
    motor.xaxis.set_major_formatter(THOUSANDS)
    motor.locator_params(axis="x", nbins=4)
    legend(motor, lines, ncols=3, loc="upper center", columnspacing=0.8, handlelength=1)
    return figure
