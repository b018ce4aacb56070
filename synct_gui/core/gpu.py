"""What can be known of a GPU without torch, which takes seconds to import."""

import ctypes.util
from functools import cache
from importlib import import_module
from importlib.util import find_spec


@cache
def has_nvidia_driver() -> bool:
    return bool(ctypes.util.find_library("cuda") or ctypes.util.find_library("nvcuda"))


def load_triton() -> None:
    """Call this before OpenGL starts. Loaded after Mesa, torch's compiler meets Mesa's LLVM and crashes the process."""
    if find_spec("triton"):
        import_module("triton")
