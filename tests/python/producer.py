"""A DLPack producer whose every field a test can choose."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

FLOAT32, BFLOAT16 = (2, 32, 1), (4, 16, 1)
CPU, CUDA, PINNED = 1, 2, 3
READ_ONLY, COPIED = 1, 2

Deleter = ctypes.CFUNCTYPE(None, c_void_p)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Description(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Unversioned(ctypes.Structure):
    _fields_ = (("tensor", Description), ("context", c_void_p), ("deleter", Deleter))


class Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("tensor", Description),
    )


def int64_list(values):
    return None if values is None else (c_int64 * len(values))(*values)


class OldProducer:
    """Lends the memory of a NumPy array as producers did before DLPack 1."""

    def __init__(self, storage, shape, strides=None, *, byte_offset=0, dtype=FLOAT32, device=CPU):
        self.storage, self.deletions = storage, 0
        self.deleter = Deleter(self.count_deletion)
        lists = int64_list(shape), int64_list(strides)
        self.tensor = Description(
            storage.ctypes.data, device, 0, len(shape), *dtype, *lists, byte_offset
        )

    def count_deletion(self, _):
        self.deletions += 1

    def lend(self, managed, name):
        self.managed = managed
        self.capsule = new_capsule(ctypes.addressof(managed), name, None)
        return self.capsule

    def __dlpack__(self, stream=None):
        return self.lend(Unversioned(self.tensor, None, self.deleter), b"dltensor")


class Producer(OldProducer):
    def __init__(self, *arguments, flags=0, version=1, **keywords):
        super().__init__(*arguments, **keywords)
        self.flags, self.version = flags, version

    def __dlpack_device__(self):
        return self.tensor.device_type, 0

    def __dlpack__(self, *, max_version, stream=None):
        self.stream = stream
        managed = Versioned(self.version, 0, None, self.deleter, self.flags, self.tensor)
        return self.lend(managed, b"dltensor_versioned")
