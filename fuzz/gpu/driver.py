"""The few calls of libcuda that a launch needs."""

import ctypes
import hashlib
import struct
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

from fuzz.launch import BUFFERS, DYNAMIC_SHARED, POOL_BYTES, Argument, Launch, Pointer, pool

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
_STACK_SIZE, _STACK_BYTES = 0, 8192  # CU_LIMIT_STACK_SIZE; unoptimised frames are large


class DriverError(Exception):
    """After a fault in a kernel, the process can use the GPU no more."""


class Device:
    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise DriverError(str(error)) from error
        context, major, minor = c_void_p(), c_int(), c_int()
        self._call("cuInit", 0)
        self._call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self._call("cuCtxSetCurrent", context)
        self._call("cuCtxSetLimit", _STACK_SIZE, c_size_t(_STACK_BYTES))
        self._call("cuDeviceGetAttribute", byref(major), _MAJOR, 0)
        self._call("cuDeviceGetAttribute", byref(minor), _MINOR, 0)
        self.architecture = f"sm_{major.value}{minor.value}"
        self._module = c_void_p()
        self._buffers = {name: self._allocate(each.size) for name, each in BUFFERS.items()}
        self._pools = {name: self._upload(name) for name in {b.pool for b in BUFFERS.values()}}

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, function)(*arguments):
            name = c_char_p()
            self._library.cuGetErrorName(status, byref(name))
            raise DriverError(f"{function}: {name.value.decode() if name.value else status}")

    def _allocate(self, size: int) -> int:
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address.value

    def _upload(self, name: str) -> int:
        longest = max(each.size for each in BUFFERS.values() if each.pool == name)
        data = pool(name) * (longest // POOL_BYTES + 2)
        address = self._allocate(len(data))
        self._call("cuMemcpyHtoD_v2", c_uint64(address), data, c_size_t(len(data)))
        return address

    def load(self, cubin: bytes) -> None:
        if self._module:
            self._call("cuModuleUnload", self._module)
        self._call("cuModuleLoadData", byref(self._module), cubin)

    def run(self, launch: Launch) -> str:
        """A digest of all that the kernel could write."""
        for name in launch.buffers:
            to, source = self._buffers[name], self._pools[BUFFERS[name].pool] + launch.rotation
            size = c_size_t(BUFFERS[name].size)
            self._call("cuMemcpyDtoD_v2", c_uint64(to), c_uint64(source), size)
        function = c_void_p()
        self._call("cuModuleGetFunction", byref(function), self._module, launch.kernel.encode())
        packed = [self._pack(each) for each in launch.arguments]
        shape = (launch.blocks, 1, 1, launch.threads, 1, 1, DYNAMIC_SHARED)
        common = (function, *shape, None, (c_char_p * len(packed))(*packed))
        if launch.is_cooperative:
            self._call("cuLaunchCooperativeKernel", *common)
        else:
            self._call("cuLaunchKernel", *common, None)
        self._call("cuCtxSynchronize")
        digest = hashlib.sha1()
        for name in launch.buffers:
            if BUFFERS[name].is_compared:
                data = ctypes.create_string_buffer(BUFFERS[name].size)
                source = self._buffers[name]
                self._call("cuMemcpyDtoH_v2", data, c_uint64(source), c_size_t(len(data)))
                digest.update(memoryview(data))
        return digest.hexdigest()

    def _pack(self, argument: Argument) -> bytes:
        return b"".join(
            struct.pack("Q", self._buffers[each.buffer] + each.offset)
            if isinstance(each, Pointer)
            else struct.pack("i", each)
            for each in argument
        )
