"""What the tests share with the examples in the package's docstrings, which run as tests, each in an empty folder."""

from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _scratch_hashes(tmp_path_factory):
    """Keeps the hashes of throwaway checkpoints out of the user's cache, and leaves the hub's where it is."""
    import huggingface_hub.constants

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", huggingface_hub.constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a small random Qwen3 checkpoint."""
    from tests import checkpoints

    return checkpoints.write(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(autouse=True)
def _docstring_examples(request):
    if isinstance(request.node, pytest.DoctestItem):
        names = {"model_folder": request.getfixturevalue("tiny"), "samples": Path(__file__).parent / "data"}
        request.getfixturevalue("doctest_namespace").update(names)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
