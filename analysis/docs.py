"""Putting figures and measured texts into the pages of the manual that ask for them."""

import re
from pathlib import Path

from PIL import Image

from fastcritic._support.files import replacing


class Docs:
    def __init__(self, folder: Path, collection: str) -> None:
        self.folder, self.collection = folder, collection

    def _pages(self) -> dict[Path, str]:
        return {path: path.read_text(encoding="utf-8") for path in self.folder.rglob("*.md")}

    def put_figure(self, name: str, source: Path) -> None:
        """With a palette, which makes the file a third of the size."""
        link = f"figures/{self.collection}/{name}.png"
        if any(link in page for page in self._pages().values()):
            with Image.open(source) as image, replacing(self.folder / link) as scratch:
                small = image.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
                small.save(scratch, "png", optimize=True)

    def put_text(self, name: str, text: str) -> None:
        opening = f"<!-- {self.collection}/{name} -->\n"
        block = re.compile(f"{re.escape(opening)}.*?(?=<!-- end -->)", re.DOTALL)
        for path, page in self._pages().items():
            if opening in page:
                with replacing(path) as scratch:
                    scratch.write_text(block.sub(lambda _: f"{opening}\n{text}\n\n", page), encoding="utf-8")
