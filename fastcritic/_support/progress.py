"""Progress bars, on stderr."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def counter(label: str, unit: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a count, which shows once the work has taken two seconds."""
    from tqdm import tqdm

    pause = 0.1 if sys.stderr.isatty() else 5.0
    with tqdm(desc=label, total=total, unit=f" {unit}", mininterval=pause, delay=2, leave=False) as bar:
        yield bar.update


@contextlib.contextmanager
def lifetime_bar(label: str, lifetimes: int, steps: int, shown: bool) -> Iterator[Callable[[int], object] | None]:
    """Yield a function that advances a progress bar by a number of steps, or None if the bar is off.

    Args:
        label: The text before the bar.
        lifetimes: How many there are to simulate.
        steps: In each lifetime.
        shown: Whether to show the bar. Work that ends within half a second shows none.
    """
    if not shown:
        yield None
        return
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {n:,.0f}/{total:,.0f} lifetimes [{elapsed}<{remaining}, {rate_noinv_fmt}]"
    pause = 0.1 if sys.stderr.isatty() else 5.0  # a log wants few lines
    with tqdm(
        desc=label, total=lifetimes, unit="", bar_format=layout, mininterval=pause, delay=0.5, smoothing=0.1
    ) as bar:
        yield lambda done: bar.update(min(done / steps, lifetimes - bar.n))
