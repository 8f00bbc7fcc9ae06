#!/usr/bin/env python3
"""Check the import rules of docs/architecture.md, and that no files import each other in a cycle.

A name counts as imported from the file that defines it, whatever re-exports it passes through.
Calling a method is no import.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

KERNEL_LAYERS = ["device", "scalar", "view", "group", "dense", "decomp", "matfun"]
OPS = ["types", "engine", "graph"]
ENGINES = ["engine/host", "engine/gpu"]

# For each crate: its folders, and the others that each may import.
# A file belongs to the longest that it lies in.
RULES: dict[str, dict[str, list[str]]] = {
    "base/src": {"": []},
    "cube_kernels/src": {name: KERNEL_LAYERS[:i] for i, name in enumerate(KERNEL_LAYERS)},
    "src": {
        "types": [],
        "engine": ["types"],
        "engine/host": ["types", "engine"],
        # The closure of a general `funm` runs on the host, wherever its matrices are.
        "engine/gpu": ["types", "engine", "engine/host"],
        "graph": ["types", "engine", *ENGINES],
        "ops": OPS,
        "burn/adapter": [*OPS, *ENGINES],
        "burn/api": [*OPS, "ops", "burn/adapter"],
        "candle/cache": [],
        "candle/cuda": [*OPS, *ENGINES, "candle/cache"],
        "candle/adapter": [*OPS, *ENGINES, "candle/cuda"],
        "candle/api": [*OPS, "ops", "candle/adapter"],
    },
    "testkit/src": {"": []},
}

# `use log::log;` would otherwise be followed for ever.
MOST_RE_EXPORTS = 8

Module = tuple[str, ...]

COMMENT_OR_STRING = re.compile(r'//[^\n]*|"(?:[^"\\]|\\.)*"', re.DOTALL)
USE = re.compile(r"(\bpub(?:\([^)]*\))? )?\buse ([^;]+);")
DEFINITION = re.compile(r"\b(?:fn|struct|enum|trait|type|const|static|macro_rules!) (\w+)")


@dataclass
class Source:
    path: Path
    # Without comments, strings, unit tests and `use` declarations.
    code: str
    defined: set[str]
    # Each as a path, and the name that it gets.
    imports: list[tuple[list[str], str]] = field(default_factory=list)
    exports: list[tuple[list[str], str]] = field(default_factory=list)


def leaves(tree: str) -> Iterator[tuple[list[str], str]]:
    """The paths in a `use` tree."""
    prefixes: list[list[str]] = [[]]
    for text, end in re.findall(r"([^{},]*)([{},]|$)", tree):
        written, _, alias = text.partition(" as ")
        path = prefixes[-1] + re.findall(r"\w+|\*", written)
        if end == "{":
            prefixes.append(path)
            continue
        if text.strip():
            path = path[:-1] if path[-1] == "self" else path
            yield path, alias.strip() or path[-1]
        if end == "}":
            prefixes.pop()


def parse(path: Path) -> Source:
    text = re.split(r"\bmod tests \{", COMMENT_OR_STRING.sub("", path.read_text()))[0]
    source = Source(path, USE.sub("", text), set(DEFINITION.findall(text)))
    for is_public, tree in USE.findall(text):
        (source.exports if is_public else source.imports).extend(leaves(tree))
    return source


class Crate:
    def __init__(self, root: Path) -> None:
        self.sources: dict[Module, Source] = {}
        for path in sorted(root.rglob("*.rs")):
            parts = path.relative_to(root).with_suffix("").parts
            self.sources[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = parse(path)

    def resolve(self, module: Module, path: list[str], depth: int = 0) -> Module | None:
        """The module that `path` is or names an item of, as seen from `module`, if it is ours."""
        if not path or depth > MOST_RE_EXPORTS:
            return None if path else module
        name, *rest = path
        relative: dict[str, Module] = {"crate": (), "super": module[:-1], "self": module}
        step = relative.get(name, (*module, name))
        if step in self.sources:
            return self.resolve(step, rest, depth)
        source = self.sources[module]
        # `#[cube]` generates these companions of a type.
        if {name, re.sub("(Launch|Expand)$", "", name)} & source.defined:
            return module
        visible = source.exports + source.imports
        for target, alias in visible:
            if alias == name and target != [name]:
                return self.resolve(module, target + rest, depth + 1)
        for target, alias in source.exports:
            if alias == "*" and (found := self.resolve(module, target[:-1] + path, depth + 1)):
                return found
        return None

    def imported_by(self, module: Module) -> set[Module]:
        source = self.sources[module]
        paths = [path.split("::") for path in re.findall(r"\w+(?:::\w+)+", source.code)]
        names = set(re.findall(r"(?<![.\w])\w+", source.code)) - source.defined
        names -= {"crate", "super", "self"}
        for target, alias in source.imports:
            paths += [[*target[:-1], name] for name in (names if alias == "*" else target[-1:])]
        # Naming a module, without an item of it, imports nothing yet.
        found = {self.resolve(module, path) for path in paths if not self.is_module(module, path)}
        return {other for other in found if other is not None and other != module}

    def is_module(self, module: Module, path: list[str]) -> bool:
        parent = self.resolve(module, path[:-1])
        return parent is not None and (*parent, path[-1]) in self.sources


def faults(root: str, rules: dict[str, list[str]]) -> Iterator[str]:
    crate = Crate(ROOT / root)
    if not crate.sources:
        yield f"{root} has no sources"

    def name(module: Module) -> str:
        return str(crate.sources[module].path.relative_to(ROOT))

    def folder(module: Module) -> str | None:
        within = (f for f in rules if not f or f"{'/'.join(module)}/".startswith(f"{f}/"))
        return max(within, key=len, default=None)

    graph = {module: crate.imported_by(module) for module in crate.sources}
    for module, imported in graph.items():
        own = folder(module)
        for other in sorted(imported):
            if own is None or folder(other) not in (own, *rules[own]):
                yield f"{name(module)} may not import {name(other)}"
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            yield "cycle: " + " -> ".join(map(name, cycle))
            graph[cycle[0]].remove(cycle[1])


if __name__ == "__main__":
    found = [fault for root, rules in RULES.items() for fault in faults(root, rules)]
    sys.exit("\n".join(found) or None)
