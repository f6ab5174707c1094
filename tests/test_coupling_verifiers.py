import pytest

from audit_jax.errors import InputError
from audit_jax.settings import outside_programs
from audit_jax.storage import files


@pytest.fixture
def asked(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return []


def lengths(asked):
    def ask(questions):
        for question in questions:
            asked.append(question)
            if question == "crash":
                raise InputError("It crashed.")
            if question != "slow":
                yield question, len(question)

    return ask


def test_a_verdict_is_cached_by_content_and_version_and_a_missing_one_is_not(asked):
    assert outside_programs.verdicts("toy", 1, ["", "bb", "slow", "bb"], lengths(asked)) == [0, 2, None, 2]
    assert outside_programs.verdicts("toy", 1, ["ccc", "", "slow"], lengths(asked)) == [3, 0, None]
    assert outside_programs.verdicts("toy", 2, ["bb"], lengths(asked)) == [2]
    assert asked == ["", "bb", "slow", "ccc", "slow", "bb"]


def test_the_verdicts_before_a_crash_are_kept(asked):
    with pytest.raises(InputError, match="crashed"):
        outside_programs.verdicts("toy", 1, ["a", "crash", "bb"], lengths(asked))
    assert outside_programs.verdicts("toy", 1, ["a", "bb"], lengths(asked)) == [1, 2]
    assert asked == ["a", "crash", "bb"]


@pytest.mark.parametrize("old, new", [(": 2", ": 3"), ("}", "")])
def test_a_damaged_verdict_is_asked_again(asked, old, new):
    outside_programs.verdicts("toy", 1, ["bb"], lengths(asked))
    [path] = files.cache().rglob("*.json")
    path.write_text(path.read_text().replace(old, new))
    assert outside_programs.verdicts("toy", 1, ["bb"], lengths(asked)) == [2] and asked == ["bb", "bb"]


def test_a_missing_program_says_how_to_install_it(tmp_path):
    with pytest.raises(InputError, match=r"make verifiers.*lean4 from conda-forge"):
        outside_programs.program("lean", "lean4", str(tmp_path / "lean"))
