"""Fills the HTML templates, in which whatever a user wrote stays text."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from audit_jax.report.table import Number, clipped, visible


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value, keep="\n\t") if type(value) is str else value,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    helpers = {"Number": Number, "isinstance": isinstance, "zip": zip, "clipped": clipped}
    return environment.get_template(template, globals=helpers).render(values)
