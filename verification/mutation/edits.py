"""Every program that differs from a given one by one edit of its syntax tree."""

import ast
import copy
from collections.abc import Iterator

OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
COMPARISONS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
FUNCTIONS = {
    "max": ("min", "mean", "sum"),
    "min": ("max",),
    "sum": ("max",),
    "maximum": ("minimum",),
    "minimum": ("maximum",),
}


def mutants(source: str) -> Iterator[tuple[str, str]]:
    """(the line as it was and as it is, the new program), each program once."""
    tree = ast.parse(source)
    seen = {original := ast.unparse(tree)}
    for function in ast.walk(tree):
        if not isinstance(function, ast.FunctionDef) or function.name == "choose":
            continue
        indices = sorted({n.id for n in _indices(function) if isinstance(n, ast.Name)})
        for node in ast.walk(function):
            for new in _replacements(node, indices, node in _indices(function)):
                # A deep copy takes what its memo holds for a node in place of a copy of it.
                changed = ast.fix_missing_locations(copy.deepcopy(tree, {id(node): new}))
                if (program := ast.unparse(changed)) not in seen:
                    seen.add(program)
                    lines = zip(original.split("\n"), program.split("\n"), strict=True)
                    before, after = next(pair for pair in lines if pair[0] != pair[1])
                    yield f"{before.strip()}  →  {after.strip()}", program


def _indices(function: ast.AST) -> list[ast.expr]:
    found: list[ast.expr] = []
    for node in ast.walk(function):
        if isinstance(node, ast.Subscript):
            found += node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    return found


def _replacements(node: ast.AST, indices: list[str], is_index: bool) -> Iterator[ast.AST]:
    if is_index and not isinstance(node, ast.Slice):
        yield from (ast.Name(name) for name in indices)
        yield ast.Constant(0)
    match node:
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            yield from (ast.BinOp(left, OPERATORS[type(operator)](), right), left, right)
        case ast.AugAssign(target, operator, value) if type(operator) in OPERATORS:
            yield ast.Assign([target], value)
            yield ast.AugAssign(target, OPERATORS[type(operator)](), value)
        case ast.Assign([ast.Subscript() as target], value):
            yield ast.AugAssign(target, ast.Add(), value)
        case ast.Compare(left, [operator], right) if type(operator) in COMPARISONS:
            yield ast.Compare(left, [COMPARISONS[type(operator)]()], right)
        case ast.Constant(int() | float() as number):
            yield from (ast.Constant(number + 1), ast.Constant(number - 1))
        case ast.Attribute(value, name) if name in FUNCTIONS:
            yield from (ast.Attribute(value, other) for other in FUNCTIONS[name])
        case ast.Name(name) if name in FUNCTIONS:
            yield from (ast.Name(other) for other in FUNCTIONS[name] if other != "mean")
