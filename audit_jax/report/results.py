"""Results as users get them, which can show and save themselves."""

from audit_jax.data import results as stored
from audit_jax.report.text import full_tables, terminal


class Results(stored.Results):
    def tables(self) -> str:
        """The full tables, as --tables prints them."""
        return full_tables.of(self)

    def __str__(self) -> str:
        """An audit's fault profile, or a coupling run's tables."""
        return terminal.of(self) if self.verdicts else full_tables.of(self)
