"""Prints the API reference, which is made from the docstrings. `make docs` writes it to docs/api.md."""

import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import audit_jax

# What the manual uses from elsewhere than the top of the package.
OTHERS = {
    "audit_jax.formats": ("read_scores", "write_scores", "write_traces"),
    "audit_jax.metrics": ("add_control", "add_metric"),
    "audit_jax.model.loading": ("Model",),
    "audit_jax.scorers.kinds": ("Kind", "register"),
    "audit_jax.worlds.gsm8k": ("generate",),
}
INTRODUCTION = """# API reference

`make docs` makes this page from the docstrings, and each example runs as a test. In the examples, `model_folder` is a
checkpoint's folder and `samples` is the repository's `data/` folder. [The glossary](glossary.md) has the terms.
"""


def reference() -> str:
    public = [(name, getattr(audit_jax, name)) for name in sorted(audit_jax.__all__, key=str.lower)]
    for module, names in OTHERS.items():
        public += [(f"{module.partition('.')[2]}.{n}", getattr(importlib.import_module(module), n)) for n in names]
    contents = ", ".join(f"[`{name}`](#{name.lower().replace('.', '')})" for name, _ in public)
    return "\n".join([INTRODUCTION, contents, *(part for name, value in public for part in entry(name, value))])


def entry(name: str, value: Any, level: int = 2) -> Iterator[str]:
    """Yields the section of a function, or of a class and of its documented methods."""
    yield f"\n{'#' * level} {name}\n"
    if inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Exception)):
        yield f"```python\n{name}({', '.join(parameters(value))})\n```\n"
    yield markdown(inspect.getdoc(value) or "")
    for member, defined in members(value):
        yield from entry(f"{name}.{member}", defined, level + 1)


def members(value: Any) -> Iterator[tuple[str, Any]]:
    classes = value.__mro__ if inspect.isclass(value) else ()
    ours = [base for base in reversed(classes) if base.__module__.startswith("audit_jax")]
    for name, member in {name: member for base in ours for name, member in vars(base).items()}.items():
        member = getattr(member, "__func__", member)
        is_method = inspect.isfunction(member) or isinstance(member, property)
        if is_method and member.__doc__ and (name == "__call__" or not name.startswith("_")):
            yield name, member


def parameters(function: Any) -> Iterator[str]:
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name not in ("self", "cls"):
            yield str(parameter.replace(annotation=inspect.Parameter.empty))


def markdown(docstring: str) -> str:
    """Turns the sections of a Google-style docstring into lists, and its examples into blocks of code."""
    blocks = []
    for block in re.split(r"\n\s*\n", docstring):
        if section := re.match(r"(\w+):\n(.*)", block, re.DOTALL):
            blocks.append(f"**{section[1]}**")
            block = section[2]
        block = textwrap.dedent(block)
        if block.startswith(">>>"):
            block = f"```pycon\n{block}\n```"
        elif section and section[1] in ("Args", "Attributes", "Raises"):
            block = re.sub(r"(?m)^([\w.*]+(?:, \w+)*): ", r"- `\1`: ", block.replace("\n    ", "\n  "))
        elif not block.startswith("|"):
            block = re.sub(r"(?<!`)(</?\w+>)(?!`)", r"`\1`", block)
        blocks.append(block)
    return "\n\n".join(blocks)


if __name__ == "__main__":
    print(reference())
