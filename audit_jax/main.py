"""Audits a step verifier, or measures whether a model's reasoning is faithful. The config chooses the experiment.

audit-jax --config=configs/quickstart.py [--config.FIELD=VALUE ...] [OPTION ...]
"""

import signal
import sys
from pathlib import Path

from audit_jax.runtime import stopping

with stopping.deferred(signal.SIGINT):  # an import can lose Ctrl-C, and `cli.run` is not listening yet
    from absl import flags
    from ml_collections import config_flags

    from audit_jax import cli, config, experiments
    from audit_jax.config import command_line
    from audit_jax.config.audit_fields import ProbingConfig
    from audit_jax.data import dotted
    from audit_jax.errors import InputError
    from audit_jax.experiments import checks
    from audit_jax.runtime import hosts
    from audit_jax.storage import files

_PER_HOST = "features.row_tokens"  # the one field in which the hosts may differ

_CONFIG = config_flags.DEFINE_config_file("config", None, "The experiment's config file.", lock_config=True)
_WORKDIR = flags.DEFINE_string("workdir", None, "The run folder. By default runs/<config name>.")
_UNTIL = flags.DEFINE_enum("until", None, ["data", "states"], "Stop once the traces, or their states, are stored.")
_TABLES = flags.DEFINE_bool("tables", False, "Print an audit's full tables before its fault profile.")
_REQUIRE = flags.DEFINE_list("require", None, "Exit with status 1 unless every scorer catches these faults.")
_SHARD_WEIGHTS = flags.DEFINE_bool("shard_weights", False, "Shard the weights even if they fit on one device.")
_COORDINATOR = flags.DEFINE_string("coordinator", None, "With several hosts: HOST:PORT, where host 0 listens.")
_HOSTS = flags.DEFINE_integer("hosts", None, "With several hosts: how many there are.")
_HOST = flags.DEFINE_integer("host", None, "With several hosts: this one's number, from 0.")
_CLUSTER = flags.DEFINE_enum("cluster", None, list(hosts.CLUSTERS), "The kind of cluster on which JAX finds the hosts.")
_HOST_TIMEOUT = flags.DEFINE_integer(
    "host_timeout", 300, "The seconds that a host may take to arrive, or stay silent.", lower_bound=2, upper_bound=86400
)


def main(argv: list[str]) -> None:
    if argv[1:]:
        raise InputError(f"Unexpected argument {argv[1]!r}. Write options as --name=value, and quote tuples.")
    if _CONFIG.value is None:
        raise InputError("Give an experiment, such as --config=configs/quickstart.py. --help lists them all.")
    settings = checks.validated(_CONFIG.value)
    _require_sound_requirements(settings.experiment)
    name = Path(config_flags.get_config_filename(flags.FLAGS["config"])).stem
    workdir = files.path_of(_WORKDIR.value or f"runs/{name}")
    cluster = hosts.options(_COORDINATOR.value, _HOSTS.value, _HOST.value, _CLUSTER.value)
    with hosts.joined(cluster, _HOST_TIMEOUT.value) as team:
        shared = {field: value for field, value in dotted.fields(settings.to_dict()) if field != _PER_HOST}
        team.require_same([shared, str(workdir), _UNTIL.value], "the config, --workdir or --until")
        if _UNTIL.value == "data" or not isinstance(settings, ProbingConfig):
            team.leave()
            if team.index:
                print(f"Host {team.index} has nothing to do: host 0 runs this alone.")
                return
        from audit_jax.runtime import devices

        devices.shard_weights = _SHARD_WEIGHTS.value
        results = experiments.run(_CONFIG.value, workdir, _UNTIL.value)
    if results is None:
        return
    from audit_jax.report.results import Results

    results = Results.of(results)
    if _TABLES.value and results.verdicts:
        print(results.tables(), end="\n\n")
    print(f"{results}\nWrote {workdir / 'results.json'} and {workdir / 'report.html'}", flush=True)
    from audit_jax.report.text import requirements

    if _REQUIRE.value and (unmet := list(requirements.unmet(results, _REQUIRE.value))):
        print("\n".join(f"Required, and not met: {sentence}" for sentence in unmet), file=sys.stderr)
        sys.exit(1)


def _require_sound_requirements(experiment: str) -> None:
    """Refuses a --require that nothing would check, since it would then seem to be met."""
    if _REQUIRE.value is None:
        return
    if not _REQUIRE.value or _UNTIL.value or experiment not in config.AUDITS:
        raise InputError("--require needs at least one fault, such as premise, and an audit that runs to its end.")
    if experiment == "validity":  # users' data may name faults of their own
        from audit_jax.report.text import requirements

        requirements.require_known(_REQUIRE.value)


def command() -> None:
    """The `audit-jax` command."""
    cli.run(main, command_line.parse, command_line.help_sections)


if __name__ == "__main__":
    command()
