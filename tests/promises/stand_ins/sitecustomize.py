"""With this folder on Python's path, oxide-lsp finds a GPU on which kernels do nothing, in 1 ms.

That is enough to show the keys of the answers that need a GPU. tests/gpu checks their values.
"""

import ctypes
import sys
import types

SUCCESS = 0
ATTRIBUTES = {
    "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR": 9,
    "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR": 0,
    "CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE": 1_000_000,
    "CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH": 256,
}


class IdleDriver(types.ModuleType):
    """Its memory is the host's, and an attribute of the device stands for its own value."""

    CUdevice_attribute = types.SimpleNamespace(**ATTRIBUTES)
    CUfunction_attribute = types.SimpleNamespace(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES=0)

    def __init__(self):
        super().__init__("cuda.bindings.driver")
        self.allocations = []
        self.results = {
            "cuDeviceGetCount": lambda: 1,
            "cuDeviceGetName": lambda length, index: b"Stand-in",
            "cuDeviceGetAttribute": lambda attribute, index: attribute,
            "cuDriverGetVersion": lambda: 13000,
            "cuEventElapsedTime": lambda start, end: 1.0,
            "cuMemAlloc": self.allocate,
            "cuModuleGetGlobal": lambda module, name: self.allocate(1024),
            "cuMemsetD8": ctypes.memset,
            "cuMemcpyHtoD": ctypes.memmove,
            "cuMemcpyDtoH": ctypes.memmove,
        }

    def allocate(self, size):
        self.allocations.append(ctypes.create_string_buffer(size))
        return ctypes.addressof(self.allocations[-1])

    def __getattr__(self, name):
        if not name.startswith("cu"):
            raise AttributeError(name)
        result = self.results.get(name, lambda *arguments: "a handle")
        return lambda *arguments: (SUCCESS, result(*arguments))


# Only workers talk to the driver. The main process may load NVRTC's bindings, which import the real module.
if "oxide_lsp" not in sys.orig_argv:
    sys.modules["cuda.bindings.driver"] = IdleDriver()
