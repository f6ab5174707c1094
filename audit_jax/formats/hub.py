"""Files of a data set on the Hugging Face hub. Only the named files are fetched, and none is ever run."""

import re
from pathlib import Path

from audit_jax.errors import InputError

SCHEME = "hf://"
_ADDRESS = re.compile(r"hf://datasets/(?P<repo>[^/@]+/[^/@]+)(?:@(?P<revision>[^/]+))?/(?P<files>.*[^/])")


def download(address: str) -> list[tuple[str, Path]]:
    """The name in the data set and the local path of each file that matches, in order of name."""
    match = _ADDRESS.fullmatch(address)
    if match is None:
        raise InputError(f"{address} names no file. Write hf://datasets/OWNER/NAME/FILE, where FILE may hold a *.")

    import huggingface_hub
    from huggingface_hub.utils import filter_repo_objects  # pyright: ignore[reportPrivateImportUsage]

    repo, revision, pattern = match.group("repo", "revision", "files")
    try:
        # The hub's own listing, not the cache's: a cache that holds only some shards must not pass for the whole.
        listed = huggingface_hub.list_repo_files(repo, repo_type="dataset", revision=revision)
        names = sorted(filter_repo_objects(listed, allow_patterns=pattern))
        paths = [huggingface_hub.hf_hub_download(repo, name, repo_type="dataset", revision=revision) for name in names]
    except Exception as error:  # The hub's client raises its HTTP library's errors, which share no base with its own.
        raise InputError(
            f"{address} could not be fetched: {' '.join(str(error).split()):.300} "
            "Check the name, the connection and your login, or download the file and give its path."
        ) from error
    if not names:
        raise InputError(f"{address} matches no file. The data set holds: {', '.join(listed):.300}")
    return [(name, Path(path)) for name, path in zip(names, paths, strict=True)]
