"""The audit's metrics, their intervals, the controls and the verdict."""
