"""Mutated formulas, domains, states and certificates give a result or one of our errors.

BIRDSALL_FUZZ_CASES sets the number of cases for each parser, for a long run.
"""

import json
import os
import random
import re
import tomllib
from contextlib import suppress

import pytest

import birdsall
from birdsall.certificates import check_certificate, report_on, write_certificate
from birdsall.derive.language.functions import FUNCTIONS
from birdsall.derive.language.model import read_spec
from birdsall.derive.time_limit import time_limit
from birdsall.secondary.states import store

CASES = int(os.environ.get("BIRDSALL_FUZZ_CASES", "150"))
MODELS = [tomllib.loads(entry.text) for entry in birdsall.catalog()]
WORDS = [
    *(f"{name}(" for name in FUNCTIONS),
    *re.findall(
        r"\S+", "( ) [ ] , .. + - * / ^ @ .T < == = & ~ x 0 1 -1 1/2 9999 1e308 1e-400 10^99 oo pi True"
    ),
    *(
        "Normal(",
        "vector(",
        "simplex(",
        "matrix(",
        "labels(",
        "complex",
        "det(",
        "sum(",
        '"',
        "\\",
        "\0",
        "é",
        "",
    ),
]
NUMBERS = [
    "0",
    "1",
    "-1",
    "24",
    "1/2",
    "0.623456789",
    "99",
    "9999",
    "1e-20",
    "1e18",
    "10^99",
    "1e308",
    "oo",
    "pi",
]
JSON_VALUES = [
    None,
    True,
    -1,
    1.5,
    1e308,
    10**400,
    "",
    "x",
    "nan",
    "1e999999999",
    [],
    {},
    [[]],
    [None],
    {"": 1},
]
LONGEST_CASE = 30  # seconds: only a hang comes near it


def mutated_text(text, source):
    tokens = re.findall(r"\w+\(?|\.\.|.", text, re.DOTALL) or [""]
    for _ in range(source.randint(1, 3)):
        place, word = source.randrange(len(tokens)), source.choice(source.choice([WORDS, tokens]))
        if word.endswith("(") and source.random() < 0.7:
            word += tokens[place] + source.choice([")", f", {source.choice(tokens)})"])
        tokens[place] = word + source.choice(["", "", tokens[place]])
    return "".join(tokens)


def mutated(value, source):
    """The JSON value with one part changed, dropped or replaced."""
    if isinstance(value, (dict, list)) and value and source.random() < 0.93:
        copy = value.copy()
        key = source.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
        if source.random() < 0.1:
            del copy[key]
        else:
            copy[key] = mutated(copy[key], source)
        return copy
    return (
        mutated_text(value, source)
        if isinstance(value, str) and source.random() < 0.7
        else source.choice(JSON_VALUES)
    )


def survives(attempt, case):
    try:
        with suppress(birdsall.BirdsallError), time_limit(LONGEST_CASE):
            attempt()
    except BaseException as error:
        error.add_note(f"on {case!r}")
        raise


def constant(source, depth):
    """Functions and powers of extreme numbers, which mutation alone seldom nests."""
    if depth == 0:
        return source.choice(NUMBERS)
    first, second = (constant(source, source.randrange(depth)) for _ in range(2))
    name, sign = source.choice(list(FUNCTIONS)), source.choice("+-*/^")
    return source.choice([f"{name}({first})", f"{name}({first}, {second})", f"({first}){sign}({second})"])


def test_an_extreme_constant():
    source = random.Random(0)
    for _ in range(CASES):
        end = constant(source, 3)
        domain = source.choice([f"(0, {end})", f"({end}, 1)", f"1..{end}"])
        keys = {"likelihood": f"exp(-x)*({constant(source, 2)})", "observed": {"x": domain}}
        survives(lambda keys=keys: read_spec(keys), keys)


@pytest.mark.parametrize("kind", ["formula", "domain"])
def test_a_mutated_model(kind):
    source = random.Random(kind)
    for _ in range(CASES):
        keys = source.choice(MODELS)
        key = source.choice(
            [
                k
                for k in keys
                if isinstance(keys[k], str if kind == "formula" else dict) and k != "description"
            ]
        )
        keys = keys | {key: mutated(keys[key], source)}
        survives(lambda keys=keys: read_spec(keys), keys)


def test_a_mutated_state(tmp_path):
    source, path, model = random.Random(1), tmp_path / "state.json", birdsall.load("uniform")
    model.fit({"x": [0.5, 2.0]}).save(path)
    clean = json.loads(path.read_text())
    for _ in range(CASES):
        document = mutated(clean, source)
        with suppress(TypeError, KeyError):  # a right checksum lets the damage reach the parser
            document = document | {"sha256": store._digest(document["states"])}
        path.write_text(json.dumps(document))
        survives(lambda: birdsall.Posterior.load(model, path).log_evidence, document)


def test_a_mutated_certificate(tmp_path):
    source, path, model = random.Random(2), tmp_path / "proof.json", birdsall.load("exponential")
    write_certificate(model, path, report_on(model, "none"))
    clean = json.loads(path.read_text())
    for _ in range(CASES // 15):
        document = mutated(clean, source)
        path.write_text(json.dumps(document))
        survives(lambda: check_certificate(path, "none", 5), document)
