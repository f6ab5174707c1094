"""Reads --config and its overrides from the command line, and describes them for --help."""

import ast
import runpy

from absl import flags
from ml_collections import ConfigDict

from audit_jax import config
from audit_jax.config import locating
from audit_jax.data.dotted import fields
from audit_jax.errors import InputError


def parse(argv: list[str]) -> list[str]:
    """Parses every flag, among which the command has defined --config, and returns the other arguments."""
    if "--config" in argv[:-1]:
        at = argv.index("--config")
        argv[at : at + 2] = [f"--config={argv[at + 1]}"]
    # config_flags takes overrides only after --config, so that goes first. It reads sys.argv, which `argv` is.
    argv[1:] = sorted(argv[1:], key=lambda argument: not argument.startswith("--config="))
    if argv[1:] and argv[1].startswith("--config="):
        argv[1] = f"--config={locating.locate(argv[1].removeprefix('--config='))}"
    try:
        rest = flags.FLAGS(argv)
    except Exception as error:  # a config file is a program, and config_flags raises several built-in classes
        raise InputError(_unknown_field(argv) or f"Bad option or config: {' '.join(str(error).split())}") from None
    if isinstance(given := flags.FLAGS.config, ConfigDict):
        # config_flags reads 0,1 as a tuple of two numbers, but a,b as a tuple of one word.
        for field, value in fields(given.to_dict()):
            if isinstance(value, tuple) and len(value) == 1 and isinstance(value[0], str):
                given.update_from_flattened_dict({field: tuple(word.strip() for word in value[0].split(","))})
    return rest


def _unknown_field(argv: list[str]) -> str | None:
    """config_flags reports an unknown field by its last part alone, and does not say which fields there are."""
    try:
        known = dict(fields(runpy.run_path(argv[1].removeprefix("--config="))["get_config"]().to_dict()))
    except Exception:
        return None
    given = (argument.removeprefix("--config.").partition("=")[0] for argument in argv if "--config." in argument[:9])
    unknown = [field for field in given if field not in known]
    return f"The config has no field {unknown[0]!r}. Its fields are {', '.join(known)}." if unknown else None


def help_sections() -> dict[str, dict[str, str]]:
    """Lists the fields of the config that was given, or else the packaged configs, each with its description."""
    if (given := flags.FLAGS.config) is None:
        docs = {path.name: ast.get_docstring(ast.parse(path.read_bytes())) or "" for path in locating.packaged()}
        lines = {f"configs/{name}": doc.partition("\n")[0] for name, doc in docs.items()}
        return {"Configs (add --help after one to list its fields)": lines}
    defaults = config.defaults_for(config.as_dict(given))
    lines = {f"{name}={value!r}": defaults.describe(name) for name, value in fields(given.to_dict())}
    return {"Fields (change one with --config.FIELD=VALUE)": lines}
