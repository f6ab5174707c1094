"""Reads facts from a program's syntax tree, and keeps programs to the part of Python whose work is counted."""

import ast
import dataclasses
from typing import Self

from audit_jax.errors import InputError

_LOOPS = (ast.For, ast.While, ast.ListComp)
_STATEMENTS = (ast.Assign, ast.AugAssign, ast.Expr, ast.If, ast.Return)
_EXPRESSIONS = (ast.BinOp, ast.BoolOp, ast.Compare, ast.Dict, ast.IfExp, ast.List, ast.Subscript, ast.UnaryOp)
_PARTS = (ast.arg, ast.arguments, ast.boolop, ast.cmpop, ast.comprehension, ast.expr_context, ast.operator, ast.unaryop)
_ALWAYS_ALLOWED = (*_LOOPS, *_STATEMENTS, *_EXPRESSIONS, *_PARTS, ast.Call, ast.Slice)


@dataclasses.dataclass(frozen=True)
class Syntax:
    """Describes a program: one function of a list of n integers, or of n itself. Other parameters have defaults."""

    source: str
    takes_list: bool
    loops: str
    calls_itself: bool
    halves: bool
    returns_from_loop: bool
    fills_table: bool

    @classmethod
    def of(cls, source: str) -> Self:
        function = _function(source)
        nodes = list(ast.walk(function))
        loops = [node for node in nodes if isinstance(node, _LOOPS)]
        in_loops = [node for loop in loops for node in ast.walk(loop) if node is not loop]
        calls_itself = any(_calls(node, function.name) for node in nodes)
        nested = any(isinstance(node, _LOOPS) for node in in_loops) or any(
            isinstance(loop, ast.ListComp) and len(loop.generators) > 1 for loop in loops
        )
        return cls(
            source=source,
            takes_list=any(_used_as_list(node) == function.args.args[0].arg for node in nodes),
            loops="nested" if nested else ("none", "single", "sequential")[min(len(loops), 2)],
            calls_itself=calls_itself,
            halves=any(map(_halves, nodes if calls_itself else in_loops)),
            returns_from_loop=any(isinstance(node, ast.Return) for node in in_loops),
            fills_table=any(_fills_table(node, function.name) for node in nodes),
        )


def refusal(source: str, cause: str) -> InputError:
    return InputError(f"This program gets no labels, because {cause}. Change its family.\n{source}")


def _function(source: str) -> ast.FunctionDef:
    match ast.parse(source).body:
        case [ast.FunctionDef(decorator_list=[], args=ast.arguments(args=[_, *_])) as function]:
            nodes = list(ast.walk(function))[1:]
        case _:
            raise refusal(source, "it is not one plain function with a parameter")
    # Any other tuple would be a container that nothing counts.
    unpacked: list[ast.AST] = [
        side
        for node in nodes
        if isinstance(node, ast.Assign) and all(isinstance(side, ast.Tuple) for side in (*node.targets, node.value))
        for side in (*node.targets, node.value)
    ]
    for node in nodes:
        if not _allowed(node) and node not in unpacked:
            raise refusal(source, f"the work of {ast.unparse(node)!r:.40} is not counted")
    return function


def _allowed(node: ast.AST) -> bool:
    match node:
        case ast.Constant():
            return isinstance(node.value, int)
        case ast.Attribute():
            return node.attr in ("append", "pop")
        case ast.Name():
            return not node.id.startswith("_")
    return isinstance(node, _ALWAYS_ALLOWED)


def _calls(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name


def _used_as_list(node: ast.AST) -> str | None:
    match node:
        case (
            ast.Subscript(value=ast.Name(id=name))
            | ast.For(iter=ast.Name(id=name))
            | ast.comprehension(iter=ast.Name(id=name))
            | ast.Call(func=ast.Name(id="len"), args=[ast.Name(id=name)])
        ):
            return name
    return None


def _halves(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(op=op, right=ast.Constant(value=by)) | ast.AugAssign(op=op, value=ast.Constant(value=by)):
            return (type(op), by) in ((ast.FloorDiv, 2), (ast.RShift, 1))
    return False


def _fills_table(node: ast.AST, function: str) -> bool:
    """Tells whether the node stores an entry computed from the same container's entries, or by recursion."""
    match node:
        case (
            ast.Assign(targets=[ast.Subscript(value=table)], value=entry)
            | ast.AugAssign(target=ast.Subscript(value=table), value=entry)
            | ast.Call(func=ast.Attribute(value=table, attr="append"), args=[entry])
        ):
            while isinstance(table, ast.Subscript):
                table = table.value
            name = ast.unparse(table)
            return any(
                _calls(part, function) or (isinstance(part, ast.Subscript) and _used_as_list(part) == name)
                for part in ast.walk(entry)
            )
    return False
