"""What this machine has, found without waiting for JAX where that can be done."""

import functools
import importlib.util
import os


@functools.cache
def cpu_features() -> frozenset[str]:
    """By LLVM's names, such as "avx512vnni". Numba's variables can name those of another processor."""
    from llvmlite import binding

    is_generic = os.environ.get("NUMBA_CPU_NAME", "").lower() == "generic"
    listed = os.environ.get(
        "NUMBA_CPU_FEATURES", "" if is_generic else binding.get_host_cpu_features().flatten()
    )
    return frozenset(name[1:] for name in listed.split(",") if name.startswith("+"))


def byte_lanes() -> int:
    """How many sums one instruction adds four products of bytes to; 0 where there is no such instruction."""
    return 16 if "avx512vnni" in cpu_features() else 8 if "avxvnni" in cpu_features() else 0


def has_integer_kernels() -> bool:
    """Whether int8 convolutions are faster than float32 here: with VNNI, or with AVX2's `vpmaddwd`.

    With AVX-512 and no VNNI, 512-bit float32 products are as fast as 256-bit int16 ones.
    """
    return bool(byte_lanes()) or ("avx2" in cpu_features() and "avx512f" not in cpu_features())


def get_activation_levels() -> int:
    """The integer to which the int8 kernels scale the largest activation.

    AVX2 stores activations in int16, where 480 leaves room for Winograd's input transform.
    """
    return 480 if has_integer_kernels() and not byte_lanes() else 255


@functools.cache
def has_accelerator() -> bool:
    if not any(map(importlib.util.find_spec, ("jax_plugins", "libtpu"))):
        return False
    import jax

    return jax.default_backend() != "cpu"
