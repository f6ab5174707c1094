"""Runs one experiment.

python -m audit_jax.main --config=configs/quickstart.py [--workdir=DIR] [--until=data|states] [--config.FIELD=VALUE]
    [--tables] [--require=FAULT,FAULT]
"""

import runpy
import signal
import sys
from pathlib import Path

from audit_jax.runtime import stopping

with stopping.deferred(signal.SIGINT):  # an import can lose it, and `cli.run` is not listening yet
    from absl import flags
    from ml_collections import ConfigDict, config_flags

    from audit_jax import cli, config, experiments
    from audit_jax.config import locating
    from audit_jax.data import dotted
    from audit_jax.errors import InputError
    from audit_jax.experiments import checks
    from audit_jax.runtime import hosts
    from audit_jax.storage import files

_SHARED_AMONG_HOSTS, _PER_HOST = ("validity", "world", "traces"), "features.row_tokens"

_CONFIG = config_flags.DEFINE_config_file("config", None, "The experiment's config file.", lock_config=True)
_WORKDIR = flags.DEFINE_string("workdir", None, "The run folder. By default runs/<config name>.")
_UNTIL = flags.DEFINE_enum("until", None, ["data", "states"], "Stop once the traces, or their states, are stored.")
_TABLES = flags.DEFINE_bool("tables", False, "Print an audit's full tables before its fault profile.")
_REQUIRE = flags.DEFINE_list("require", None, "Exit with status 1 unless every scorer catches these faults.")
_SHARD_WEIGHTS = flags.DEFINE_bool("shard_weights", False, "Shard the weights even if they fit on one device.")
_COORDINATOR = flags.DEFINE_string("coordinator", None, "With several hosts: HOST:PORT, where host 0 listens.")
_HOSTS = flags.DEFINE_integer("hosts", None, "With several hosts: how many there are.")
_HOST = flags.DEFINE_integer("host", None, "With several hosts: this one's number, from 0.")
_CLUSTER = flags.DEFINE_enum("cluster", None, list(hosts.CLUSTERS), "Has JAX find the hosts on this kind of cluster.")
_HOST_TIMEOUT = flags.DEFINE_integer(
    "host_timeout", 300, "Seconds that a host may take to arrive, or stay silent.", lower_bound=2, upper_bound=86400
)


def main(argv: list[str]) -> None:
    if argv[1:]:
        raise InputError(f"Unexpected argument {argv[1]!r}. Write options as --name=value, and quote tuples.")
    _split_words(_CONFIG.value)
    checks.validated(_CONFIG.value)
    _require_sound_requirements(_CONFIG.value.experiment)
    name = Path(config_flags.get_config_filename(flags.FLAGS["config"])).stem
    workdir = files.path_of(_WORKDIR.value or f"runs/{name}")
    cluster = hosts.options(_COORDINATOR.value, _HOSTS.value, _HOST.value, _CLUSTER.value)
    with hosts.joined(cluster, _HOST_TIMEOUT.value) as team:
        settings = {field: value for field, value in dotted.fields(_CONFIG.value.to_dict()) if field != _PER_HOST}
        team.require_same([settings, str(workdir), _UNTIL.value], "the config, --workdir or --until")
        if _UNTIL.value == "data" or _CONFIG.value.experiment not in _SHARED_AMONG_HOSTS:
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
    """A requirement that nothing would check must not pass."""
    if _REQUIRE.value is None:
        return
    if not _REQUIRE.value or _UNTIL.value or experiment not in config.AUDITS:
        raise InputError("--require needs at least one fault, such as premise, and an audit that runs to its end.")
    if experiment == "validity":  # users' data may name faults of their own
        from audit_jax.report.text import requirements

        requirements.require_known(_REQUIRE.value)


def _split_words(settings: object) -> None:
    """config_flags reads 0,1 as a tuple of two numbers, but a,b as a tuple of one word."""
    if isinstance(settings, ConfigDict):
        for field, value in dotted.fields(settings.to_dict()):
            if isinstance(value, tuple) and len(value) == 1 and isinstance(value[0], str):
                settings.update_from_flattened_dict({field: tuple(word.strip() for word in value[0].split(","))})


def _parse(argv: list[str]) -> list[str]:
    if "--config" in argv[:-1]:
        at = argv.index("--config")
        argv[at : at + 2] = [f"--config={argv[at + 1]}"]
    # config_flags takes overrides only after --config, so that goes first.
    argv[1:] = sorted(argv[1:], key=lambda argument: not argument.startswith("--config="))
    if argv[1:] and argv[1].startswith("--config="):
        argv[1] = f"--config={locating.locate(argv[1].removeprefix('--config='))}"
    try:
        rest = flags.FLAGS(argv)
    except Exception as error:  # a config file is a program, and config_flags raises several built-in classes
        raise InputError(_unknown_field(argv) or f"Bad option or config: {' '.join(str(error).split())}") from None
    if _CONFIG.value is None and not any(argument.startswith(("--help", "-h")) for argument in argv):
        raise InputError("Give an experiment, such as --config=configs/quickstart.py.")
    return rest


def _unknown_field(argv: list[str]) -> str | None:
    """config_flags reports an unknown field by its last part alone, and not what would have been right."""
    try:
        known = dict(dotted.fields(runpy.run_path(argv[1].removeprefix("--config="))["get_config"]().to_dict()))
    except Exception:
        return None
    given = (argument.removeprefix("--config.").partition("=")[0] for argument in argv if "--config." in argument[:9])
    unknown = [field for field in given if field not in known]
    return f"The config has no field {unknown[0]!r}. Its fields are {', '.join(known)}." if unknown else None


def command() -> None:
    """The `audit-jax` command."""
    cli.run(main, _parse)


if __name__ == "__main__":
    command()
