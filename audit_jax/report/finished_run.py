"""A finished run as the page sees it, whatever its experiment."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

from audit_jax.data.results import Results, Row
from audit_jax.report.table import Number, Parts, Table


@dataclasses.dataclass(frozen=True)
class Run:
    name: str
    prefix: str  # of its files, such as "run2-"; empty if it is alone on the page
    results: Results

    @property
    def config(self) -> dict[str, Any]:
        return self.results.provenance.get("config", {})

    @property
    def facts(self) -> dict[str, dict[str, Any]]:
        """The provenance of each seed."""
        return self.results.provenance["seeds"]

    @property
    def first(self) -> dict[str, Any]:
        return next(iter(self.facts.values()))

    @property
    def model(self) -> str:
        return self.config.get("model", {}).get("name", "")

    @functools.cached_property
    def seeds(self) -> list[int]:
        return self.results.seeds

    @property
    def scope(self) -> str:
        return f"{'mean of seeds' if self.seeds[1:] else 'seed'} {', '.join(map(str, self.seeds))}"

    @functools.cached_property
    def slices(self) -> list[str]:
        return list(dict.fromkeys(row["slice"] for row in self.results.rows))

    def number(
        self, method: str, metric: str, slice: str = "all", seed: int | None = None, baseline: str | None = None
    ) -> Number | None:
        """By default across seeds, or of the only seed. With a baseline, the paired difference from it."""
        row = self._rows.get((self._seed(seed), method, baseline, slice, metric))
        return row and Number.of(row)

    def tables(self, tables: Iterable[Parts]) -> dict[str, Table]:
        """Returns the tables that have any lines, by name. Their files start with this run's prefix."""
        return {
            name: Table(self.prefix + name, title, caption, columns, lines)
            for name, title, caption, columns, lines in tables
            if lines
        }

    def _seed(self, seed: int | None) -> int | None:
        return self.seeds[0] if seed is None and len(self.seeds) == 1 else seed

    @functools.cached_property
    def _rows(self) -> dict[tuple[Any, ...], Row]:
        rows = (*self.results.rows, *self.results.differences)
        return {(row["seed"], row["method"], row.get("baseline"), row["slice"], row["metric"]): row for row in rows}
