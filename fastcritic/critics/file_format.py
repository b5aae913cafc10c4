"""The critic file: a JSON object that names its format and version, and then holds the critic's data."""

import json
from collections import Counter
from typing import Any

from fastcritic._support.errors import InputError
from fastcritic._support.files import to_json

FORMAT, VERSION = "fastcritic-critic", 2


def dumps(data: dict[str, Any]) -> str:
    """The text of the file. Only data with an `initial_q` has a version; other files get 1, which any release reads."""
    version = None if data.get("initial_q") else 1
    return to_json({"format": FORMAT, "version": version, **data}, indent=2)


def loads(text: str | bytes) -> dict[str, Any]:
    """The critic's data in a file, with a `version` of None if the file names none."""
    content = json.loads(text, object_pairs_hook=_without_repeats)
    if not isinstance(content, dict):
        raise InputError("it should hold one JSON object.")
    if content and all(type(value) in (int, float) for value in content.values()) and "version" not in content:
        return {"weights": content}
    if content.pop("format", FORMAT) != FORMAT:
        raise InputError(f"its format should be {FORMAT!r}.")
    if (version := content.setdefault("version", None)) not in (None, 1, VERSION):
        raise InputError(f"it has format version {version!r}, and this fastcritic reads 1 and {VERSION}.")
    return content


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(content := dict(pairs)) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"{repeated!r} is given twice.")
    return content
