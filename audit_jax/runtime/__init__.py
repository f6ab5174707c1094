"""The machine: devices, memory, hosts, matrix products, stopping, and running users' Python files."""
