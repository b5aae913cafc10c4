"""Experiments that go run -> table -> figure. `python -m analysis --help` lists the options.

A collection is a package in here: `paper`, `extensions` or `lecture`. Each of its modules whose name does not start
with an underscore is an experiment, and is found without being listed. Its docstring is its title and its
introduction on the page of results. It may define any of:

    def run(quick: bool) -> dict[str, DataFrame]
        All the simulating. Each table is kept as CSV, without its index. With `quick`, a second or so.
    FIGURES: dict[str, Callable[[Tables, Figure], object]]
        By file name. Each draws on a blank figure, which it may resize. Its docstring is the caption.
    TEXTS: dict[str, Callable[[Tables], str | DataFrame]]
        By name: Markdown for the page, or a table whose cells are ready to show. Its docstring comes before it.
    NEEDS: tuple[str, ...]
        Other modules of the collection, whose tables it is also given, as "module/table".
    ORDER: int
        Its place on the page. By default 0; ties go by name.

Figures and texts see only the tables as read back from CSV, so `--reuse` restyles them without simulating. Their
names are unique within a collection. For example:

    def run(quick):
        return {"scores": fc.evaluate("boxes", steps=500 if quick else None).summary()}

    def bars(tables, figure):
        "Mean lifetime fitness."
        figure.subplots().barh("critic", "mean", data=tables["scores"])

    FIGURES = {"boxes-scores": bars}

With `--docs`, a figure that a page in docs/ links to as `figures/COLLECTION/NAME.png` is also written there, and a
text replaces what stands between the lines `<!-- COLLECTION/NAME -->` and `<!-- end -->` in any such page.
"""
