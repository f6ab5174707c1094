"""The manual: its API reference is current, and its links lead somewhere."""

import re
import runpy

import pytest

import audit_jax
from tests.conftest import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("data/*.md")])


def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)}


def test_the_api_reference_is_what_the_docstrings_give():
    made = runpy.run_path(str(ROOT / "docs/make_api.py"))["reference"]()
    assert (ROOT / "docs/api.md").read_text() == made + "\n", "Run `make docs`."


@pytest.mark.parametrize("name", [name for name in audit_jax.__all__ if name.islower()])
def test_a_public_function_documents_its_arguments_and_result_and_has_an_example(name):
    assert all(part in getattr(audit_jax, name).__doc__ for part in ("Args:", "Returns:", ">>> "))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_each_link_leads_to_a_file_and_a_heading_that_exist(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists() and (not anchor or anchor in anchors(linked)), (target, anchor)
