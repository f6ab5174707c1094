"""Reads the main line of each game in SGF files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sgfmill import sgf, sgf_grammar

from audit_jax.errors import InputError
from audit_jax.settings.go.games import MAX_KOMI, MAX_SIZE, Game, Move, Point
from audit_jax.settings.go.rules import scoring_named
from audit_jax.storage import files

_ABOUT_THE_GAME = ("GM", "SZ", "KM", "RU", "HA")


def read(address: str) -> list[Game]:
    """Reads the games in one file, or in every .sgf file under a folder."""
    path = files.path_of(address)
    try:
        games = [game for file in sgf_files(path) for game in _games(file)]
    except OSError as error:
        raise InputError(f"data.path can't be read: {error}.") from None
    if not games:
        raise InputError(
            f"{path} has no .sgf files. Give data.path a file or folder of records, or none for self-play."
        )
    return games


def sgf_files(path: Path) -> list[Path]:
    """Lists the file at `path`, or the .sgf files at any depth in that folder, without the hidden ones."""
    every = files.under(path)
    return [file for file in every if file == path or (file.suffix.lower() == ".sgf" and file.name[0] != ".")]


def _games(file: Path) -> Iterator[Game]:
    origin = str(file)
    try:
        trees = sgf_grammar.parse_sgf_collection(_utf8(file.read_bytes()))
        for index, tree in enumerate(trees, 1):
            origin = f"{file}, game {index}" if len(trees) > 1 else origin
            _gather_in_root(tree)
            yield _game(sgf.Sgf_game.from_coarse_game_tree(tree, "UTF-8"), origin)
    except ValueError as error:
        cause = re.sub(r"error parsing game (\d+)", lambda game: f"in game {int(game[1]) + 1}", str(error))
        raise InputError(f"{origin}: {cause}. Mend or remove the record.") from None


def _gather_in_root(tree: sgf_grammar.Coarse_game_tree) -> None:
    """Copies the main line's facts about the game to its first node, since SGF lets any node hold them."""
    nodes = list(sgf_grammar.main_sequence_iter(tree))
    for name in _ABOUT_THE_GAME:
        if values := [value for node in nodes for value in node.get(name, ()) if value.strip()]:
            nodes[0][name] = values


def _utf8(raw: bytes) -> bytes:
    """Converts a record to UTF-8 before it is parsed, since half of a Shift JIS or GBK character can be a bracket.

    A record that is valid UTF-8 is left alone, because files that were saved again keep their old encoding's name in
    CA.
    """
    if raw.startswith((b"\xff\xfe", b"\xfe\xff")):
        return raw.decode("utf-16").encode()
    if raw.decode(errors="ignore").encode() == raw or not (declared := re.search(rb"\bCA\s*\[([\w -]+)]", raw)):
        return raw
    try:
        return raw.decode(declared[1].decode(), "replace").encode()
    except LookupError:
        raise ValueError(f"CA[{declared[1].decode()}] is not a known encoding") from None


def _game(record: Any, origin: str) -> Game:
    root, size = record.get_root(), record.get_size()
    if (kind := _text(root, "GM")) not in ("", "1"):
        raise ValueError(f"GM[{kind}] is not a game of Go")
    _text(root, "SZ")  # sgfmill would take the first of several
    if not 2 <= size <= MAX_SIZE:
        raise ValueError(f"SZ[{size}] is not a size that KataGo plays, which is from 2 to {MAX_SIZE}")
    moves: list[Move] = []
    black: set[Point] = set()
    white: set[Point] = set()
    for node in record.main_sequence_iter():
        if node.has_setup_stones():
            if moves:
                raise ValueError(f"stones are added or removed after move {len(moves)}")
            more_black, more_white, empty = (_points(node, name) for name in ("AB", "AW", "AE"))
            black, white = (black | more_black) - more_white - empty, (white | more_white) - more_black - empty
            if more_black & more_white:
                raise ValueError("AB and AW have a point in common")
        if played := [f"{c}[{_shown(raw)}]" for c in "BW" if node.has_property(c) for raw in node.get_raw_list(c)]:
            if len(played) > 1:
                raise ValueError(f"move {len(moves) + 1} is both {played[0]} and {played[1]}")
            try:
                moves.append(node.get_move())
            except ValueError:
                raise ValueError(f"move {len(moves) + 1}, {played[0]}, is not on a board of size {size}") from None
    handicap = _number(root, "HA", 1)
    if handicap > 1 and not black and moves and moves[0][0] == "w":
        raise ValueError(f"it has HA[{handicap:g}], but no AB says where the handicap stones are")
    komi, scoring = _number(root, "KM", 0.5), scoring_named(_text(root, "RU"))
    return Game(origin, moves, komi + scoring.compensation(handicap), scoring.method, size, black, white)


def _shown(raw: bytes) -> str:
    return raw.decode(errors="replace")[:80]


def _text(node: Any, name: str) -> str:
    """Returns the property's only value, or "" if the property is absent."""
    values = {_shown(raw).strip() for raw in node.get_raw_list(name)} if node.has_property(name) else {""}
    if len(values) > 1:
        raise ValueError(f"{name} has several values, {sorted(values)}")
    return values.pop()


def _number(node: Any, name: str, step: float) -> float:
    """Returns a numeric property, or 0 if absent. A komi of 7.5 written as 3.75 or 750 is refused, not guessed."""
    text = _text(node, name) or "0"
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", text) or float(text) % step or abs(float(text)) > MAX_KOMI:
        raise ValueError(f"{name}[{text}] is not a multiple of {step} from -{MAX_KOMI} to {MAX_KOMI}")
    return float(text)


def _points(node: Any, name: str) -> set[Point]:
    try:
        return node.get(name) if node.has_property(name) else set()
    except ValueError:
        raise ValueError(f"{name} has a point that is not on the board") from None
