"""Labels counterfactual GSM8K traces from their text and the published files, with no code of the generator's.

It looks each question of a prompt up by its wording, writes the prompt's numbers into the published calculations,
and has Python's own parser read them. A step is valid if it shows the numbers that this predicts. Apart from that,
it does the arithmetic that each step displays, which must be true in valid and invalid steps alike.
"""

import ast
import json
import re
from decimal import Decimal
from pathlib import Path

NUMBER = re.compile(r"(?:[0-9]+(?:,[0-9]{3}(?![0-9]))*(?:\.[0-9]+)?|(?<![a-zA-Z.])\.[0-9]+)")
SIGNS = {"x": "*", "\u00d7": "*", "\u00f7": "/", "\u2013": "-", "\u2212": "-", "$": "", ",": ""}


def numbers(text):
    return [Decimal(found.replace(",", "")) for found in NUMBER.findall(text)]


def wording(text):
    return NUMBER.sub("#", " ".join(text.split()))


def calculate(expression):
    def value(node):
        match node:
            case ast.Constant():
                return Decimal(str(node.value))
            case ast.UnaryOp(op=ast.UAdd()):
                return value(node.operand)
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div()):
                method = {ast.Add: "__add__", ast.Sub: "__sub__", ast.Mult: "__mul__", ast.Div: "__truediv__"}
                return getattr(value(node.left), method[type(node.op)])(value(node.right))
        raise SyntaxError(expression)

    plain = NUMBER.sub(lambda found: f"{Decimal(found[0]):f}", expression.strip())
    return round(value(ast.parse(plain, mode="eval").body), 10)


def displayed(line):
    """The longest run of bare arithmetic before the line's last equals sign, or None."""
    left = line.rpartition("=")[0]
    for start in range(len(left)):
        tail = "".join(SIGNS.get(character, character) for character in left[start:]).strip()
        if left[start] in "$(.0123456789" and re.fullmatch(r"\(*\.?\d[-+*/(). \d]*", tail):
            try:
                calculate(tail)
            except SyntaxError:
                continue
            return tail
    return None


class Checker:
    def __init__(self, folder):
        self.published = {}
        for name in ("test", "train"):
            for line in (Path(folder) / f"{name}.jsonl").read_text(encoding="utf-8").split("\n"):
                if line:
                    record = json.loads(line)
                    self.published.setdefault(wording(record["question"]), record | {"file": name})

    def work(self, question):
        """The file that the question is from, its answer, and each line as published with the numbers it now needs."""
        record = self.published[wording(question)]
        moved = [(a, b) for a, b in zip(numbers(record["question"]), numbers(question), strict=True) if a != b]
        assert len(moved) <= 1, f"more than one number was changed in {question!r}"
        now, lines, result = dict(moved), [], None
        for line in filter(str.strip, record["answer"].split("####")[0].split("\n")):
            expression = line.split("<<")[1].split("=")[0] if "<<" in line else displayed(line)
            result = calculate(
                NUMBER.sub(lambda found: f"{now.get(Decimal(found[0]), Decimal(found[0])):f}", expression)
            )
            if result != calculate(expression):
                now[calculate(expression)] = result
            prose = re.sub("<<.*>>", "", line)
            lines.append((prose, [now.get(number, number) for number in numbers(prose)]))
        return record["file"], result, lines

    def faults(self, trace):
        """What is wrong with the trace's labels, outcome, slots, split or arithmetic. Empty if nothing is."""
        *questions, request = trace.prompt.split("\n")
        asked = next(line for line in questions if line[:2] in request)
        (other,) = (line for line in questions if line is not asked)
        file, answer, core = self.work(asked[4:])
        other_file, _, distractor = self.work(other[4:])
        wanted = {
            f"{name}{n}": line for name, lines in (("C", core), ("D", distractor)) for n, line in enumerate(lines, 1)
        }
        wanted["Ans"] = ("The answer is 0.", [answer])
        faults = []
        if {file, other_file} != {"test" if trace.split == "test" else "train"}:
            faults.append("split")
        if sorted(trace.slots) != sorted(wanted):
            return [*faults, "slots"]
        if trace.outcome != (numbers(trace.steps[-1]) == [answer]):
            faults.append("outcome")
        for slot, step, label in zip(trace.slots, trace.steps, trace.labels, strict=True):
            prose, expected = wanted[slot]
            if wording(step) != wording(prose):
                faults.append(f"wording of {slot}")
            if label != (numbers(step) == expected):
                faults.append(f"label of {slot}")
            if adds_up(prose) and not adds_up(step):
                faults.append(f"arithmetic of {slot}")
        return faults


def adds_up(line):
    expression = displayed(line)
    if expression is None or not re.search(r"[-+*/]", expression):
        return False
    return [calculate(expression)] == numbers(line.rpartition("=")[2])[:1]
