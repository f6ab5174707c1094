"""Works out which files a run wrote in a folder that has no ledger. The folders of audit_jax 0.1.0 have none."""

import re
from pathlib import Path

from audit_jax.storage import checksums, files

UNKNOWN = ""
"""In place of the checksum of a file that a run wrote, but that may have been edited since. It is never deleted."""

_PAGE = "report.html"
_LINK = re.compile(rb'href="((?:figures|tables)/[\w-]+\.(?:pdf|csv|tex))"')
_SIGNATURE = b'<meta name="generator" content="audit_jax">'
_DOCUMENTS = (
    *("config.json", "results.json", "migrated.json", "examples.json", "edits.json", "origins.json"),
    *("curves.json", "samples.json", "models/vocabulary.json"),
)


def written(folder: Path) -> dict[str, str]:
    """The checksum of each file that shows signs of being a run's, by its name."""
    page = files.read(folder / _PAGE) or b""
    names = [_PAGE, *(name.decode() for name in _LINK.findall(page))] if _SIGNATURE in page else []
    if (identity := files.sound_json(folder / "identity.json")) is None:
        return dict.fromkeys(names, UNKNOWN)
    ladders = (
        files.name_in(folder, path) or "" for path in files.under(folder / "models") if path.name == "ladder.json"
    )
    names += [name for name in (*_DOCUMENTS, *ladders) if files.sound_json(folder / name) is not None]
    if "data" in identity:
        is_audit = "models/vocabulary.json" not in names and files.exists(folder / "traces.jsonl")
        names.append("traces.jsonl" if is_audit else "examples.jsonl")
    is_score_run = (files.sound_json(folder / "config.json") or {}).get("experiment") == "score"
    if is_score_run or "examples.json" in names or files.exists(folder / "scorers/arrays.json"):
        names.append("scores.jsonl")
    recorded = {name: checksum for name, checksum in (checksums.recorded(folder) or {}).items() if "/" not in name}
    known = dict.fromkeys((name for name in names if files.exists(folder / name)), UNKNOWN) | recorded
    return known | {"identity.json": files.checksum(folder / "identity.json") or UNKNOWN}
