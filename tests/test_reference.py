"""The manual's reference has every public name, and each documents its arguments and its result."""

import re
from pathlib import Path

import griffe
import pytest

import fastcritic as fc

ROOT = Path(__file__).parents[1]
PACKAGE = griffe.load("fastcritic", search_paths=[ROOT], docstring_parser="google")
MODULES = [
    "experiments",
    "gym",
    "optimizers.differentiable",
    "optimizers.runs",
    "plot",
    "plugins",
    "sensorimotor",
    "sweeps",
]
CALLED_BY_THE_ENGINE = (".statistic", ".appraisal")  # users name what these decorate, and pass it no arguments
ENTRIES = [
    entry
    for page in sorted((ROOT / "docs/reference").glob("*.md"))
    for entry in re.findall(r"^::: fastcritic\.(\S+)", page.read_text(encoding="utf-8"), re.MULTILINE)
]


def definition(name):
    """What a name in the package stands for, through any imports."""
    # griffe does not follow an assignment
    found = PACKAGE["domains.loading.load_any_domain" if name == "domain" else name]
    return found.final_target if found.is_alias else found


def public_names(name):
    """The name itself; or for a module, those in its `__all__`, or else the functions that it defines."""
    found = definition(name)
    if not found.is_module:
        return [name]
    functions = [key for key, member in found.members.items() if not member.is_alias and member.is_function]
    return [f"{name}.{member}" for member in found.exports or functions if not member.startswith("_")]


SHOWN = {name: definition(name) for entry in ENTRIES for name in public_names(entry)}
SHOWN_PATHS = {found.path for found in SHOWN.values()}


def sections(found, *kinds):
    parsed = found.docstring.parse(warnings=False) if found.docstring else []
    return [section for section in parsed if section.kind.value in kinds]


def arguments(found):
    """Of a function or a constructor. Those of a pydantic model or a named tuple are its annotated fields."""
    names = [parameter.name for parameter in found.parameters if parameter.name not in ("self", "cls")]
    if found.is_function or (names and "Settings" not in [base.name for base in found.mro()]):
        return names
    return [
        name
        for name, member in found.all_members.items()
        if member.is_attribute and "instance-attribute" in member.labels and member.annotation is not None
    ]


def gaps(found):
    """What the docstring of a function, a class or an attribute lacks."""
    if not found.docstring:
        return ["a docstring"]
    if found.is_attribute or any(each.callable_path.endswith(CALLED_BY_THE_ENGINE) for each in found.decorators):
        return []
    owners = [found, *found.mro()] if found.is_class else [found]
    owners += [owner["__init__"] for owner in owners if "__init__" in owner.members]
    listed = {
        entry.name.lstrip("*")
        for owner in owners
        for section in sections(owner, "parameters", "other parameters", "attributes")
        for entry in section.value
    }
    missing = [name for name in arguments(found) if name not in listed and not name.startswith("_")]
    if found.is_function and str(found.returns) != "None" and not sections(found, "returns", "yields"):
        missing.append("the result")
    return missing


def methods(found):
    """A class's public methods and properties. An override without a docstring has that of its base."""
    documented = {}
    for owner in [*reversed(found.mro()), found]:
        for name, member in owner.members.items():
            is_method = not member.is_alias and (member.is_function or "property" in member.labels)
            if is_method and not name.startswith("_") and (member.docstring or name not in documented):
                documented[name] = member
    return list(documented.values())


@pytest.mark.parametrize("name", sorted({*fc.__all__, *MODULES}))
def test_every_public_name_is_in_the_reference(name):
    assert [public for public in public_names(name) if definition(public).path not in SHOWN_PATHS] == []


def test_the_class_of_each_result_is_in_the_reference():
    functions = [found for name, found in SHOWN.items() if found.is_function and not name.startswith("plugins.")]
    results = {getattr(function.returns, "canonical_path", "") for function in functions}
    ours = [definition(path.removeprefix("fastcritic.")) for path in results if path.startswith("fastcritic.")]
    assert sorted(found.path for found in ours if found.is_class and found.path not in SHOWN_PATHS) == []


@pytest.mark.parametrize("name", SHOWN)
def test_arguments_and_results_are_documented(name):
    found = SHOWN[name]
    parts = [found, *methods(found)] if found.is_class else [found]
    lacking = [f"{part.path} lacks {', '.join(gaps(part))}" for part in parts if gaps(part)]
    assert not lacking, "\n".join(lacking)
