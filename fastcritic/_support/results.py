"""How every result is shown, in a terminal or a notebook, and saved to a folder."""

import html
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from fastcritic._support import formatting
from fastcritic._support.errors import resolve_name
from fastcritic._support.files import Numbered, claim_folder, saving, write_csv, write_json

if TYPE_CHECKING:
    import pandas as pd

Block: TypeAlias = str | Sequence[Mapping[str, str]]  # a paragraph, or the rows of a table
Content: TypeAlias = Any  # a DataFrame for a .csv, plain data for a .json, or a function that writes to a path

FIGURE_FORMATS, LATEX = ("png", "pdf", "svg"), "tex"
LATEX_FILE = "tables.tex"


def checked_formats(formats: str | Iterable[str]) -> tuple[str, ...]:
    """The formats that are asked for beside PNG and CSV, each once. One text may list several, with commas between."""
    texts = [formats] if isinstance(formats, str) else formats
    names = (name.strip().lstrip(".").lower() for text in texts for name in str(text).split(","))
    known = (resolve_name("format", LATEX if name == "latex" else name, (*FIGURE_FORMATS, LATEX)) for name in names)
    return tuple(name for name in dict.fromkeys(known) if name != "png")


def latex_text(blocks: Iterable[Block]) -> str:
    """The tables among some blocks as LaTeX. The paragraphs around them become comments."""
    parts = (
        "".join(f"% {line}\n" for line in block.splitlines())
        if isinstance(block, str)
        else formatting.latex_table(block)
        for block in filter(None, blocks)
    )
    return "\n".join(parts)


def data_frame(data: Any, columns: list[str] | None = None) -> "pd.DataFrame":
    """A pandas table. pandas is slow to import, so only a result that is asked for a table imports it."""
    import pandas as pd

    return pd.DataFrame(data, columns=columns)


def plain_text(blocks: Iterable[Block]) -> str:
    """Paragraphs and tables for a terminal. Empty ones are left out."""
    return "\n\n".join(block if isinstance(block, str) else formatting.table(block) for block in blocks if block)


class Displayed(ABC):
    """A result that prints as paragraphs and tables. Users' text in them stays text."""

    @abstractmethod
    def _blocks(self) -> Iterable[Block]:
        """What to show, in order. Empty blocks are left out."""

    def __repr__(self) -> str:
        return plain_text(self._blocks())

    def _repr_html_(self) -> str:
        return "".join(
            f'<p style="white-space: pre-wrap">{html.escape(block)}</p>'
            if isinstance(block, str)
            else formatting.table(block, html=True)
            for block in filter(None, self._blocks())
        )


class Saved(Displayed):
    """A result that also has a folder of files."""

    folder: Path | None = None  # where it was last saved

    settings: dict[str, Any]  # what repeats the run, as settings.json holds it

    @abstractmethod
    def _files(self) -> Mapping[str, Content]:
        """The content of each file, by its name. A figure is a .png, whose function draws in the format of its path."""

    def save(self, folder: str | os.PathLike[str] | Numbered, formats: Sequence[str] = ()) -> None:
        """Write the tables, any figures, and the settings that repeat the run.

        Args:
            folder: Where to write them. One that holds another run, or a file that was edited, is refused.
            formats: Any of "pdf" and "svg", for a copy of each figure, and "tex", for the printed tables as LaTeX.
        """
        files, formats = dict(self._files()), checked_formats(formats)
        figures = {name.removesuffix("png"): draw for name, draw in files.items() if name.endswith(".png")}
        files |= {stem + ending: draw for stem, draw in figures.items() for ending in formats if ending != LATEX}
        if LATEX in formats:
            files[LATEX_FILE] = lambda path: path.write_text(latex_text(self._blocks()), encoding="utf-8")
        vars(self)["folder"] = path = claim_folder(folder, self.settings)  # a subclass may be frozen
        with saving(path) as scratch:
            for name, content in files.items():
                if callable(content):
                    content(scratch / name)
                else:
                    write = write_csv if name.endswith(".csv") else write_json
                    write(scratch / name, content)
