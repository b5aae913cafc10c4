"""Progress bars, on stderr."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def lifetime_bar(label: str, lifetimes: int, steps: int, shown: bool) -> Iterator[Callable[[int], object] | None]:
    """Gives a function that takes each batch of steps as it is done. Quick work shows no bar."""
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
