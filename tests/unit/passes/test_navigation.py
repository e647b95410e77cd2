"""Finding one's way in a module, building instructions, and arguments, with no compile."""

import pytest
from host_run import HEAD, results

import nvshim
from nvshim.support.errors import NvshimError

KERNEL = """
@tile = internal addrspace(3) global [64 x float] undef, align 16
@dynamic = external addrspace(3) global [0 x i8]
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @k(ptr %p, i32 %n) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %twice = shl i32 %n, 1
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr double, ptr %p, i32 %t
  %v = load float, ptr %from
  %to = getelementptr [4 x float], ptr addrspace(3) @tile, i32 %i
  store float %v, ptr addrspace(3) %to
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %twice
  br i1 %more, label %loop, label %end
end:
  ret void
}
"""


def test_values_lead_to_definitions_users_blocks_and_facts():
    module = nvshim.Module.parse(KERNEL)
    (kernel,), (tile, dynamic) = module.kernels, module.variables
    load, store = kernel.accesses()
    assert (tile.name, tile.size, tile.address_space.name) == ("tile", 256, "SHARED")
    assert dynamic.size is None
    assert load.users == [store] and kernel.definition(store.operands[0]) == load
    assert kernel.definition(kernel.parameters[0]) is None
    assert [each.name for each in kernel.users(tile.address)] == ["%to"]

    (loop,) = kernel.loops()
    assert (loop.header, loop.latches, loop.depth) == (load.block, [load.block], 1)
    assert [each.label for each in load.block.predecessors] == ["%entry", "%loop"]
    assert [each.label for each in load.block.successors] == ["%loop", "%end"]

    assert kernel.pointer_origins(load.address) == kernel.parameters[:1]
    assert kernel.pointer_origins(store.address) == [tile]
    thread, twice = (each.value for each in kernel.blocks[0].instructions[:2])
    assert kernel.is_uniform(twice) and not kernel.is_uniform(thread)
    assert [kernel.lane_stride(each.address, each) for each in (load, store)] == [8, 0]
    assert kernel.known_alignment(store.address) == 16


def test_built_code_computes_what_python_does():
    body = "%y = add i64 %x, 1\n%z = xor i64 %y, %x\n%r = mul i64 %y, %z\nret i64 %r\n}"
    module = nvshim.Module.parse(f"{HEAD}\n{body}")
    (function,) = module.functions
    first = function.instructions()[0]
    b, y, (memory, _, _) = first.after(), first.value, function.parameters
    low = b.convert(b.convert(y, "i8"), "i64", signed=False)
    half = b.convert(b.div(b.convert(low, "double"), 2), "i32")
    chosen = b.select(b.compare(low, ">", 100), b.shl(half, 3), b.sub(0, b.rem(low, 7)))
    b.store(chosen, b.offset(memory, 8))
    b.atomic("add", b.offset(memory, 8), b.or_(b.shr(low, 1), 1), scope="system")
    first.replace_uses(b.load("i64", b.offset(memory, 8)), lambda user: user.opcode == "mul")

    def expected(x):
        low = (x + 1) % 256
        stored = (low // 2 << 3 if low > 100 else -(low % 7)) + (low >> 1 | 1)
        return stored * (x + 1 ^ x) % 2**64

    inputs = range(0, 600, 7)
    found = results(module.text, [(0, 0, x) for x in inputs])
    assert [value for value, _ in found] == list(map(expected, inputs))


def test_bad_text_and_bad_edits_are_value_errors():
    with pytest.raises(ValueError, match="text:1"):
        nvshim.Module.parse("nonsense")
    module = nvshim.Module.parse(KERNEL)
    module.kernels[0].accesses()[0].erase()
    with pytest.raises(ValueError, match="%v"):
        module.verify()


ARGUMENTS = """import nvshim, pathlib
@nvshim.device_pass()
def show(module, size: int, names="", fast=False, to: pathlib.Path | None = None):
    print(repr((size, names, fast, to and to.name)))
"""


def test_arguments_take_their_parameters_types(stages, tmp_path, capsys):
    (file := tmp_path / "show.py").write_text(ARGUMENTS)
    stages(KERNEL, f"{file}:size=0x10,names=a,b:c,fast=yes", f"{file}:show:size=1,to=x/y.py")
    assert capsys.readouterr().out == "(16, 'a,b:c', True, None)\n(1, '', False, 'y.py')\n"
    for pairs, message in {
        "": "add :size=VALUE",
        ":size=big": "size takes int values, not 'big'",
        ":sise=1": "no argument sise; it takes fast, names, size, to",
    }.items():
        with pytest.raises(NvshimError, match=message):
            stages(KERNEL, f"{file}{pairs}")
    with pytest.raises(NvshimError, match="pool takes torch, not 'jax'"):
        stages(KERNEL, "memcheck:pool=jax")
