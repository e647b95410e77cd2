"""The fuzzer's kernels: reproducible, and accepted by both compilers."""

import re
import sys
from dataclasses import replace

from fuzz import standalone
from fuzz.compilers import Compiler
from fuzz.generator.flavours import FLAVOURS
from fuzz.generator.kernels import generate
from fuzz.generator.sources import write_sources
from fuzz.generator.templates import shapes
from fuzz.generator.tree import BLOCK, Node

PLAIN = FLAVOURS["plain"]


def test_a_kernel_follows_from_its_number(run, root):
    script = (
        "from fuzz.generator.kernels import generate\n"
        "for n in range(0, 3000, 37): print(generate(n).text, generate(n).launch)"
    )
    first, second = (
        run(sys.executable, "-c", script, cwd=root, env={"PYTHONHASHSEED": seed}).stdout
        for seed in "12"
    )
    assert first == second
    assert generate(37).text in first
    assert len({generate(n).text.replace(f"k{n}", "k") for n in range(200)}) > 195


def test_barriers_are_never_under_a_divergent_branch():
    divergent = {each.name for each in shapes().values() if "$some" in each.sections["body"]}
    statements = [s for n in range(1500) for s in generate(n).body.descendants()]
    nested = {i.shape for s in statements if s.shape in divergent for i in s.descendants()} - {""}
    assert len(nested) > 30
    assert not [name for name in nested if shapes()[name].is_uniform]


def test_shapes_that_synchronise_say_so():
    meets = re.compile(r"__syncthreads|__syncwarp|_sync\(~0u|\.sync\b|meet\(|AWAIT")
    silent = [
        each.name
        for each in shapes().values()
        if meets.search("".join(each.sections.values())) and not each.is_uniform
    ]
    assert silent == []


def test_nvcc_accepts_every_shape(nvcc, tmp_path):
    everything = replace(PLAIN, headers=("cooperative_groups.h", "mma.h"))
    kernels = []
    for number, shape in enumerate(shapes().values()):
        kernel = generate(number, FLAVOURS[shape.flavour or "plain"], [shape.name])
        own = tuple(each for each in kernel.body.parts if each.shape == shape.name)
        assert own
        kernels.append(replace(kernel, flavour=everything, body=Node(BLOCK, own)))
    nvcc("-arch=sm_90", "-rdc=true", "-ptx", *write_sources(kernels, tmp_path))
    assert (tmp_path / "kernels.ptx").read_text().count(".entry ") == len(shapes())


def test_nvshim_builds_a_batch_from_source(root, tmp_path):
    kernels = [generate(number) for number in range(8)]
    compiler = Compiler((str(root / "bin/nvcc"), "--nvshim-frontend=source"), ("-arch=sm_90",), 600)
    cubin = compiler.build(write_sources(kernels, tmp_path), PLAIN).cubin
    assert all(f".text.{each.name}\0".encode() in cubin for each in kernels)


def test_a_saved_kernel_is_a_program(nvcc, on_gpu, tmp_path):
    standalone.save(generate(5, PLAIN, ["pointers_in_struct"]), tmp_path, [], "two\nlines")
    nvcc("-w", "kernels.cu")
    assert "to[0] = " in on_gpu("./a.out").stdout
