"""Compiles a kernel with numba, and keeps it on disk under a hash of its instructions."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from llvmlite import ir
from numba.extending import intrinsic

from birdsall.numeric.compiled.simd.lanes import WORD

# Writes a kernel's body, given (builder, address of its arguments, first tile, end tile).
Body = Callable[[ir.IRBuilder, ir.Value, ir.Value, ir.Value], ir.Value]
Kernel = Callable[[Any, int, int], int]

# numba caches a function beside its source file, so each kernel gets a file that is named for it.
_ENTRY = "def kernel_{digest}(arguments, start, stop):\n    return body(arguments, start, stop)\n"
_SIGNATURE = numba.int64(numba.int64, numba.int64, numba.int64)
_KERNELS: dict[str, Kernel] = {}
_COMPILING = threading.Lock()


def cache_folder() -> Path:
    return Path(os.environ.get("BIRDSALL_CACHE") or platformdirs.user_cache_dir("birdsall")) / "kernels"


def compiled(body: Body) -> Kernel:
    """The body as a function that releases the GIL."""
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(WORD, [WORD] * 3), "kernel")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(body(builder, *function.args))

    def typed(context: Any, arguments: Any, start: Any, stop: Any) -> Any:
        def write(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
            _align_stack(builder)
            return body(builder, *values)

        return _SIGNATURE, write

    # The instructions reflect every formula, rule and helper that went in.
    return cached(intrinsic(typed), _SIGNATURE, f"aligned frame {module}")


def _align_stack(builder: ir.IRBuilder) -> None:
    """LLVM aligns the vectors that it spills only in a frame that holds something aligned already."""
    with builder.goto_entry_block():
        slot = builder.alloca(WORD)
    slot.align = 64
    builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], side_effect=True)


def cached(body: Any, signature: Any, fingerprint: str) -> Kernel:
    """Anything that numba can call with three arguments. `fingerprint` must change whenever it does."""
    everything = f"{fingerprint} {signature} {numba.__version__} {llvmlite.__version__}"
    digest = hashlib.sha256(everything.encode()).hexdigest()[:32]  # numba's index adds the processor type
    with _COMPILING:
        if digest not in _KERNELS:
            try:
                _KERNELS[digest] = _compile(body, signature, digest, cache_folder() / f"{digest}.py")
            except Exception:  # noqa: BLE001  An unwritable or damaged cache fails in many ways, and only costs time.
                _KERNELS[digest] = _compile(body, signature, digest, None)
        return _KERNELS[digest]


def _compile(body: Any, signature: Any, digest: str, path: Path | None) -> Kernel:
    source = _ENTRY.format(digest=digest)
    if path and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        path.write_text(source)
    namespace = {"__name__": __name__, "body": body}
    exec(compile(source, path or "<kernel>", "exec"), namespace)  # noqa: S102  Our text, never the file's.
    kernel: Kernel = numba.njit(signature, nogil=True, cache=bool(path))(namespace[f"kernel_{digest}"])
    return kernel
