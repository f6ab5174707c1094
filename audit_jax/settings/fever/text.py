"""Gives FEVER's typed statements and Wikipedia's tokenised sentences one spelling, and limits their length."""

import re
import unicodedata
from typing import NamedTuple

_MARKS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}", "-COLON-": ":"}
_MARKS |= dict.fromkeys(("``", "''", "\u201c", "\u201d"), '"') | dict.fromkeys("`\u2018\u2019", "'")
_MARKS |= dict.fromkeys("\u2013\u2014", "--")
_MARK = re.compile("|".join(map(re.escape, _MARKS)))
_QUOTED = re.compile(r'"([^"]*)"')
_LOOSE_SPACE = re.compile(r" (?=[,;:!?%)\]}]|\.(?!\w)|(?:'(?:s|d|m|ll|re|ve)|n't)\b)|(?<=[(\[{$#]) |(?<=s) (?=' )")
_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")


def normalised(text: str) -> str:
    """Writes brackets, quotes and spacing as people type them."""
    text = _MARK.sub(lambda mark: _MARKS[mark[0]], unicodedata.normalize("NFC", text))
    # Symmetric FEVER opens and closes a quotation with the same mark, so only their order tells which is which.
    text = _QUOTED.sub(lambda quoted: f' "{quoted[1].strip()}" ', text).replace("--", " -- ")
    return _LOOSE_SPACE.sub("", " ".join(text.split())).replace(" can not ", " cannot ")


def words(text: str) -> list[str]:
    """Splits text into runs of letters and digits, without case or accents."""
    return _WORD.findall(_ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold())


def key(text: str) -> str:
    """Makes a key that is equal for texts which differ only in case, accents, punctuation or spacing."""
    return "".join(words(text))


class Limit(NamedTuple):
    words: int
    bytes: int
    non_ascii_bytes: int  # the tokenizer seldom merges these, so each costs about a token

    def admits(self, text: str) -> bool:
        size = len(text.encode())
        foreign = size - len(text.encode("ascii", "ignore"))
        return size <= self.bytes and foreign <= self.non_ascii_bytes and len(words(text)) <= self.words


STATEMENT_LIMIT = Limit(words=12, bytes=68, non_ascii_bytes=4)
EVIDENCE_LIMIT = Limit(words=32, bytes=180, non_ascii_bytes=4)
