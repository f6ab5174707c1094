import dataclasses
import json
import os
import random
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sgfmill.common import format_vertex

from audit_jax.coupling.corpus import learn_tokenizer
from audit_jax.errors import InputError
from audit_jax.settings import go
from audit_jax.settings.go import records, selfplay, splits
from audit_jax.settings.go.analysis import Analysis, analyse, analyse_cached
from audit_jax.settings.go.engine import KataGo
from audit_jax.settings.go.games import Game, Position
from audit_jax.settings.go.labels import CLAIMS, is_coherent, labels
from audit_jax.settings.go.prose import phrasebook

MOVES = ";B[pd];W[dp];B[qq]"
PLAYED = [("b", (15, 15)), ("w", (3, 3)), ("b", (2, 16))]
STARS = [(row, column) for row in (3, 9, 15) for column in (3, 9, 15)]

# It answers each query with the komi as Black's lead, and runs FAULT on the one whose komi is 13.
FAKE = """#!{python} -S
import json, os, sys, time
if sys.argv[1] == "version":
    sys.exit(print("KataGo v0"))
open(sys.argv[0] + f".{{os.getpid()}}.pid", "w")
for line in sys.stdin:
    query = json.loads(line)
    print(query["komi"], file=open(sys.argv[0] + ".asked", "a"), flush=True)
    root = dict(visits=query["maxVisits"], winrate=0.75 if query["komi"] > 0 else 0.25, scoreLead=query["komi"])
    answer = dict(id=query["id"], isDuringSearch=False, rootInfo=root, moveInfos=[dict(order=0, move="pass")])
    if query["komi"] == 13 and not os.path.exists(sys.argv[0] + ".mended"):
        {fault}
    print(json.dumps(answer), flush=True)
"""


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture(scope="module")
def real(installed):
    return KataGo.find(fields())


def fields(**changes):
    return SimpleNamespace(**{"program": "", "network": "", "visits": 4, "seconds": 60.0} | changes)


def data(path="", examples=(12, 4, 4), names_win_rate=False):
    return SimpleNamespace(path=str(path), examples=examples, names_win_rate=names_win_rate)


def fake(folder, fault="pass", **changes):
    (folder / "katago").write_text(FAKE.format(python=sys.executable, fault=fault))
    (folder / "katago").chmod(0o755)
    (folder / "network").write_text("weights")
    return fields(program=str(folder / "katago"), network=str(folder / "network"), **changes)


def asked(folder):
    """The komi of each query since the last call."""
    log = folder / "katago.asked"
    komis = sorted(map(float, log.read_text().split())) if log.exists() else []
    log.unlink(missing_ok=True)
    return komis


def assert_no_engine_is_left(folder):
    started = list(folder.glob("katago.*.pid"))
    assert started
    for file in started:
        with pytest.raises(ProcessLookupError):
            os.kill(int(file.name.split(".")[1]), 0)


def position(black=(), white=(), player="b", komi=0.0, size=19):
    marks = dict.fromkeys(black, "x") | dict.fromkeys(white, "o")
    rows = tuple("".join(marks.get((row, column), "_") for column in range(size)) for row in reversed(range(size)))
    return Position(rows, player, "territory", float(komi), f"komi {komi}")


def read(tmp_path, text):
    (tmp_path / "game.sgf").write_bytes(text if isinstance(text, bytes) else text.encode())
    return records.read(str(tmp_path / "game.sgf"))


def every_position(game):
    return dict(game.positions(range(1, len(game.moves) + 1)))


def random_game(seed, length=20, opening=()):
    points = [(row, column) for row in range(19) for column in range(19) if (row, column) not in opening]
    points = [*opening, *random.Random(seed).sample(points, length)]
    return Game(f"game {seed}", [("bw"[turn % 2], point) for turn, point in enumerate(points)], 6.5)


def write_games(folder, count, komis=(6.5,)):
    (folder / "games").mkdir()
    for seed in range(count):
        moves = (f";{c.upper()}[{chr(97 + column)}{chr(115 - row)}]" for c, (row, column) in random_game(seed).moves)
        (folder / f"games/{seed}.sgf").write_text(f"(;KM[{komis[seed % len(komis)]}]{''.join(moves)})")
    return folder / "games"


def test_a_large_handicap_or_komi_decides_the_game_whoever_is_to_move(real):
    cases = [
        *(position(black=STARS, player=player) for player in "bw"),
        *(position(komi=-60, player=player) for player in "bw"),
        *(position(white=STARS, player=player) for player in "bw"),
        *(position(komi=60, player=player) for player in "bw"),
    ]
    found = [labels(case, analysis) for case, analysis in zip(cases, analyse(cases, real), strict=True)]
    assert [(one["win_rate"], one["leader"], one["score_lead"]) for one in found] == [
        *[("90 to 100", "black", "black 15+")] * 4,
        *[("0 to 10", "white", "white 15+")] * 4,
    ]


def test_the_move_is_an_advantage_and_swapping_colours_mirrors_the_analysis(real):
    ours, theirs = [(3, 3), (15, 16)], [(3, 15), (15, 2)]
    cases = [position(ours, theirs, "b"), position(ours, theirs, "w"), position(theirs, ours, "w")]
    black, white, swapped = analyse(cases, real)
    assert black.win_rate > 0.55 and white.win_rate < 0.45 and black.score_lead > 3 and white.score_lead < -3
    assert swapped == pytest.approx((1 - black.win_rate, -black.score_lead, black.best_move), abs=1e-3)


def test_the_best_move_wins_a_capturing_race_where_it_lies(real):
    case = position([(row, column) for row in (16, 18) for column in range(8)], [(17, column) for column in range(8)])
    (analysis,) = analyse([case], real)
    assert analysis.best_move == "J18"
    assert labels(case, analysis).items() >= {"region": "top", "contact": True}.items()


def test_prisoners_in_the_komi_count_as_they_do_when_katago_is_given_the_moves(real, tmp_path):
    (game,) = read(tmp_path, "(;KM[6.5];W[aa];W[ba];W[ca];W[da];B[ab];B[bb];B[cb];B[db];B[ea];W[pp];W[dp];B[pd])")
    last = every_position(game)[12]
    moves = [(colour.upper(), format_vertex(point)) for colour, point in game.moves[:-1]]
    query = {"moves": moves, "rules": "japanese", "komi": 6.5, "boardXSize": 19, "boardYSize": 19, "maxVisits": 4}
    with real.start(1) as engine:
        ((_, lead),) = engine.answers([("whole", query)], lambda _, answer: answer["rootInfo"]["scoreLead"])
    assert last.komi == 2.5
    assert analyse([last], real)[0].score_lead == pytest.approx(lead, abs=0.3)


def test_an_analysis_is_the_same_to_the_last_digit_alone_and_in_any_batch(real):
    cases = [*every_position(random_game(0, 10)).values(), dataclasses.replace(position(size=9), scoring="area")]
    found = analyse(cases, real)
    assert len(set(found)) == len(cases)
    assert analyse(cases[::-1] + cases, real) == found[::-1] + found
    assert analyse([cases[4]], real) == [found[4]]


def test_self_play_gives_a_setting_and_a_game_does_not_depend_on_the_others(real, tmp_path, monkeypatch):
    monkeypatch.setattr(selfplay, "MOVES", 14)
    setting = go.make(data(examples=(9, 2, 2)), 0, fields(visits=2))
    assert [example.split for example in setting.examples] == ["train"] * 9 + ["val"] * 2 + ["test"] * 2
    assert setting.notes.items() >= {"source": "self-play", "distinct_games": 4, "positions": 13, "visits": 2}.items()
    assert not list((tmp_path / "work").iterdir())
    first = selfplay.play(4, real)[0]
    assert all(min(*point, 18 - point[0], 18 - point[1]) >= 2 for _, point in first.moves[:4])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
    assert selfplay.play(1, real) == [first]


def test_katagos_own_records_are_read_with_the_handicap_points_that_it_gives(real, tmp_path):
    """KataGo writes each record. Then it scores the record's rules as it must score the position that we read."""
    names = ["tromp-taylor", "japanese", "chinese", "chinese-ogs", "aga", "aga-button", "new-zealand", "stone-scoring"]
    spelt = [
        json.dumps({"ko": "SIMPLE", "scoring": scoring, "tax": "NONE", "suicide": True, "whiteHandicapBonus": bonus})
        for scoring, bonus in (("AREA", "0"), ("AREA", "N"), ("AREA", "N-1"), ("TERRITORY", "0"), ("TERRITORY", "N"))
    ]
    commands = "".join(
        f"clear_board\nkata-set-rules {rules}\nkomi 0.5\nfixed_handicap 4\nplay w K10\nprintsgf {tmp_path}/{n:02}.sgf\n"
        for n, rules in enumerate(names + spelt)
    )
    options = "rules=chinese,numSearchThreads=1,logAllGTPCommunication=false,logSearchInfo=false,logToStderr=false"
    line = [real.program, "gtp", "-model", real.network, "-config", os.devnull, "-override-config", options]
    subprocess.run(line, input=commands, text=True, check=True, capture_output=True, timeout=120)
    games = records.read(str(tmp_path))
    assert "RU[koSIMPLEscoreAREAtaxNONEsui1whbN-1" in (tmp_path / "10.sgf").read_text()
    assert [game.komi for game in games[:8]] == [0.5, 0.5, 4.5, 4.5, 3.5, 3.5, 0.5, 0.5]
    assert [game.scoring for game in games[:8]] == ["area", "territory", *["area"] * 6]
    board = {"initialStones": [("B", format_vertex(point)) for point in games[0].black], "initialPlayer": "W"}
    board |= {"moves": [], "boardXSize": 19, "boardYSize": 19, "maxVisits": 1}
    queries = []
    for game, rules in zip(games[8:], map(json.loads, spelt), strict=True):
        ours = rules | {"scoring": game.scoring.upper(), "whiteHandicapBonus": "0"}
        queries += [
            ("its", board | {"rules": rules, "komi": 0.5}),
            ("ours", board | {"rules": ours, "komi": game.komi}),
        ]
    with real.start(1) as engine:
        leads = [lead for _, lead in sorted(engine.answers(queries, lambda _, answer: answer["rootInfo"]["scoreLead"]))]
    assert leads[::2] == pytest.approx(leads[1::2], abs=0.01) and len(set(leads)) == 5


def test_at_a_huge_komi_no_label_has_one_side_leading_and_the_other_favoured(real, tmp_path, capsys):
    assert analyse([position(komi=-100)], real)[0].score_lead < -15  # this network's lead, though Black can't lose
    setting = go.make(data(write_games(tmp_path, 12, (6.5, -120, 6.5, 140))), 0, fields(visits=2))
    assert [example.split for example in setting.examples] == ["train"] * 12 + ["val"] * 4 + ["test"] * 4
    assert all(e.claims["score_lead"].split()[0] in (e.claims["leader"], "within") for e in setting.examples)
    count = setting.notes["left_out"]["win_rate_and_lead_disagree"]
    assert count >= 6 and f"Left out {count} of" in capsys.readouterr().out


def test_a_damaged_network_is_reported_in_katagos_words(real, tmp_path):
    (tmp_path / "cut.bin.gz").write_bytes(real.network.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"stopped without an answer .*cut\.bin\.gz.*Check katago"):
        analyse([position()], KataGo.find(fields(network=str(tmp_path / "cut.bin.gz"))))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("time.sleep(60)", "gave no answer in 2 s"),
        ("sys.exit('out of memory')", r"stopped without an answer \(exit status 1: out of memory"),
        ("answer = dict(id=query['id'], error='bad komi')", r"objected to the query \(bad komi"),
        ("answer = dict(error='bad line')", r"objected to the query \(bad line"),
        ("print(json.dumps(dict(id=query['id'], warning='other rules')))", r"objected to the query \(other rules"),
        ("answer['isDuringSearch'] = True", "answered before"),
        ("answer = dict(id=query['id'], isDuringSearch=False, noResults=True)", "answered before"),
        ("root['visits'] = 1", "answered before"),
        ("sys.exit(print(json.dumps(answer)[:-9], end=''))", "gave a partial"),
        ("answer['moveInfos'] = []", "gave a partial"),
        ("answer['id'] = '0'", "gave a partial"),
        ("root['winrate'] = float('nan')", "gave a partial"),
        ("answer['moveInfos'][0]['move'] = 'Z30'", "gave a partial"),
    ],
)
def test_a_faulty_engine_gives_no_label_and_earlier_verdicts_are_kept(tmp_path, monkeypatch, fault, message):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0}, raising=False)
    katago, cases = KataGo.find(fake(tmp_path, fault)), [position(komi=komi) for komi in (11, 12, 13)]
    with pytest.raises(InputError, match=f"^komi 13: KataGo {message}"):
        analyse_cached(cases, dataclasses.replace(katago, seconds=2) if "sleep" in fault else katago)
    assert_no_engine_is_left(tmp_path)
    assert asked(tmp_path) == [11, 12, 13]
    (tmp_path / "katago.mended").touch()
    assert [analysis.score_lead for analysis in analyse_cached(cases, katago)] == [11, 12, 13]
    assert asked(tmp_path) == [13]


def test_answers_from_several_processes_go_to_their_own_positions(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    found = analyse([position(komi=komi) for komi in range(13, 40)], KataGo.find(fake(tmp_path, "time.sleep(0.3)")))
    assert [analysis.score_lead for analysis in found] == list(range(13, 40))
    assert len(list(tmp_path.glob("katago.*.pid"))) == 3


def test_an_exception_from_a_signal_ends_the_engine_at_once(tmp_path):
    katago = KataGo.find(fake(tmp_path, f"os.kill(os.getppid(), {signal.SIGUSR1.value}); time.sleep(60)"))
    before, start = signal.signal(signal.SIGUSR1, signal.default_int_handler), time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            analyse_cached([position(komi=13)], katago)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert time.monotonic() - start < 30
    assert_no_engine_is_left(tmp_path)


def test_verdicts_are_asked_again_for_other_weights_visits_or_versions(tmp_path):
    katago = KataGo.find(given := fake(tmp_path))
    (tmp_path / "network").write_text("other weights")
    changed = [KataGo.find(given), *(dataclasses.replace(katago, **c) for c in ({"visits": 5}, {"version": "v1"}))]
    for engine, expected in [(katago, [1]), (katago, []), *((other, [1]) for other in changed)]:
        analyse_cached([position(komi=1)], engine)
        assert asked(tmp_path) == expected


def test_a_missing_or_wrong_program_or_network_says_what_to_do(tmp_path):
    given = vars(fake(tmp_path))
    for change, message in [
        ({"program": str(tmp_path / "absent")}, "make verifiers"),
        ({"program": sys.executable}, "did not give its version"),
        ({"network": str(tmp_path / "absent")}, r"katagotraining\.org"),
    ]:
        with pytest.raises(InputError, match=message):
            KataGo.find(fields(**given | change))


@pytest.mark.parametrize(
    "text",
    [
        f"(;KM[6.5]{MOVES})",
        f"\ufeff(;GM[1]FF[4]SZ[19]\r\nRU[Japanese]KM[6.50]HA[0]\r\n{MOVES}\r\n)\r\n",
        f"From: a mail\n\n(;KoMi[6.5]C[a \\] and ;B[aa\\] (too)]{MOVES})",
        f"(;GM[1]KM[];KM[6.5]RU[Japanese]{MOVES})",
        "(;FF[4];B[pd](;W[dp]KM[6.5];B[qq])(;W[dd]KM[0]RU[Chinese]))",
        f"(;KM[6.5]RU[koSIMPLEscoreTERRITORYtaxSEKIsui0]{MOVES})",
        "(;KM[6.5];B[pd](;W[dp](;B[qq])(;B[aa]))(;W[dd];B[bb]))",
        f"(;CA[Shift_JIS]PB[能]KM[6.5]{MOVES})".encode("shift_jis"),  # its second byte is a backslash
        f"(;CA[GBK]PB[古]KM[6.5]{MOVES})",  # saved again as UTF-8
        f"(;PB[José]KM[6.5]{MOVES})".encode("latin-1"),
        f"(;KM[6.5]{MOVES})".encode("utf-16"),
    ],
)
def test_ordinary_forms_of_a_record_give_the_same_game(tmp_path, text):
    assert read(tmp_path, text) == [Game(str(tmp_path / "game.sgf"), PLAYED, 6.5, "territory", 19, set(), set())]


@pytest.mark.parametrize(
    ("record", "start"),
    [
        ("", "white territory 0.0"),
        ("KM[]RU[]", "white territory 0.0"),
        ("KM[-3]RU[Korean]", "white territory -3.0"),
        ("KM[7.5]RU[Chinese]", "white area 7.5"),
        ("KM[0.5]HA[2]AB[aa][bb]", "white territory 0.5 x___ _ _x__"),
        ("KM[0.5]HA[2];AB[aa][bb]", "white territory 0.5 x___ _ _x__"),
        ("KM[0.5]HA[2]AB[aa:ba]RU[Chinese]", "white area 2.5 xx__"),
        ("KM[0.5]HA[2]AB[aa:ba]RU[AGA]", "white area 1.5 xx__"),
        ("KM[0.5]HA[2]AB[aa:ba]RU[Tromp-Taylor]", "white area 0.5 xx__"),
        (";KM[0.5]HA[2]RU[Chinese]SZ[5]AB[aa:ba]", "white area 2.5 xx__"),
        ("KM[7]RU[koPOSITIONALscoreAREAtaxNONEsui1]", "white area 7.0"),
        ("AB[ba]AW[aa];B[ab]", "white territory -1.0 _x__ _ x___"),
        ("AB[aa]AW[ba];W[ab];B[]", "white territory 1.0 _o__ _ o___"),
        ("RU[Chinese]AB[ba]AW[aa];B[ab]", "white area 0.0 _x__ _ x___"),
    ],
)
def test_the_input_shows_the_player_the_scoring_and_the_points_off_the_board(tmp_path, record, start):
    (game,) = read(tmp_path, f"(;SZ[5]{record};W[ee])")
    assert every_position(game)[len(game.moves)].text.startswith(f"{start} ")


def test_no_position_comes_before_a_pass_or_has_a_ko_ban(tmp_path):
    (game,) = read(tmp_path, "(;SZ[5]AB[ba][ab][bc]AW[ca][bb][db][cc];B[cb];W[ee];B[];W[tt];B[ae])")
    assert list(every_position(game)) == [1, 5]


def test_folders_and_collections_are_read_and_copies_count_once(tmp_path):
    (tmp_path / "games/deep").mkdir(parents=True)
    (tmp_path / "games/deep/A.SGF").write_text(f"(;{MOVES})\n(;)\n(;SZ[9];B[cc])")
    (tmp_path / "games/mirrored.sgf").write_text("(;PB[Other];B[dd];W[pp];B[cq])")
    for other in ("._mirrored.sgf", "notes.txt"):
        (tmp_path / "games" / other).write_text("not a record")
    games = records.read(str(tmp_path / "games"))
    assert [len(game.moves) for game in games] == [3, 0, 1, 3] and games[2].origin.endswith("A.SGF, game 3")
    assert len(splits.distinct(games)) == 3
    whole = random_game(0, 90)
    assert list(splits.distinct([whole, dataclasses.replace(whole, moves=whole.moves[:70])]).values()) == [whole]
    for empty in ("work", "absent"):
        with pytest.raises(InputError, match=r"has no \.sgf files"):
            records.read(str(tmp_path / empty))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", ": no SGF data"),
        ("(;B[aa])(;B[aa];W[b", ": in game 2: unexpected end"),
        ("(;B[aa])(;B[aa];W[zz])", r", game 2: move 2, W\[zz\], is not on a board of size 19"),
        ("(;B[aa];W[aa])", ", move 2: the point already has a stone"),
        ("(;B[aa]W[bb])", ": move 1 is both"),
        ("(;B[aa];AW[bb])", ": stones are added or removed after move 1"),
        ("(;AB[aa]AW[ab][ba];B[cc])", ": some setup stones have no liberties"),
        ("(;AB[aa]AW[aa])", ": AB and AW have a point in common"),
        ("(;AB[zz])", ": AB has a point"),
        ("(;HA[4];W[aa])", r": it has HA\[4\], but no AB"),
        ("(;KM[375])", r": KM\[375\]"),
        ("(;KM[3.75])", r": KM\[3.75\]"),
        ("(;KM[6,5])", r": KM\[6,5\]"),
        ("(;KM[6.5]KM[0])", ": KM has several values"),
        ("(;KM[6.5];B[aa]KM[0])", ": KM has several values"),
        ("(;SZ[9];SZ[13])", ": SZ has several values"),
        ("(;RU[koSIMPLEscoreSTONESsui0])", r": RU\[koSIMPLEscoreSTONESsui0\]"),
        ("(;RU[House])", r": RU\[House\]"),
        ("(;SZ[21])", r": SZ\[21\]"),
        ("(;SZ[9:13])", ": bad SZ"),
        ("(;GM[2])", r": GM\[2\] is not a game of Go"),
        (b"(;CA[runes]PB[\xff])", r": CA\[runes\]"),
    ],
)
def test_a_broken_record_is_named_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"game\.sgf{cause}.*Mend or remove"):
        splits.choose(splits.distinct(read(tmp_path, text)), 5)


def test_all_the_public_records_are_read_and_replayed(shared_data):
    games = splits.distinct(records.read(str(shared_data / "go_sgf")))
    assert len(games) == 733 and sum(bool(game.black) for game in games.values()) == 121
    assert len(splits.choose(games, 1000)) == 732  # one has no moves


@given(st.lists(st.integers(8, 25), min_size=12, max_size=20), st.tuples(*[st.integers(1, 12)] * 3), st.integers(0, 99))
def test_splits_have_their_sizes_and_share_no_game_or_position(lengths, sizes, seed):
    games = splits.distinct([random_game(index, length, STARS) for index, length in enumerate(lengths)])
    wanted = dict(zip(("train", "val", "test"), sizes, strict=True))
    assigned = splits.assign(splits.choose(games, sum(sizes)), wanted, seed)
    assert [split for split, _, _ in assigned] == [split for split, size in wanted.items() for _ in range(size)]
    assert len({one.text for _, _, one in assigned}) == len(assigned)
    assert len({(split, key) for split, key, _ in assigned}) == len({key for _, key, _ in assigned})
    assert all(one.origin.startswith(f"{games[key].origin}, move") for _, key, one in assigned)


def test_seeds_deal_differently_but_share_their_verdicts(tmp_path):
    source, katago = data(write_games(tmp_path, 30), (40, 10, 10)), fake(tmp_path)
    first = go.make(source, 0, katago)
    assert len(asked(tmp_path)) == 64  # any seed's val and test may leave over two positions each
    assert go.make(source, 0, katago).examples == first.examples and not asked(tmp_path)
    second = go.make(source, 1, katago)
    assert {e.group for e in first.examples[-10:]} != {e.group for e in second.examples[-10:]}
    assert not asked(tmp_path)


def test_positions_that_are_left_out_are_counted_and_replaced(tmp_path):
    source = data(write_games(tmp_path, 30, (6.5, 6.5, 13)), (8, 2, 2))
    setting = go.make(source, 0, fake(tmp_path, "root['scoreLead'] = -20"))
    assert len(setting.examples) == 12 and all(" 6.5 " in example.input for example in setting.examples)
    assert setting.notes["left_out"] == {"win_rate_and_lead_disagree": asked(tmp_path).count(13)}
    assert setting.notes["left_out"]["win_rate_and_lead_disagree"] > 0
    with pytest.raises(InputError, match="usable positions, too few"):
        go.make(data(source.path, (500, 2, 2)), 0, fake(tmp_path, "root['scoreLead'] = -20"))


def test_the_win_rate_and_the_lead_may_differ_in_sign_only_in_an_even_game():
    cases = {(0.9, 0.5): True, (0.1, -30): True, (0.55, -1.9): True, (0.4, 1): True}
    cases |= {(0.55, -2): False, (0.5, -2): False, (0.6, -0.1): False, (0.01, 1): False, (0.99, -200): False}
    assert {case: is_coherent(Analysis(*case, "pass")) for case in cases} == cases


@pytest.mark.parametrize(("games", "examples"), [(2, (1, 1, 1)), (4, (100, 5, 5))])
def test_too_few_games_or_positions_are_refused_before_any_labelling(tmp_path, games, examples):
    with pytest.raises(InputError, match=rf"The {games} distinct games .* too few for data\.examples"):
        go.make(data(write_games(tmp_path, games), examples), 0, fake(tmp_path))
    assert not asked(tmp_path)


@pytest.mark.parametrize("names_win_rate", [False, True])
def test_commentary_states_every_claim_but_an_unspoken_win_rate(tmp_path, names_win_rate):
    setting = go.make(data(write_games(tmp_path, 10), names_win_rate=names_win_rate), 0, fake(tmp_path))
    assert setting.unspoken == (() if names_win_rate else ("win_rate",)) and not setting.claims_see_input
    tokenizer = learn_tokenizer(setting)
    for example in setting.examples[:12]:
        assert ("70 to 80 percent" in example.explanation) == names_win_rate
        assert setting.read(example.explanation) == {
            k: v for k, v in example.claims.items() if k not in setting.unspoken
        }
        assert len(tokenizer.encode(example.input)) == 100 and len(tokenizer.encode(example.explanation)) <= 35


@given(st.fixed_dictionaries({claim.name: st.sampled_from(claim.values) for claim in CLAIMS}), st.randoms())
def test_any_labels_are_read_back_from_their_commentary(claims, rng):
    book = phrasebook(True)
    assert book.read(book.write(claims, rng)) == claims


def test_commentary_names_the_side_that_is_ahead():
    read = phrasebook(False).read
    assert read("White is far behind. Prefer Black.") == {"score_lead": "black 15+", "leader": "black"}
    assert read("White is slightly ahead.") == {"score_lead": "white 2 to 7"}


@pytest.mark.parametrize(
    ("analysis", "expected"),
    [
        ((1.0, 15.0, "D5"), ("90 to 100", "black", "black 15+", "lower left", True)),
        ((0.5, 1.99, "E5"), ("50 to 60", "black", "within 2", "lower left", False)),  # diagonal to White's stone
        ((0.499, -2.0, "Q17"), ("40 to 50", "white", "white 2 to 7", "upper right", False)),  # beside its own
        ((0.3, -7.0, "G13"), ("30 to 40", "white", "white 7 to 15", "centre", False)),
        ((0.7, 6.9, "F14"), ("70 to 80", "black", "black 2 to 7", "upper left", False)),
        ((0.2, 0.0, "O7"), ("20 to 30", "white", "within 2", "right", False)),
        ((0.1, 7.0, "N6"), ("10 to 20", "white", "black 7 to 15", "bottom", False)),
        ((0.0, -80.0, "pass"), ("0 to 10", "white", "white 15+", "pass", False)),
    ],
)
def test_labels_at_the_edges_of_their_bands(analysis, expected):
    assert tuple(labels(position([(15, 15)], [(3, 3)]), Analysis(*analysis)).values()) == expected
