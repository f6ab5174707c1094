"""Results as users get them, which print, show in a notebook, and save themselves with their page."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from audit_jax.data import results as stored
from audit_jax.metrics.definitions import slice_of
from audit_jax.report.text import commands, full_tables, terminal
from audit_jax.report.text.matrix import Matrix
from audit_jax.storage import files

SeedFiles = dict[int, dict[str, Any]]
"""For each seed, the JSON documents that the page draws on, by file name."""

_SEED_FILES = ("examples.json", "curves.json", "samples.json")
_MOST_NAMED = 5


class Results(stored.Results):
    """The numbers and verdicts of an audit or a coupling run, as `audit` returns them and results.json holds them.

    Printing an audit's results shows its fault profile. In a notebook, so does ending a cell with them.

    Attributes:
        rows: one dict for each seed, method, slice and metric, with the value and its 95% interval.
        differences: the same for the paired differences between scorers.
        verdicts: each method's verdict, and its grade on each fault.
        provenance: the settings and data behind the numbers.
        coupling_verdicts: in a coupling run, whether each variant is decodable and faithful.

    Example:
        >>> from audit_jax import Results, Trace, audit
        >>> traces = [Trace(f"Problem {n}", ["First.", "Second."], labels=[1, n % 2]) for n in range(20)]
        >>> results = audit(traces, {"mine": [trace.labels for trace in traces]})
        >>> results.get("mine", "step_auroc")["value"]
        1.0
        >>> list(results.table()[0])
        ['seed', 'method', 'slice', 'metric', 'value', 'low', 'high', 'n', 'note', 'grade']
        >>> results.save("my_audit").name
        'report.html'
        >>> Results.read("my_audit") == results
        True
    """

    _seed_files: Callable[[], SeedFiles] = dict

    @classmethod
    def of(cls, results: stored.Results, seed_files: Callable[[], SeedFiles] = dict) -> Self:
        """Wraps plain results. `seed_files` is called only by `save`, so an audit that is not saved does not wait."""
        wrapped = cls(**results.contents())
        wrapped._seed_files = seed_files
        return wrapped

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Reads what a run or `save` wrote.

        Args:
            path: a results.json, or the folder that holds it. It may be a gs:// address.

        Returns:
            The results, with the examples that were stored beside them.
        """
        results, folder = stored.Results.read(path), stored.results_file(path).parent
        seed_files = {
            seed: {
                name: content for name in _SEED_FILES if (content := files.sound_json(folder / f"seed{seed}" / name))
            }
            for seed in results.seeds
        }
        return cls.of(results, seed_files.copy)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes results.json and report.html, with the page's examples, figures and tables.

        A file of yours is never overwritten. Other results that were saved in the folder move to its previous/.

        Args:
            folder: a local folder or a gs:// address, which `Results.read` and `audit_jax.compare` then open.

        Returns:
            The path of report.html.

        Raises:
            InputError: the folder belongs to an `audit-jax` run, or a file of yours has the name of one to be written.
        """
        from audit_jax.report import saving  # Matplotlib is slow to import.

        return saving.save(self, self._seed_files(), files.path_of(folder))

    def table(self, seed: int | None = None, differences: bool = False) -> list[dict[str, Any]]:
        """Gives the numbers as records that `pandas.DataFrame` takes.

        Args:
            seed: the seed to give. By default the records are across seeds, or of the only seed.
            differences: whether to give the paired differences, each of which is `method` minus `baseline`.

        Returns:
            One dict for each method, slice and metric. Its keys are seed, method, slice, metric, value, low, high, n
            and note, and then `baseline` for a difference and `grade` otherwise. What does not apply is None.
        """
        if seed is not None and seed not in self.seeds:
            raise KeyError(f"There is no seed {seed!r}. The seeds are {self.seeds}.")
        seed = self.headline_seed if seed is None else seed
        rows = [row for row in (self.differences if differences else self.rows) if row["seed"] == seed]
        if differences:
            return [{**row, "note": row.get("note")} for row in rows]
        grades = {
            (verdict["method"], slice_of(ability), "edit_auroc"): grade
            for verdict in self.verdicts
            if verdict["seed"] == seed
            for ability, grade in verdict["abilities"].items()
        }
        return [
            {**row, "note": row.get("note"), "grade": grades.get((row["method"], row["slice"], row["metric"]))}
            for row in rows
        ]

    def tables(self) -> str:
        """Returns the full tables as text, as the command prints them with --tables."""
        return full_tables.of(self)

    def __str__(self) -> str:
        return terminal.of(self) if self.verdicts else self.tables()

    def __repr__(self) -> str:
        verdicts = {v["method"]: f": {v['verdict']}" for v in self.verdicts if v["seed"] == self.headline_seed}
        named = [f"{name[:40]!r}{verdicts.get(name, '')}" for name in self.scorers[:_MOST_NAMED]]
        if others := self.scorers[_MOST_NAMED:]:
            named.append(f"and {len(others)} more")
        return f"<Results of {len(self.rows):,} rows, seeds {self.seeds}; {', '.join(named) or 'no scorers'}>"

    def _repr_html_(self) -> str:
        from audit_jax.report import templating  # Scripts that only print need no Jinja.

        shown = {"matrix": Matrix(self)} if self.verdicts else {"matrix": None, "text": str(self)}
        return templating.render("notebook.html", terminal=terminal, commands=commands, **shown)
