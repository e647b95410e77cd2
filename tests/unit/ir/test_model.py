"""The model of IR text, against LLVM's own reading of the same text."""

import random

import pytest
from llvmlite import binding

from nvshim.analysis.flow import ControlFlow
from nvshim.ir import calls, llvm, syntax
from nvshim.ir.debug import Locations, strip_debug_info
from nvshim.ir.model import Module, Value, parse_type

LAYOUT = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
SAMPLE = r"""
%struct.S = type { i8, <3 x float>, [2 x i16] }
%"class.a b" = type <{ i8, i64 }>
$shared = comdat any
@text = private unnamed_addr addrspace(1) constant [8 x i8] c"@v, %x\22\00", align 1
@v = addrspace(1) externally_initialized global %struct.S zeroinitializer, section "a, b", align 16
@"odd name" = external addrspace(3) global [0 x float], align 16
@table = internal global [1 x ptr] [ptr addrspacecast (ptr addrspace(1) @v to ptr)]
@other = internal alias i32 (i32), ptr @shared
declare i32 @variadic(ptr, ...)

define linkonce_odr dso_local signext i32 @shared(i32 signext %0) noinline comdat align 2 {
  switch i32 %0, label %3 [
    i32 1, label %2
  ]
2:
  br label %3
3:
  %4 = phi i32 [ 4, %1 ], [ %0, %2 ]
  ret i32 %4
}

define ptx_kernel void @"k(1)"(ptr byval(%struct.S) align 16 %s, <4 x float> %x, ptr %f) #0 {
  %slot = alloca %"class.a b", i32 2, align 8
  %field = getelementptr inbounds %struct.S, ptr %s, i64 0, i32 2
  %whole = load volatile %struct.S, ptr addrspace(1) @v, align 16, !note !0
  %short = extractvalue %struct.S %whole, 2, 1
  %more = insertvalue %struct.S %whole, i8 4, 0
  %sum = fadd contract <4 x float> %x, splat (float 4.0)
  %less = fcmp olt <4 x float> %sum, %x
  %mixed = shufflevector <4 x float> %x, <4 x float> %sum, <2 x i32> <i32 0, i32 5>
  %lane = extractelement <2 x float> %mixed, i32 1
  %old = atomicrmw fadd ptr addrspace(3) @"odd name", float %lane syncscope("block") monotonic
  %pair = cmpxchg weak ptr %field, i16 %short, i16 4 acquire monotonic
  %wide = zext nneg i16 %short to i64
  %moved = add i64 %wide, ptrtoint (ptr addrspace(1) @text to i64)
  %any = tail call i32 (ptr, ...) @variadic(ptr nonnull align 4 %slot, double 1.0) nounwind
  %two = call { i32, i32 } asm sideeffect "{ mov.b64 {$0, $1}, $2; }", "=r,=r,l"(i64 %moved)
  call void %f(ptr addrspace(1) getelementptr inbounds (i8, ptr addrspace(1) @v, i64 4))
  store atomic float %old, ptr %field release, align 4
  fence syncscope("device") seq_cst
  ret void
}
attributes #0 = { nounwind "nvvm.maxntid"="256,1,1" memory(argmem: readwrite) }
!0 = !{!"a, b", i32 1}
"""
QUESTIONS = r"""
%"a b" = type { i8 }
define void @f(ptr %p, i16 %null, ptr %g) {
entry:
  %taken = load volatile [200 x i8], ptr %p
  %"the name" = load atomic ptr addrspace(3), ptr inttoptr (i64 -1 to ptr) monotonic, align 8
  %old.taken = zext nneg i16 %null to i64
  %old.free = tail call fastcc %"a b" @h(ptr nonnull %p)
  call void asm sideeffect "%x = zext i8 null inttoptr (", ""()
  call void (...) %g(i64 ptrtoint (ptr getelementptr (i8, ptr @f, i64 1) to i64), i64 %old.taken)
  ret void
}
declare fastcc %"a b" @h(ptr)
"""
DEBUG = """
define internal float @helper(float %x) !dbg !5 {
  br label %loop, !dbg !8
loop:
  %y = fmul float %x, %x, !dbg !9
  %again = fcmp olt float %y, 1.0
  br i1 %again, label %loop, label %end, !dbg !8, !llvm.loop !10
end:
  ret float %y
}
define ptx_kernel void @first() {
  %a = call float @helper(float 1.0)
  ret void
}
define ptx_kernel void @second(ptr %p) {
  %a = call float @helper(float 1.0)
  store ptr @helper, ptr %p
  ret void
}
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "src/../caf\\C3\\A9.cu", directory: "/home")
!3 = !DIFile(filename: "/toolkit/include/math.h", directory: "")
!4 = !DISubroutineType(types: !{})
!5 = distinct !DISubprogram(name: "helper", file: !2, line: 3, type: !4, spFlags: DISPFlagDefinition, unit: !1)
!6 = distinct !DISubprogram(name: "square", file: !3, line: 90, type: !4, spFlags: DISPFlagDefinition, unit: !1)
!8 = !DILocation(line: 4, scope: !5)
!9 = !DILocation(line: 91, scope: !6, inlinedAt: !8)
!10 = distinct !{!10, !8, !{!"llvm.loop.mustprogress"}}
"""  # noqa: E501


def printed(text):
    return str(llvm.parse(str(text)))


@pytest.fixture
def module():
    return Module.parse(printed(SAMPLE))


def test_types_and_operands_agree_with_llvm_and_the_text_survives(module):
    reference = llvm.parse(SAMPLE)
    for function in module.definitions:
        blocks = reference.get_function(function.name).blocks
        theirs = [instruction for block in blocks for instruction in block.instructions]
        for ours, their in zip(function.instructions(), theirs, strict=True):
            assert (ours.opcode, ours.type.text) == (their.opcode, str(their.type).split(" = ")[0])
            types = [str(o.type).split(" = ")[0] for o in their.operands if str(o.type) != "label"]
            if ours.opcode not in ("call", "switch", "shufflevector"):
                assert [operand.type.text for operand in ours.operands] == types
            for index, operand in enumerate(ours.operands):
                ours.set_operand(index, operand)
    assert printed(module) == printed(SAMPLE)


def test_headers_are_decoded(module):
    kernel, variable = module.functions["k(1)"], module.globals["v"]
    assert module.kernels == [kernel]
    assert kernel.attributes.get("nvvm.maxntid") == "256,1,1"
    assert kernel.parameters[0].attributes.get("byval") == "%struct.S"
    assert kernel.parameters[0].attributes.get("align") == "16"
    assert (variable.address_space, variable.section, variable.alignment) == (1, "a, b", 16)
    assert module.globals["odd name"].initializer is None
    assert module.functions["variadic"].variadic


def test_substitution_spares_strings_and_longer_names(module):
    module.rename({"v": "new name"})
    text = printed(module)
    assert text.count('@"new name"') == 4
    assert 'c"@v, %x' in text and "@variadic" in text


def test_edits_keep_uses_and_blocks_consistent(module):
    function = module.functions["shared"]
    switch = function.blocks[0].last
    doubled = switch.insert_before("%doubled = shl i32 %0, 1")
    switch.set_operand(0, Value(doubled.type, doubled.result))
    assert function.users("%doubled") == [switch]
    function.branch_before(switch, "true")
    function.replace_uses("%doubled", "7")
    doubled.erase()
    assert function.users("%0") == [function.blocks[-1].first]
    assert "switch i32 7" in printed(module)


def test_any_bytes_survive_quoting():
    text = bytes(range(256)).decode(errors="surrogateescape")
    assert syntax.unquote(syntax.quote(text)) == text


def test_layouts_agree_with_llvm():
    generator = random.Random(1)

    def some_type(depth):
        scalar = generator.choice(["i8", "i16", "i32", "i64", "i128", "half", "double", "ptr"])
        fields = ", ".join(some_type(depth - 1) for _ in range(generator.randrange(4) * depth))
        forms = [scalar, f"<{generator.randint(1, 4)} x {scalar}>"]
        forms += [f"{{ {fields} }}", f"<{{ {fields} }}>", f"[3 x {{ {fields} }}]"] * depth
        return generator.choice(forms)

    for text in (some_type(2) for _ in range(200)):
        data = binding.create_target_data(LAYOUT)  # it caches layouts by address
        reference = llvm.parse(f"@g = external global {text}")
        type_ = reference.get_global_variable("g").global_value_type
        layout = Module().types.layout(parse_type(text))
        expected = data.get_abi_size(type_), data.get_abi_alignment(type_)
        assert (layout.size, layout.alignment) == expected, text


def test_the_nearest_line_is_the_users(tmp_path):
    module = Module.parse(printed(DEBUG))
    product = module.functions["helper"].blocks[1].first
    locations = Locations(module, ["/toolkit/include"])
    assert [frame.function for frame in locations.chain(product)] == ["square", "helper"]
    nearest = locations.nearest(product)
    assert (nearest.file, nearest.line) == ("/home/café.cu", 4)
    assert Locations(module).nearest(product).line == 91


def test_stripping_leaves_no_debug_information():
    module = Module.parse(printed(DEBUG))
    strip_debug_info(module)
    text = printed(module)
    assert "!DI" not in text and "mustprogress" in text


def test_kernels_get_their_own_callees_but_addresses_stay():
    module = Module.parse(printed(DEBUG))
    calls.separate_kernels(module, module.kernels)
    graph = calls.CallGraph(Module.parse(printed(module)))
    assert len({*graph.callees["first"], *graph.callees["second"], "helper"}) == 3
    assert graph.address_taken == {"helper"}


def test_dominators_are_the_blocks_that_no_path_avoids():
    generator = random.Random(2)
    for _ in range(100):
        labels = [str(number) for number in range(9)]
        edges = {label: generator.sample(labels[1:], generator.randint(1, 2)) for label in labels}
        flow = ControlFlow(edges)
        for first in flow.order[1:]:
            around = ControlFlow({**edges, first: []}).order
            for second in flow.order:
                assert flow.dominates(first, second) == (second == first or second not in around)


def test_quick_questions_are_not_fooled_by_names_and_strings():
    function = Module.parse(QUESTIONS).functions["f"]
    assert set(map(str, function.types("load"))) == {"[200 x i8]", "ptr addrspace(3)"}
    assert function.types("sext", "zext") == {parse_type("i16")}
    assert [each.name for each in function.types("call")] == ["a b"]
    assert function.constants("null", "inttoptr") == {"inttoptr (i64 -1 to ptr)"}
    assert function.constants("getelementptr") == {"getelementptr (i8, ptr @f, i64 1)"}
    assert [each.call.target for each in function.indirect_calls()] == ["%g"]


def test_a_local_gains_a_number_where_its_new_name_is_taken():
    module = Module.parse(QUESTIONS)
    function = module.functions["f"]
    function.rename({name: name.replace("old.", "") for name in function.names("%old.")})
    llvm.verify(str(module))
    assert list(function.definitions()) == ["%taken", '%"the name"', "%taken.v3", "%free"]
