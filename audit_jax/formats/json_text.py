"""Reads JSON Lines and JSON arrays, with the line on which each record starts.

The standard library parses each record, but the commas between an array's records are followed here. Neither
`json.loads` nor ijson tells on which line a record starts, and every later message about the record needs that line.
"""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO

from audit_jax.errors import InputError
from audit_jax.formats import limits, lines

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_LAST_TOKEN = re.compile(r"[\w.+\\-]{0,12}\s*\Z")


def read(file: BinaryIO, name: str) -> Iterator[tuple[str, Any]]:
    """Streams JSON Lines. If the first thing in the file is a bracket, reads the whole as one array."""
    first = True
    for line, data in lines.numbered(file, name):
        if first and data.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"["):
            whole = bytearray(data)
            while piece := file.read(2**24):
                whole += piece
                limits.require_file_size(len(whole), name)
            text = lines.decode(whole, name, line)
            del whole
            yield from _array(text, name, line)
            return
        origin = f"{name}, line {line}"
        limits.require_record_size(len(data), origin)
        text = lines.decode(data, name, line)
        if not text or text.isspace():
            continue
        first = False
        record, end = _value(text, _skip_space(text, 0), name, line, whole_file=False)
        if text[end:].strip():
            raise InputError(f"{origin}: {text[end:].strip()[:30]!r} follows the record. Give one object per line.")
        yield origin, record


def _array(text: str, name: str, line: int) -> Iterator[tuple[str, Any]]:
    counted = 0

    def line_at(position: int) -> int:
        nonlocal line, counted
        line, counted = line + text.count("\n", counted, position), position
        return line

    position = _skip_space(text, text.index("[") + 1)
    more = not text.startswith("]", position)
    while more:
        start = line_at(position)
        record, end = _value(text, position, name, start, whole_file=True)
        limits.require_record_size(end - position, f"{name}, line {start}")
        yield f"{name}, line {start}", record
        position = _skip_space(text, end)
        if position == len(text):
            raise InputError(f"{name}, line {line_at(end)}: the array is never closed, so {lines.CUT_OFF}")
        if text[position] not in ",]":
            raise InputError(f"{name}, line {line_at(position)}: not valid JSON. Put a comma between records.")
        if more := text[position] == ",":
            position = _skip_space(text, position + 1)
    if (position := _skip_space(text, position + 1)) < len(text):
        raise InputError(f"{name}, line {line_at(position)}: text follows the array. Give one array per file.")


def _value(text: str, start: int, name: str, line: int, whole_file: bool) -> tuple[Any, int]:
    """Parses the value at `start`, which lies on `line`, and returns it with the position of its end."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise _syntax_error(error, start, name, line, whole_file) from None
    except RecursionError:
        raise limits.too_deep(f"{name}, line {line}") from None
    except InputError as error:
        raise InputError(f"{name}, line {line}: {error}") from None
    except ValueError:
        raise InputError(f"{name}, line {line}: a number has thousands of digits. Shorten it.") from None
    if text.count("[", start, end) + text.count("{", start, end) > limits.MAX_DEPTH:
        limits.require_shallow(value, f"{name}, line {line}")
    return value, end


def _syntax_error(error: json.JSONDecodeError, start: int, name: str, line: int, whole_file: bool) -> InputError:
    text, position = error.doc, error.pos
    # The parser stops at the start of a string, an escape, a number or a word that it could not finish.
    ran_out = error.msg.startswith("Unterminated") or _LAST_TOKEN.match(text, position)
    if not ran_out or text[start : start + 1] not in ("{", ""):
        line += text.count("\n", start, position)
        cause = f"{error.msg.removesuffix(' at')}, found {text[position : position + 30].strip()!r}"
        return InputError(f"{name}, line {line}: not valid JSON at column {error.colno}: {cause}. Correct it.")
    if whole_file or not text.endswith("\n"):
        return InputError(f"{name}, line {line}: the record does not end, so {lines.CUT_OFF}")
    return InputError(f"{name}, line {line}: the record is cut off. Give one whole object per line, or one JSON array.")


def _skip_space(text: str, position: int) -> int:
    match = _NOT_SPACE.search(text, position)
    return match.start() if match else len(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the field {key!r:.40} is given twice. Keep one.")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
