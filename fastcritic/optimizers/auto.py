from typing import ClassVar

from fastcritic.optimizers.cma import Cma


class Auto(Cma):
    name: ClassVar[str] = "auto"
