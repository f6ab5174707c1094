"""The audit's metrics, their intervals, the controls and the verdict. Importing the package does not import JAX."""

from audit_jax.metrics.controls import add_control
from audit_jax.metrics.table import add_metric  # Importing `table` also enters the standard metrics.

__all__ = ["add_control", "add_metric"]
