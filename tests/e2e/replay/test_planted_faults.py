"""`nvshim check` catches each fault that a pass plants, and names the pass."""

import sys

from emulated_or_real import by_name

OUT = "argument 1 (out)"
# Where the first wrong value lies, its offset, that value and nvcc's.
FAULTS = {
    "one_byte": (OUT, 5, "4", "5"),
    "last_byte": (OUT, 18, "145", "17"),
    "short_bit": (OUT, 10, "261", "5"),
    "top_bit": (OUT, 40, str(5 - 2**63), "5"),
    "float_ulp": (OUT, 20, "5.00000048", "5"),
    "double_ulp": (OUT, 40, "5.0000000000000009", "5"),
    "float_sign": (OUT, 20, "-5", "5"),
    "in_variable": ("the variable table", 20, "7", "5"),
    "in_struct": ("the pointer at byte 8 of argument 1 (span)", 20, "7", "5"),
    "in_memory": ("the allocation", 20, "7", "5"),
    "in_pinned": (OUT, 20, "7", "5"),
    "in_managed": (OUT, 20, "7", "5"),
    "in_shared": (OUT, 8, "7", "5"),
    "atomic_amount": ("argument 1 (sum)", 0, "27", "28"),
    "lost_store": (OUT, 4, "0", "1"),
    "stray_store": ("argument 2 (in)", 0, "9", "0"),
    "next_address": (OUT, 0, "0", "7"),
    "minus_for_plus": (OUT, 0, "-3", "3"),
    "later_launch": (OUT, 0, "1", "3"),
    "other_shape": (OUT, 20, "7", "5"),
}
HARMLESS = 'import nvshim\n@nvshim.device_pass(at="optimized")\ndef look(module): pass\n'
BROKEN = """from nvshim.transforms import unroll_partial
def subtract(loop, weight, second, context):
    context.fired(loop.place, "it subtracts")
    for each in loop.instructions():
        each.body = each.body.replace("fadd", "fsub")
unroll_partial._choose_counts = subtract
{}
"""
ENDLESS = """import nvshim
@nvshim.device_pass(at="optimized")
def endless(module):
    loop = 'call void asm sideeffect "{ again: nanosleep.u32 100; bra again; }", ""()'
    module.kernels[0].accesses()[-1].insert_before(loop)
"""
WILD = """import nvshim
@nvshim.device_pass(at="optimized")
def wild(module):
    store = module.kernels[0].accesses()[-1]
    store.set_operand(1, store.before().offset(store.operands[1], 1 << 46))
"""


def test_twenty_faults(device, root):
    """In one test, so that no second worker runs the program again."""
    planter = root / "fixtures/tools/faults.py"
    device.build("--nvshim-embed-ir", f"--nvshim-pass={planter}", planter.with_suffix(".cu"))
    rows = by_name(device.json("check", "--", "./a.out", status=1)[0])
    assert rows.pop("innocent")["verdict"] == "identical"
    assert {name: e["verdict"] for name, e in rows.items()} == dict.fromkeys(FAULTS, "different")
    found = {name: each["difference"] for name, each in rows.items()}
    assert {
        name: (
            each["where"].partition(" at 0x")[0],
            each["offset"],
            each["value"],
            each["expected"],
        )
        for name, each in found.items()
    } == FAULTS
    assert {each["culprit"] for each in found.values()} == {"the pass faults.py"}
    assert found["later_launch"]["launch"] == "launch 4 of <<<1, 8>>>"
    assert found["other_shape"]["launch"] == "launch 1 of <<<1, 8>>>"


def test_the_pass_at_fault_is_told_from_its_neighbours(device, root):
    for name in ("before.py", "after.py"):
        (device.folder / name).write_text(HARMLESS)
    guilty = f"{root}/fixtures/tools/plant.py:thread=0"
    passes = (f"--nvshim-pass={each}" for each in ("before.py", guilty, "after.py"))
    device.build("--nvshim-embed-ir", *passes, root / "fixtures/formats/tiny.cu")
    result = device.nvshim("check", "--", "./a.out", check=False)
    assert result.returncode == 1
    assert (
        "twice differs in launch 1 of <<<1, 1>>>\n"
        "  argument 1 (value), offset 0: 43 instead of 42; 1 byte differs\n"
        "  cause: the pass plant.py\n"
        f"  build without --pass={guilty}\n"
    ) in result.stdout


def test_a_kernel_that_faults_is_a_difference(device, root):
    (device.folder / "wild.py").write_text(WILD)
    device.build("--nvshim-embed-ir", "--nvshim-pass=wild.py", root / "fixtures/formats/tiny.cu")
    (row,) = device.json("check", "--", "./a.out", status=1)[0]["kernels"]
    assert row["difference"]["fatal"].startswith("faults with")
    assert row["difference"]["culprit"].endswith("suspect the pass wild.py")


def test_a_kernel_that_never_ends_does_not_hang_the_run(on_gpu, device, root):
    on_gpu("true")  # the emulator's launches return only when they are done
    (device.folder / "endless.py").write_text(ENDLESS)
    device.build("--nvshim-embed-ir", "--nvshim-pass=endless.py", root / "fixtures/formats/tiny.cu")
    (row,) = device.json("check", "--", "./a.out", status=1)[0]["kernels"]
    assert row["difference"]["fatal"].startswith("does not end within")


def test_a_broken_transform_is_named_with_the_switch_that_avoids_it(device, root):
    start = "import nvshim.__main__" if device.is_real else "import emulated_nvshim"
    (device.folder / "broken.py").write_text(BROKEN.format(start))
    broken = sys.executable, "broken.py"
    source = root / "fixtures/tools/product.cu"
    device.run(*broken, "nvcc", *device.flags, "--nvshim-embed-ir", source)
    report = device.run(*broken, "check", "--", "./a.out", "2", check=False).stdout
    assert "cause: the transform unroll-partial\n  --no-unroll-partial=product avoids it" in report
