"""Core ML's side of a custom layer, over driver.mm."""

import ctypes
from ctypes import c_char_p, c_long, c_void_p

import numpy as np

library = ctypes.CDLL("libcoreml_double.so")

DATA_TYPES = {"float16": 0x10010, "float32": 0x10020, "float64": 0x10040, "int32": 0x20020}
PIXEL_FORMATS = {
    "float16": {1: 25, 2: 65, 4: 115},
    "float32": {1: 55, 2: 105, 4: 125},
    "uint8": {4: 70},
}
TEXTURE_2D, TEXTURE_2D_ARRAY, TEXTURE_3D = 2, 3, 7
USAGE_UNKNOWN, USAGE_READ, USAGE_WRITE = 0, 1, 2


class LayerError(Exception):
    """An NSError."""


def call(name, *arguments, returns=c_void_p):
    function = getattr(library, name)
    function.restype = returns
    return function(*(c_long(each) if isinstance(each, int) else each for each in arguments))


class Object:
    """Owns a reference. It is false for nil."""

    def __init__(self, address):
        self._as_parameter_ = c_void_p(address)

    def __bool__(self):
        return bool(self._as_parameter_)

    def __del__(self):
        call("coreml_release", self._as_parameter_)


def bridged(value):
    """An integer as an NSNumber, and a sequence as an NSArray."""
    if isinstance(value, Object):
        return value
    if isinstance(value, int):
        return Object(call("coreml_number", value))
    items = [bridged(item) for item in value]
    addresses = (c_void_p * len(items))(*(item._as_parameter_ for item in items))
    return Object(call("coreml_list", addresses, len(items)))


def items_of(array):
    items = []
    while item := Object(call("coreml_list_item", array, len(items))):
        items.append(item)
    return items


class MultiArray(Object):
    """Over the memory of a `support.Placed`. With `moves`, only a writer learns its strides."""

    def __init__(self, placed, *, moves=False, size=None):
        self.memory = placed.buffer.numpy(copy=False)[placed.offset :]
        claimed = [0] * len(placed.shape) if moves else placed.strides
        super().__init__(
            call(
                "coreml_multi_array",
                self.memory.ctypes.data,
                self.memory.nbytes if size is None else size,
                DATA_TYPES[placed.dtype.name],
                *map(bridged, (placed.shape, claimed, placed.strides)),
            )
        )


class Texture(Object):
    """Starts with (slices, rows, columns, channels) texels, and shows its own as `texels`."""

    def __init__(self, texels, kind=TEXTURE_2D_ARRAY, usage=USAGE_READ, is_foreign=False):
        *sizes, channels = texels.shape
        pixel_format = PIXEL_FORMATS[texels.dtype.name][channels]
        super().__init__(call("coreml_texture", kind, pixel_format, usage, *sizes, is_foreign))
        memory = (ctypes.c_char * texels.nbytes).from_address(call("coreml_texels", self))
        self.texels = np.frombuffer(memory, texels.dtype).reshape(texels.shape)
        self.texels[...] = texels


class CommandBuffer(Object):
    def __init__(self):
        super().__init__(call("coreml_command_buffer"))

    def run(self):
        assert not Object(call("coreml_run", self)), "the command buffer failed"


class Layer(Object):
    def __init__(self):
        super().__init__(call("coreml_layer", b"TinsmithMatmul"))
        assert self, "the class was not found by its name"

    def send(self, name, *arguments):
        if error := Object(call(name, self, *arguments)):
            message = call("coreml_error_message", error, returns=c_char_p)
            assert message is not None, "the error has the wrong domain or code"
            raise LayerError(message.decode())

    def set_weights(self, weights):
        self.send("coreml_set_weights", bridged(weights))

    def output_shapes(self, shapes):
        outputs = Object(None)
        self.send("coreml_output_shapes", bridged(shapes), ctypes.byref(outputs._as_parameter_))
        return [
            tuple(call("coreml_number_value", size, returns=c_long) for size in items_of(shape))
            for shape in items_of(outputs)
        ]

    def evaluate(self, inputs, outputs):
        self.send("coreml_evaluate", bridged(inputs), bridged(outputs))

    def encode(self, commands, inputs, outputs):
        self.send("coreml_encode", commands, bridged(inputs), bridged(outputs))
