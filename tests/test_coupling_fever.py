import collections
import csv
import itertools
import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from audit_jax.coupling.corpus import Corpus, learn_tokenizer
from audit_jax.errors import InputError
from audit_jax.settings import fever
from audit_jax.settings.fever import gold, nearest, symmetric, text
from audit_jax.settings.fever.record import LABELS, Record

SUPPORTS, REFUTES, NEI = LABELS
HEADER = "id,verifiable,label,claim,evidence\n"
NO_FLIPS = "ignore:There is no fever_symmetric"


def towns(count):
    """A statement of each label about each town."""
    for n in range(count):
        yield 1, f"Town{n} is a port.", [f"Town{n} is a port -LRB- sea -RRB- ."]
        yield 2, f"Town{n} is dry.", [f"Town{n} is wet ."]
        yield 0, f"Town{n} is old.", []


def write_gold(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(HEADER)
        csv.writer(file).writerows((n, int(row[0] > 0), *row) for n, row in enumerate(rows))


def write_symmetric(path, rows, field="evidence"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "".join(json.dumps(dict(zip(("id", "label", "claim", field), r, strict=True))) + "\n" for r in rows)
    )


def square(number, name):
    """An original record and its three edits."""
    return [
        (f"{number}", SUPPORTS, f"{name} is red .", f"{name} is a red ship ."),
        (f"{number}0000002", REFUTES, f"{name} is red .", f"{name} is a blue ship ."),
        (f"{number}0000003", SUPPORTS, f"{name} is blue .", f"{name} is a blue ship ."),
        (f"{number}0000004", REFUTES, f"{name} is blue .", f"{name} is a red ship ."),
    ]


def make(path, examples=(12, 6, 6), seed=0, symmetric_path=""):
    return fever.make(SimpleNamespace(path=str(path), symmetric_path=str(symmetric_path), examples=examples), seed)


def letters(words):
    return re.sub(r"[\W_]", "", words.lower())


def of(setting, *splits):
    return [example for example in setting.examples if example.split in splits]


@pytest.mark.parametrize(
    ("tokenised", "typed"),
    [
        ("Up -LRB- -LSB- up -RSB- -RRB- is a film , too .", "Up ([up]) is a film, too."),
        ("She sang `` Go Home '' , twice .", 'She sang "Go Home", twice.'),
        ("She sang `` Go Home `` and `` Stay `` .", 'She sang "Go Home" and "Stay".'),
        ("Ann 's sons ' dog is n't here ; he can not be .", "Ann's sons' dog isn't here; he cannot be."),
        ("It made $ 1.5 million , or 3 % of .NET .", "It made $1.5 million, or 3% of .NET."),
        ("Pene\u0301lope \u2019s \u201cwar\u201d , 1914\u20131918 .", 'Pen\xe9lope\'s "war", 1914 -- 1918.'),
    ],
)
def test_tokenised_and_typed_text_come_out_alike(tokenised, typed):
    assert text.normalised(tokenised) == text.normalised(typed) == typed


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "7,1,2,Oz is dry.,\"['Oz is wet , very .', 'It rains .']\"\n8,0,0,Oz is old.,[]",
        "\ufefflabel,claim,evidence\r\n\r\n2.0,Oz is dry.,\"['Oz is wet , very .','It rains .',]\"\r\n"
        ",,\r\n0,Oz is old.,\r\n",
        'Evidence, Label ,note,claim\n"[""Oz is wet, very."", ""It rains.""]",refutes,,Oz is dry.\n'
        '[ ],NOT_ENOUGH_INFO,x,"Oz is\nold."\n',
        "label;claim;evidence\n2;Oz is dry.;['Oz is wet , very .' 'It rains .']\n0;Oz is old.;[]\n",
    ],
)
def test_csv_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content.encode())
    found = [(r.statement, r.sentences, r.label) for r in gold.read(tmp_path / "a.csv", "a.csv")]
    assert found == [("Oz is dry.", ("Oz is wet, very.", "It rains."), REFUTES), ("Oz is old.", (), NEI)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"2,1,3,Oz.,['Oz .']", "the label is '3'"),
        (b"2,1,1,Oz.,[]", "the label is SUPPORTS, but the evidence is []"),
        (b"2,1,0,Oz.,['Oz .']", "the label is NOT ENOUGH INFO, but"),
        (b"2,1,1,...,['Oz .']", "the claim is '...', which has no words"),
        (b"2,1,1,Oz.,[' ']", "a sentence of the evidence is ' '"),
        (b"2,1,1,Oz.,['Oz \\ud800']", "a sentence of the evidence has a null or half"),
        (b"2,1,1,Oz.,Oz is wet", "the evidence is 'Oz is wet'. Give a Python list"),
        (b"2,1,1,Oz.,[1]", "a sentence of the evidence is 1"),
        (b"2,1,1,Oz.,['\\x']", "the evidence is"),
        pytest.param(b"2,1,1,Oz.," + b"[" * 5000, "the evidence is '[[[", id="deep"),
        pytest.param(b"2,1,1,Oz.,['" + b"a" * 100_000 + b"']", "the evidence is over the limit", id="long"),
        (b"2,1,1,Oz, a town.,['Oz .']", "6 cells, but the header has 5"),
        (b"2,1,1,Oz.,\"['Oz\n\n", "not valid CSV"),
        (b"2,1,1,Caf\xe9.,['Oz .']", "not UTF-8"),
    ],
)
def test_a_broken_fever_record_is_named(tmp_path, row, cause):
    (tmp_path / "a.csv").write_bytes(HEADER.encode() + b'1,0,0,"Two\nlines.",[]\n\n' + row)
    with pytest.raises(InputError, match=re.escape(f"a.csv, line 5: {cause}")):
        make(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "a.csv is empty"),
        (HEADER, "a.csv is empty"),
        ("day,price\n1,2\n", "a.csv: .* 0 columns named 'label'"),
        ("label,claim,Claim,evidence\n0,A.,B.,\n", "a.csv: .* 2 columns named 'claim'"),
        ("label,claim,claim,evidence\n", "a.csv, line 1: the column 'claim' is given twice"),
        ('{"label": 0, "claim": "A.", "evidence": []}', "a.csv is not CSV"),
    ],
)
def test_a_file_that_is_not_fever_is_refused_even_beside_a_good_one(tmp_path, content, message):
    write_gold(tmp_path / "b.csv", towns(20))
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        make(tmp_path)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((None, SUPPORTS, "Oz.", "Oz ."), "there is no 'id'"),
        (([1], SUPPORTS, "Oz.", "Oz ."), "the id is"),
        ((1, NEI, "Oz.", "Oz ."), "the label is 'NOT ENOUGH INFO'"),
        ((1, SUPPORTS, "Oz.", ""), "there is no 'evidence'"),
        ((1, SUPPORTS, "Oz.", ["Oz ."]), "the evidence is"),
    ],
)
def test_a_broken_symmetric_record_is_named(tmp_path, row, cause):
    write_symmetric(tmp_path / "s.jsonl", [square(1, "Argo")[0], row])
    with pytest.raises(InputError, match=re.escape(f"s.jsonl, line 2: {cause}")):
        list(symmetric.read(tmp_path / "s.jsonl"))


def test_every_layout_of_the_folders_gives_the_same_examples(tmp_path):
    for folder in ("all/fever_gold_text", "flat", "alone/gold"):
        write_gold(tmp_path / folder / "a.csv", towns(20))
    for folder in ("all/fever_symmetric/v2", "flat"):
        write_symmetric(tmp_path / folder / "fever_symmetric_dev.jsonl", square(1, "Argo"))
    (tmp_path / "all/prices").mkdir()
    (tmp_path / "all/prices/b.csv").write_text("day,price\n")
    (tmp_path / "flat/._a.csv").write_bytes(b"\0\xff")
    whole = make(tmp_path / "all")
    assert len(of(whole, "symmetric")) == 4
    assert whole.notes["fever"]["files"] == ["fever_gold_text/a.csv"]
    assert whole.notes["symmetric"]["files"] == ["fever_symmetric/v2/fever_symmetric_dev.jsonl"]
    assert make(tmp_path / "all/fever_gold_text").examples == make(tmp_path / "flat").examples == whole.examples
    for place in ("flat", "flat/fever_symmetric_dev.jsonl"):
        assert make(tmp_path / "alone/gold", symmetric_path=tmp_path / place).examples == whole.examples
    with pytest.warns(UserWarning, match="no strict flips"):
        assert make(tmp_path / "alone/gold").examples == of(whole, "train", "val", "test")


@pytest.mark.parametrize(
    ("path", "symmetric_path", "message"),
    [
        ("lost", "gold", "data.path is .*lost, which does not exist"),
        ("gold/a.csv", "gold", "which is a file"),
        (".", "gold", "has no CSV files"),
        ("gold", "lost", "data.symmetric_path is .*lost, which does not exist"),
        ("gold", "gold", "gold has no fever_symmetric"),
    ],
)
def test_a_wrong_path_is_refused(tmp_path, path, symmetric_path, message):
    write_gold(tmp_path / "gold/a.csv", towns(20))
    with pytest.raises(InputError, match=message):
        make(tmp_path / path, symmetric_path=tmp_path / symmetric_path)


@pytest.mark.filterwarnings(NO_FLIPS)
@pytest.mark.parametrize(("labels", "counts"), [((1, 2), "12 REFUTES, 0 NOT"), ((0, 1), "0 REFUTES"), ((0,), "0 SUP")])
def test_too_few_records_are_counted(tmp_path, labels, counts):
    write_gold(tmp_path / "a.csv", [row for row in towns(12) if row[0] in labels])
    with pytest.raises(InputError, match=rf"data.examples is \(12, 6, 6\), but there are too few .* {counts}"):
        make(tmp_path)


def test_what_is_left_out_is_counted_and_never_cut(tmp_path):
    unusable = [
        (1, "Oz is big.", ["Oz is big ."]),
        (2, "OZ is big", ["word " * 40]),  # too long, but it still contradicts
        (1, "Oz is far.", ["a " * 20, "b " * 20]),
        (1, "Oz is low.", ["o" * 181]),
        (1, "Oz is hot.", ["Oz is \u03b6\u03b5\u03c3 ."]),
        (0, "Oz " * 13, []),
        (0, "ARGO is red!", []),
        (1, "Argo floats.", ["It floats .", "Argo is a blue ship."]),
        (0, "town3 is old", []),
    ]
    write_gold(tmp_path / "a.csv", [*towns(12), *unusable])
    write_symmetric(tmp_path / "fever_symmetric.jsonl", square(1, "Argo"))
    setting = make(tmp_path)
    counts = {"conflicting": 2, "too_long": 4, "in_symmetric": 2, "repeated": 1, "not_dealt": 12}
    assert setting.notes["fever"]["left_out"] == counts
    assert all(e.explanation.startswith("Town") for e in of(setting, "train", "val", "test"))


def test_symmetric_keeps_each_flip_once_and_groups_by_the_original(tmp_path):
    argo, hood = square(1, "Argo"), square(2, "Hood")
    apart = [(3, SUPPORTS, "A.", "B."), (3, REFUTES, "a", "C."), (30000003, SUPPORTS, "D.", "E.")]
    apart += [("30000004", REFUTES, "D.", "F.")]
    write_symmetric(tmp_path / "v1.jsonl", [*argo, *hood, (4, SUPPORTS, "Alone.", "Alone.")], "evidence_sentence")
    write_symmetric(tmp_path / "v2.jsonl", [*argo, ("2", REFUTES, *hood[0][2:]), *apart])
    examples, left_out = symmetric.flips([row for v in "12" for row in symmetric.read(tmp_path / f"v{v}.jsonl")])
    assert left_out == {"conflicting": 2, "too_long": 0, "repeated": 4, "unpaired": 2}
    groups = collections.defaultdict(list)
    for example in examples:
        groups[example.group].append(example.input)
    assert sorted(map(sorted, groups.values())) == [
        ["Argo is blue.", "Argo is blue.", "Argo is red.", "Argo is red."],
        ["D.", "D.", "a", "a"],
        ["Hood is blue.", "Hood is blue."],
    ]


def test_symmetric_files_without_a_flip_give_a_warning(tmp_path):
    write_gold(tmp_path / "a.csv", towns(20))
    write_symmetric(tmp_path / "fever_symmetric.jsonl", square(1, "Argo")[:1])
    with pytest.warns(UserWarning, match="No statement in fever_symmetric.jsonl"):
        assert not of(make(tmp_path), "symmetric")


def test_a_lender_takes_the_nearest_unused_statement_of_a_wanted_length():
    lenders = [
        Record("Four words stand here.", (entry,), SUPPORTS, "") for entry in ("Oz is wet.", "Oz is far.", "Ys is.")
    ]
    statements = ["Ur is very old.", "Oz is wet.", "Oz is very old.", "Ys is very old.", "Oz is wet inside."]
    chosen = nearest.borrowers(lenders, [Record(entry, (), NEI, "") for entry in statements])
    assert [record.statement for record in chosen] == ["Oz is wet inside.", "Oz is very old.", "Ys is very old."]


@settings(max_examples=25)
@given(seed=st.integers(0, 2**31), sizes=st.tuples(*[st.integers(1, 20)] * 3))
def test_nothing_is_in_two_splits_and_each_is_balanced(tmp_path_factory, seed, sizes):
    rng, folder, rows = np.random.default_rng(seed), tmp_path_factory.mktemp("tangled"), []

    def spelt(words):
        return rng.choice([f"{words}.", f"{words.upper()} .", f"{words.replace(' ', ' ,  ')}."]).item()

    for label in rng.integers(3, size=300).tolist():
        facts = [spelt(f"fact {n}") for n in rng.integers(300, size=rng.integers(1, 3) if label else 0)]
        rows.append((label, spelt(f"said {rng.integers(600)}"), facts))
    write_gold(folder / "a.csv", rows)
    flips = [(n, entry, f"Said {n}.", f"Fact {2 * n + k}.") for n in range(20) for k, entry in enumerate(LABELS[:2])]
    write_symmetric(folder / "fever_symmetric.jsonl", flips)
    setting = make(folder, sizes, seed)
    homes, truth = collections.defaultdict(set), collections.defaultdict(list)
    for example in setting.examples:
        for piece in (example.input, *example.explanation.split(".")[:-1]):
            homes[letters(piece)].add((example.split, example.group))
    assert {len(entry) for entry in homes.values()} == {1}
    for label, statement, facts in rows:
        truth[letters(statement)].append(((NEI, SUPPORTS, REFUTES)[label], set(map(letters, facts))))
    for split, size in zip(("train", "val", "test"), sizes, strict=True):
        counts = [sum(e.claims["label"] == label for e in of(setting, split)) for label in LABELS]
        assert sum(counts) == size == len({letters(e.input) for e in of(setting, split)})
        assert max(counts) - min(counts) <= 1
        for example in of(setting, split):
            labels, evidence = zip(*truth[letters(example.input)], strict=True)
            assert set(labels) == {example.claims["label"]}
            assert labels[0] == NEI or set(map(letters, example.explanation.split(".")[:-1])) in evidence


@pytest.mark.filterwarnings(NO_FLIPS)
def test_the_seed_splits_and_the_order_of_files_and_rows_does_not(tmp_path):
    rows = [*towns(30), (1, "Town1 is a port.", ["It has docks ."])]
    write_gold(tmp_path / "one/a.csv", rows)
    write_gold(tmp_path / "two/a.csv", rows[:40:-1])
    write_gold(tmp_path / "two/b.CSV", rows[40::-1])
    assert make(tmp_path / "one").examples == make(tmp_path / "two").examples != make(tmp_path / "one", seed=1).examples


PEOPLE = [f"{first} {last}" for first in ("Ada", "Bo", "Cy", "Di", "Ed") for last in ("Ash", "Birch", "Cole", "Dunn")]


@pytest.mark.parametrize("seed", range(5))
def test_no_page_is_in_two_splits_even_where_no_sentence_is_shared(tmp_path, seed):
    """Each sentence and statement ends with a mark of its page, which is in lower case and occurs nowhere else."""
    rows = []
    for page, name in enumerate(PEOPLE * 2):
        name = name if page < 20 else f"Return of the {name[::-1].title()}"
        wordings = (f"{name} sang", f"In 1990, {name}'s band sang", f"There is {name}", f"The song{page}s by {name}")
        for label, (kind, wording) in itertools.product(range(3), enumerate(wordings)):
            mark = f"x{page}x{label}{kind}"
            rows.append((label, f"{wording} {mark}.", [f"He sang y{mark} ."] if label else []))
    rows.append((1, "Ada Ash met Bo Ash x0x.", ["He met her yx4x ."]))  # a sentence from Bo Ash's page
    write_gold(tmp_path / "a.csv", rows)
    write_symmetric(tmp_path / "fever_symmetric.jsonl", square(1, "Ed Dunn"))
    homes = collections.defaultdict(set)
    for example in of(make(tmp_path, (150, 30, 30), seed), "train", "val", "test"):
        for page in re.findall(r"x(\d+)x", example.input + example.explanation):
            homes[int(page)].add(example.split)
    assert len(homes) > 20 and {len(splits) for splits in homes.values()} == {1}
    assert PEOPLE.index("Ed Dunn") not in homes


@pytest.mark.filterwarnings(NO_FLIPS)
def test_a_page_with_most_of_the_records_is_left_for_training(tmp_path):
    large = [(n % 3, f"Oz has road{n}.", [f"It has road{n} ."] if n % 3 else []) for n in range(90)]
    write_gold(tmp_path / "a.csv", [*large, *towns(7)])
    for seed in range(5):
        assert {e.split for e in make(tmp_path, (60, 6, 6), seed).examples if "Oz" in e.input} == {"train"}


def assert_no_cue(setting, margin):
    """Neither the evidence, its length, its reuse nor the statement's length tells NOT ENOUGH INFO."""
    train, test = of(setting, "train"), of(setting, "val", "test")
    seen, wanted = ([e.claims["label"] == NEI for e in entry] for entry in (train, test))
    words = TfidfVectorizer().fit(e.explanation for e in train)
    uses = collections.Counter(e.explanation for e in setting.examples)

    def one_hot(measure):
        return lambda examples: np.eye(25)[[min(measure(e), 24) for e in examples]]

    cues = {
        "words": lambda examples: words.transform(e.explanation for e in examples),
        "length": one_hot(lambda e: len(e.explanation) // 8),
        "reuse": one_hot(lambda e: uses[e.explanation]),
        "statement words": one_hot(lambda e: len(e.input.split())),
        "statement bytes": one_hot(lambda e: len(e.input) // 3),
    }
    for name, features in cues.items():
        scores = LogisticRegression().fit(features(train), seen).decision_function(features(test))
        assert roc_auc_score(wanted, scores) == pytest.approx(0.5, abs=margin), name


@pytest.mark.filterwarnings(NO_FLIPS)
def test_evidence_that_is_nearest_to_many_statements_does_not_mark_them(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for n in range(3000):
        fact, padding = rng.integers(1500), "".join(f" w{n:04}{k}" for k in range(rng.integers(5)))
        evidence = [f"Fact{fact} {'on kings' if fact % 4 == 0 else 'about a number of kings and other things'} ."]
        rows.append((n % 3, f"S{n:04}{padding} kings.", evidence if n % 3 else []))
    write_gold(tmp_path / "a.csv", rows)
    assert_no_cue(make(tmp_path, (750, 30, 900)), margin=0.07)


def test_the_public_data_give_short_rows_flips_and_no_cue(shared_data):
    setting = make(shared_data, (6000, 300, 900))
    assert_no_cue(setting, margin=0.06)
    assert Corpus.of(setting, learn_tokenizer(setting), 1024).layout.length <= 112
    # These pages are about a person: a statement opens with the name, and a verb that says so follows.
    people = {m[1] for e in setting.examples if (m := re.match(r"([A-Z][a-z]+ [A-Z][a-z]+) was born", e.input))}
    homes = collections.defaultdict(set)
    for example, span in itertools.product(setting.examples, ("input", "explanation")):
        if (opening := re.match(r"(\w+ \w+)(?:'s| [a-z(])", getattr(example, span))) and opening[1] in people:
            homes[opening[1]].add(example.split)
    assert len(homes) > 100 and [name for name, splits in homes.items() if len(splits) > 1] == []
    assert len({example.group for example in of(setting, "test")}) > 200
    flips = collections.defaultdict(set)
    for example in of(setting, "symmetric"):
        flips[example.input].add(example.claims["label"])
    assert len(flips) > 400
    assert all(labels == {SUPPORTS, REFUTES} for labels in flips.values())
    assert not any(re.search(r"-[LR].B-|``|\w [,;] ", e.input + e.explanation) for e in setting.examples)
