"""Reads a file's bytes as numbered lines of text, within the limits."""

from collections.abc import Iterator
from typing import BinaryIO

from audit_jax.errors import InputError
from audit_jax.formats import limits

CUT_OFF = "the file is cut off. Copy or write it again."


def numbered(file: BinaryIO, name: str) -> Iterator[tuple[int, bytes]]:
    """Yields each line after its number. An overlong line comes in pieces, the first of which is over the limit."""
    size = 0
    for line, data in enumerate(iter(lambda: file.readline(limits.MAX_RECORD_BYTES + 1), b""), 1):
        size += len(data)
        limits.require_file_size(size, name)  # A packed file's size on disk says nothing of this.
        yield line, data


def decode(data: bytes | bytearray, name: str, line: int) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        origin = f"{name}, line {line}"
        if error.reason == "unexpected end of data":
            raise InputError(f"{origin}: the last character is incomplete, so {CUT_OFF}") from None
        raise InputError(f"{origin}: not UTF-8 text. Save the file as UTF-8, or unpack it if it is packed.") from None
