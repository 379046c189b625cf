"""Usage: tensorrt_engine.py MODULE FOLDER [run]

Imports TensorRT's Python bindings, which may be in FOLDER. With `run`, builds an engine that adds two vectors, and runs
it on the first GPU. Ends with status 3 if this Python has no bindings.
"""

from __future__ import annotations

import ctypes
import importlib
import sys
from typing import Any

COUNT = 1024
NO_BINDINGS = 3


def build(trt: Any) -> bytes:
    builder = trt.Builder(trt.Logger())
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if trt.__version__.startswith("8.") else 0
    network = builder.create_network(flags)
    a, b = (network.add_input(name, trt.float32, (1, COUNT)) for name in "ab")
    network.mark_output(network.add_elementwise(a, b, trt.ElementWiseOperation.SUM).get_output(0))
    plan = builder.build_serialized_network(network, builder.create_builder_config())
    if plan is None:
        raise RuntimeError("TensorRT could not build an engine")
    return bytes(plan)


def run(trt: Any, plan: bytes) -> None:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if code := getattr(driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with error {code}")

    context, floats = ctypes.c_void_p(), ctypes.c_float * COUNT
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    vectors = [floats(*range(COUNT)), floats(*range(0, 2 * COUNT, 2)), floats()]
    buffers, size = [ctypes.c_uint64() for _vector in vectors], ctypes.c_size_t(ctypes.sizeof(floats))
    for vector, buffer in zip(vectors, buffers):
        call("cuMemAlloc_v2", ctypes.byref(buffer), size)
        call("cuMemcpyHtoD_v2", buffer, vector, size)
    runtime = trt.Runtime(trt.Logger())
    engine = runtime.deserialize_cuda_engine(plan)
    execution = engine.create_execution_context() if engine is not None else None
    if execution is None or not execution.execute_v2([buffer.value for buffer in buffers]):
        raise RuntimeError("TensorRT built an engine, and could not run it")
    call("cuMemcpyDtoH_v2", vectors[2], buffers[2], size)
    if list(vectors[2]) != list(range(0, 3 * COUNT, 3)):
        raise RuntimeError("TensorRT's engine gave a wrong sum")


def main(module: str, folder: str, *words: str) -> str:
    sys.path.insert(0, folder)
    try:
        trt = importlib.import_module(module)
    except ModuleNotFoundError:
        print("result: Python {}.{} has no bindings of it, so no engine was run".format(*sys.version_info))
        raise SystemExit(NO_BINDINGS) from None
    if "run" not in words:
        return "Its Python bindings load. No engine was run"
    run(trt, build(trt))
    return "It built an engine, which ran and gave the right sum"


if __name__ == "__main__":
    try:
        print("result:", main(*sys.argv[1:]))
    except (ImportError, OSError, RuntimeError) as error:
        raise SystemExit(f"result: {error}") from None
