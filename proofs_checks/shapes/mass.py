"""`refute` writes a model with arrays out by itself."""

from birdsall.derive.records import Derivation


def written_out(derivation: Derivation) -> tuple[str, Derivation]:
    return "", derivation
