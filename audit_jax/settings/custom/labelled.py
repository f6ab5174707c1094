"""Reads a setting from a file of labelled examples. Such a setting has no program that reads prose."""

from audit_jax.errors import InputError
from audit_jax.formats.containers import read_records
from audit_jax.settings.custom.claims import declared, inferred
from audit_jax.settings.custom.record import example_of
from audit_jax.settings.interface import Setting


def load(path: str) -> Setting:
    claims, examples = None, []
    for index, (origin, record) in enumerate(read_records(path)):
        if record.get("declare") is None:
            examples.append(example_of(record, origin))
            if not examples[-1].claims:
                raise InputError(f'{origin}: there are no labels. Give "claims", with a label for each name.')
        elif index or record.get("input") is not None:
            raise InputError(f'{origin}: "declare" must be the first record, and hold no example. Move it.')
        else:
            claims = declared(record["declare"], origin)
    if not examples:
        raise InputError(f"{path} declares claims but holds no examples. Add them after the declaration.")
    notes = {"path": path, "claims": "declared" if claims else "inferred"}
    return Setting(claims or inferred(examples), examples, notes=notes)
