"""A finished run as the page sees it, whatever its experiment."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

from audit_jax.data.results import Results, Row
from audit_jax.report.table import Number, Parts, Table
from audit_jax.report.text import full_tables


@dataclasses.dataclass(frozen=True)
class Run:
    name: str
    prefix: str  # The run's files start with this, such as "run2-". It is empty if the run is alone on the page.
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
        """The provenance of the first seed, whose examples the page shows."""
        return next(iter(self.facts.values()))

    @property
    def model(self) -> str:
        return self.config.get("model", {}).get("name", "")

    @functools.cached_property
    def seeds(self) -> list[int]:
        return self.results.seeds

    @property
    def scope(self) -> str:
        return full_tables.scope(self.results)

    @functools.cached_property
    def slices(self) -> list[str]:
        return list(dict.fromkeys(row["slice"] for row in self.results.rows))

    def number(
        self, method: str, metric: str, slice: str = "all", seed: int | None = None, baseline: str | None = None
    ) -> Number | None:
        """Finds a number, by default across seeds or of the only seed. A baseline gives the paired difference."""
        row = self._rows.get((self._seed(seed), method, baseline, slice, metric))
        return row and Number.of(row)

    def tables(self, tables: Iterable[Parts]) -> dict[str, Table]:
        """Returns the tables that have any lines, by name. Their files start with this run's prefix."""
        return {parts[0]: Table(self.prefix + parts[0], *parts[1:]) for parts in tables if parts[-1]}

    @functools.cached_property
    def _rows(self) -> dict[Any, Row]:
        return self.results.indexed()

    def _seed(self, seed: int | None) -> int | None:
        return self.seeds[0] if seed is None and len(self.seeds) == 1 else seed
