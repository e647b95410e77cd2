"""Builds kernels that run each line of forms.txt, and as a program compares two cubins of them."""

import ctypes
import itertools
import json
import random
import re
import struct
import sys
from pathlib import Path

HERE = Path(__file__).parent
HEADER = ".version 8.3\n.target sm_90\n.address_size 64\n"
PER_KERNEL, THREADS, SLOT = 24, 4096, 32
FLOATS = {"e": "<e", "f": "<f", "d": "<d"}
BITS = {"p": 1, "h": 16, "e": 16, "r": 32, "f": 32, "l": 64, "d": 64}


def _expand(line):
    group = re.search(r"\{([^{}]*)\}", line)
    if not group:
        return [line]
    options = re.split(r",(?! )", group[1])
    lines = (line[: group.start()] + option + line[group.end() :] for option in options)
    return list(dict.fromkeys(each for expanded in lines for each in _expand(expanded)))


def _letter(kind):
    letters = {"f": "eefd"}.get(kind[0], "hhrl")
    return "p" if kind == "pred" else letters[("8", "16", "32", "64").index(kind[1:])]


def _finish(line):
    kinds = re.findall(r"\.(pred|[bsuf](?:8|16|32|64))\b", line.split()[0])
    for name, kind in zip("xy", reversed(kinds), strict=False):
        line = re.sub(rf"\b{name}(\d)", rf"{_letter(kind)}\1", line)
    line = line.replace("=", kinds[-1][1:]) if kinds else line
    return re.sub(r"(?<!<)<(?!<)", "{", line).replace(">", "}")


def forms(ftz):
    """The native lines, and the others."""
    text = re.sub(r"#.*", "", (HERE / "forms.txt").read_text()).replace("{~}", ".ftz" * ftz)
    return [
        [_finish(each) for line in part.splitlines() if line for each in _expand(line)]
        for part in text.split("[assembly]")
    ]


def edges(bits):
    """Bit patterns that are special as integers or as floats."""
    top, layout = 1 << bits - 1, FLOATS[{16: "e", 32: "f", 64: "d"}[bits]]
    numbers = [0.5, 1.0, 1.5, 2.5, 0.1, 255.5, 3.0, 32768.0, float("inf"), float("nan")]
    numbers += [2.0**31, 2.0**32, 2.0**63, 2.0**64, 1e38, 2.0**-126, 1e-20] if bits > 16 else []
    positive = [int.from_bytes(struct.pack(layout, each), "little") for each in numbers]
    positive += [0, 1, positive[8] - 1, positive[8] + 1, top - 1]
    return [*positive, *(top | each for each in positive), 2, 7, 15, 16, 31, 32, 33, 63, 64, 256]


def _result(line):
    found = re.findall(r"\b([phrlefd])0\b", line)
    return found[-1] if found else "r"


def _case(line, constants):
    """Runs one line, with its inputs copied or set to constants, and stores its result."""
    text = []
    if "own" in line:
        text.append("st.global.v2.b64 [own], {l2, l3};")
    for letter, digit in sorted(set(re.findall(r"\b([phrlefd])([123])\b", line))):
        bits = BITS[letter]
        if letter == "p":
            text.append(f"setp.lt.s32 p{digit}, r{digit}, 0;")
        elif constants:
            value = constants.choice(edges(bits))
            text.append(f".reg .b{bits} {letter}{digit}; mov.b{bits} {letter}{digit}, {value};")
        elif letter in FLOATS:
            text.append(f"mov.b{bits} {letter}{digit}, {'hrl'['efd'.index(letter)]}{digit};")
    result = _result(line)
    if result == "p":
        text += ["mov.pred p0, 0;", f"{line};", "selp.b32 r0, 1, 0, p0;"]
        result = "r"
    else:
        text += [f"mov.b{BITS[result]} {result}0, 0;", line if line.startswith("{") else f"{line};"]
    text.append(f"st.global.b{BITS[result]} [own+16], {result}0; add.s64 own, own, {SLOT};")
    return "{ " + "\n".join(text) + " }"


def module(lines, ftz, seed=None):
    """With a seed the inputs are constants, which LLVM folds."""
    constants = seed and random.Random(seed)
    frame = (HERE / "forms_frame.ptx").read_text().replace("STRIDE", str(PER_KERNEL * SLOT))
    kernels = []
    for start in range(0, len(lines), PER_KERNEL):
        body = "\n".join(_case(line, constants) for line in lines[start : start + PER_KERNEL])
        kernels.append(frame.replace("NAME", f"k{start}").replace("BODY", body))
    ballast = f"add{'.ftz' * ftz}.f32 f, f, f;\n" * len(lines)  # decides the module's mode
    return f"{HEADER}.func mode() {{ .reg .f32 f;\n{ballast} }}\n" + "".join(kernels)


def _inputs():
    generator, columns = random.Random(1), []
    for bits in (64, 32, 16):
        special = edges(bits)
        rows = [(*pair, generator.choice(special)) for pair in itertools.product(special, repeat=2)]
        while len(rows) < THREADS:  # Half are floats of like size, whose sums and products round.
            mask = generator.choice((2**bits - 1, 2 ** (bits - 1) + 2 ** (bits - 7) - 1))
            rows.append([generator.getrandbits(bits) & mask | 1 << bits - 2 for _ in range(3)])
        columns.append(rows)
    return [(*a, *b, *c) for a, b, c in zip(*columns, strict=True)]


class Gpu:
    def __init__(self, rows):
        self.cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        data = b"".join(struct.pack("<3Q3I3H6x", *row) for row in rows)
        self.size = ctypes.c_size_t(THREADS * PER_KERNEL * SLOT)
        self.buffers = [ctypes.c_void_p(), ctypes.c_void_p()]
        for buffer in self.buffers:
            self.call("cuMemAlloc_v2", ctypes.byref(buffer), self.size)
        self.call("cuMemcpyHtoD_v2", self.buffers[0], data, ctypes.c_size_t(len(data)))

    def call(self, name, *arguments):
        status = getattr(self.cuda, name)(*arguments)
        assert status == 0, f"{name}: error {status}"

    def load(self, path):
        handle = ctypes.c_void_p()
        self.call("cuModuleLoad", ctypes.byref(handle), path.encode())
        return handle

    def run(self, handle, name):
        kernel, result = ctypes.c_void_p(), ctypes.create_string_buffer(self.size.value)
        self.call("cuModuleGetFunction", ctypes.byref(kernel), handle, name.encode())
        self.call("cuMemsetD8_v2", self.buffers[1], 0, self.size)
        arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, self.buffers))
        self.call(
            "cuLaunchKernel", kernel, THREADS // 128, 1, 1, 128, 1, 1, 0, None, arguments, None
        )
        self.call("cuMemcpyDtoH_v2", result, self.buffers[1], self.size)
        return result.raw


def _agree(line, expected, actual):
    layout = FLOATS.get(_result(line))
    if expected == actual or not layout or expected[:16] != actual[:16]:
        return expected == actual
    values = [struct.unpack_from(layout, each, 16)[0] for each in (expected, actual)]
    return all(value != value for value in values)


def main(listing, original, lifted):
    lines, rows = json.loads(Path(listing).read_text()), _inputs()
    gpu = Gpu(rows)
    modules = [gpu.load(original), gpu.load(lifted)]
    for start in range(0, len(lines), PER_KERNEL):
        expected, actual = (gpu.run(each, f"k{start}") for each in modules)
        assert any(expected)
        for index, line in enumerate(lines[start : start + PER_KERNEL] * (expected != actual)):
            for thread, row in enumerate(rows):
                at = (thread * PER_KERNEL + index) * SLOT
                slots = expected[at : at + SLOT], actual[at : at + SLOT]
                if not _agree(line, *slots):
                    results = (f"{int.from_bytes(each, 'little'):064x}" for each in slots)
                    print(start + index, line, "|", *(f"{each:x}" for each in row), "|", *results)
                    break
    print("compared", len(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
