"""The optimisation pipeline."""

from nvshim.ir import llvm, target
from nvshim.settings import Settings
from nvshim.unit import CodeOptions


def canonicalize(ir: str, options: CodeOptions) -> str:
    """A front end's raw IR, with builtin wrappers inlined and locals in registers."""
    module = llvm.parse(ir)
    target.run_passes(module, options, "always_inliner", "global_dead_code_eliminate")
    if not options.debug:
        target.run_passes(module, options, "sroa", "simplify_cfg", "dead_code_elimination")
    return str(module)


def optimize(
    ir: str, options: CodeOptions, settings: Settings, lifted: bool = False, for_link: bool = False
) -> str:
    if options.debug or settings.opt == 0:
        return clean_up(ir, options)
    module = llvm.parse(ir)
    llvm.set_options(
        "-pragma-unroll-threshold=1000000",
        "-instcombine-code-sinking=false",
        "-spec-exec-max-speculation-cost=0",
        *settings.llvm_options,
    )
    target.run_standard(module, options, settings.opt)
    target.run_back_end_passes(module, options, "infer-address-spaces", "infer-address-spaces")
    target.run_back_end_passes(module, options, "load-store-vectorizer", "load-store-vectorizer")
    return str(module)


def clean_up(ir: str, options: CodeOptions) -> str:
    """Inline `alwaysinline` hooks into optimised IR, leaving its arithmetic as it is."""
    return canonicalize(ir, options)
