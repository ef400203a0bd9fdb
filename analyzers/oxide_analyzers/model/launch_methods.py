"""The methods that `#[cuda_module]` writes for launching each of its kernels."""

from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True, slots=True)
class LaunchMethod:
    """One kind of method. Its name is the kernel's between a prefix and a suffix."""

    prefix: str = ""
    suffix: str = ""
    takes_stream: bool = False
    """Its first argument is a stream."""
    only_prepares: bool = False
    """It checks a configuration against the kernel's contract, and launches nothing."""


_METHODS = (
    LaunchMethod(takes_stream=True),
    LaunchMethod(suffix="_unchecked", takes_stream=True),
    LaunchMethod(suffix="_async"),
    LaunchMethod(suffix="_async_unchecked"),
    LaunchMethod(suffix="_async_owned"),
    LaunchMethod(suffix="_async_owned_unchecked"),
    LaunchMethod(prefix="prepare_", only_prepares=True),
    LaunchMethod(prefix="prepare_", suffix="_for", only_prepares=True),
)


@lru_cache(maxsize=4096)
def method_names(kernel_name: str) -> tuple[str, ...]:
    return tuple(f"{method.prefix}{kernel_name}{method.suffix}" for method in _METHODS)


@lru_cache(maxsize=4096)
def possible_kernels(method_name: str) -> tuple[tuple[str, LaunchMethod], ...]:
    """The names of the kernels that a method may be named after, each with the kind of method that it then is."""
    readings = []
    for method in _METHODS:
        if method_name.startswith(method.prefix) and method_name.endswith(method.suffix):
            kernel_name = method_name.removeprefix(method.prefix).removesuffix(method.suffix)
            readings.append((kernel_name, method))
    return tuple(readings)
