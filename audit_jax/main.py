"""Runs one experiment.

python -m audit_jax.main --config=configs/quickstart.py [--workdir=DIR] [--until=data|states] [--config.FIELD=VALUE]
"""

import runpy
from pathlib import Path

from absl import flags
from ml_collections import config_flags

from audit_jax import cli, config
from audit_jax.errors import InputError

_CONFIG = config_flags.DEFINE_config_file("config", None, "The experiment's config file.", lock_config=True)
_WORKDIR = flags.DEFINE_string("workdir", None, "The run folder. By default runs/<config name>.")
_UNTIL = flags.DEFINE_enum("until", None, ["data", "states"], "Stop once the traces, or their states, are stored.")


def main(argv: list[str]) -> None:
    if argv[1:]:
        raise InputError(f"Unexpected argument {argv[1]!r}. Write options as --name=value, and quote tuples.")
    config.validate(_CONFIG.value)
    from audit_jax import experiments  # after validation: JAX takes seconds to import

    name = Path(config_flags.get_config_filename(flags.FLAGS["config"])).stem
    experiments.run(_CONFIG.value, Path(_WORKDIR.value or f"runs/{name}").expanduser(), _UNTIL.value)


def _parse(argv: list[str]) -> list[str]:
    # config_flags takes overrides only after --config, so that goes first.
    argv[1:] = sorted(argv[1:], key=lambda argument: not argument.startswith("--config="))
    for argument in argv[1:2]:
        if argument.startswith("--config=") and not Path(path := argument.removeprefix("--config=")).is_file():
            raise InputError(f"The config file {path} does not exist. The experiments are in configs/.")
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
        known = dict(config.fields(runpy.run_path(argv[1].removeprefix("--config="))["get_config"]().to_dict()))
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
