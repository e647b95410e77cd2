"""The lifter's route without the driver: PTX to IR and back."""

from pathlib import Path

from nvshim.config.unit import CodeOptions
from nvshim.formats.ptx import parse
from nvshim.frontend.lifter import lift
from nvshim.ir import llvm
from nvshim.pipeline import lists, optimize
from nvshim.pipeline.journal import Journal

HEADER = ".version 8.3\n.target sm_90a\n.address_size 64\n"
STRUCTURES = (Path(__file__).parent / "structures.ptx").read_text()


def in_kernel(body):
    """Around the body, %rd1 and %r1 to %r3 get values from parameters, and %r1 is stored."""
    return f"""{HEADER}.visible .entry k(.param .u64 a, .param .u32 b, .param .u32 c) {{
        .reg .b32 %r<8>; .reg .b64 %rd<4>; .reg .pred %p<2>;
        ld.param.u64 %rd1, [a]; ld.param.u32 %r2, [b]; ld.param.u32 %r3, [c]; mov.b32 %r1, %r2;
        {body}
        st.global.b32 [%rd1+64], %r1;
    }}
    """


def lifted(text, keep_lines=False, **options):
    """Canonical IR, as a pass would see it."""
    module = parse(text, "in.ptx")
    options = CodeOptions(module.target, **options)
    ir = lift(module, options, keep_lines)
    llvm.verify(ir)
    return str(optimize.canonicalize(ir, options))


def round_trip(text, keep_lines=False, **options):
    module = parse(text)
    code = CodeOptions(module.target, **options)
    ir = optimize.optimize(lifted(text, keep_lines, **options), code, Journal(), lists.LIFTED)
    return optimize.emit_ptx(ir, code, module.version)
