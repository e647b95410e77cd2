"""What the options of a cicc or ptxas step ask of the device code."""

from collections.abc import Iterable

from nvshim.config.unit import CodeOptions
from nvshim.plan.command import Command
from nvshim.plan.parse import operand

ALSO_LTO = "-olto"
LINE_INFO = "-generate-line-info"

# The options of cicc's C++ front end come before -arch, and have two dashes. -Xcudafe adds to them.
_DIAGNOSTICS = """
    --diag_suppress --diag_remark --diag_warn --diag_warning --diag_error --diag_once
    --display_error_number --no_display_error_number --brief_diagnostics --no_brief_diagnostics
    --wrap_diagnostics --no_wrap_diagnostics --promote_warnings --no_warnings --remarks
    --lossy_conversion_warning --error_limit --context_limit --pending_instantiations
"""
# What nvcc's own flags and its host compilers give. The lowered C shows their whole effect, but for
# the sign of `char`, which clang is told.
_DIALECT = """
    --c++03 --c++11 --c++14 --c++17 --c++20 --c++23 --gnu_version --clang --clang_version
    --unicode_source_kind --unsigned_chars --orig_src_file_name --orig_src_path_name --allow_managed
    --static-host-stub --host-stub-linkage-explicit --device-hidden-visibility --frandom-seed
    --relaxed_constexpr --extended-lambda --no_host_device_initializer_list
    --no_host_device_move_forward --device-c --partial-link --keep-device-functions --debug_mode
"""
_KNOWN_TO_SOURCE = frozenset((_DIAGNOSTICS + _DIALECT).split())

# cicc's options from -arch on.
_HONOURED = """
    -arch -m64 -ftz -prec_div -prec_sqrt -fmad -fast-math --gen_div_approx_ftz -g -O0 -maxreg
    -kernel-params-are-restrict -generate-line-info --Ofast-compile -lto -olto -gen-opt-lto
"""
_WITHOUT_EFFECT_ON_MEANING = """
    -o -w -tused --no-version-ident --include_file_name --module_id_file_name --gen_module_id_file
    --gen_c_file_name --stub_file_name --gen_device_file_name -nvvmir-library -show-src -Werror
    -inline-info -extra-device-vectorization -jump-table-density -split-compile
    -split-compile-extended -jobserver --simt-only -v2 -O1 -O2 -O3
"""
_KNOWN = frozenset((_HONOURED + _WITHOUT_EFFECT_ON_MEANING).split())
SYNTAX_ONLY = "--device-syntax-only"


def makes_real_ptx(cicc: Command) -> bool:
    """False for NVIDIA's own IR, and for the dummy PTX of a syntax check."""
    return not any(map(cicc.has, ("--emit-optix-ir", "-lto", SYNTAX_ONLY)))


def lto_output(cicc: Command) -> str:
    """The file for NVIDIA's LTO-IR: the only output with -lto, a second one with -olto."""
    return cicc.value("-o" if cicc.has("-lto") else ALSO_LTO) or ""


def unknown_option(cicc: Command) -> str | None:
    """An option that may shape the code in a way that nvshim would miss."""
    front_end = _front_end_options(cicc)
    others = (each for each in cicc.values if each.startswith("-") and each not in front_end)
    return _first_outside(_KNOWN | {"-"}, others)


def unknown_front_end_option(cicc: Command) -> str | None:
    """An option that may change a layout or a meaning in the PTX, and not in the lowered C."""
    return _first_outside(_KNOWN_TO_SOURCE | _KNOWN, _front_end_options(cicc))


def _front_end_options(cicc: Command) -> list[str]:
    values = cicc.values
    return [each for each in values[: values.index("-arch")] if each.startswith("--")]


def _first_outside(names: frozenset[str], options: Iterable[str]) -> str | None:
    return next((each for each in options if each.partition("=")[0] not in names), None)


def code_options(cicc: Command, ptxas: Command | None) -> CodeOptions:
    registers = cicc.value("-maxreg")
    return CodeOptions(
        arch=(cicc.value("-arch") or "").replace("compute_", "sm_"),
        ftz=cicc.value("-ftz") == "1",
        prec_div=cicc.value("-prec_div") != "0",
        prec_sqrt=cicc.value("-prec_sqrt") != "0",
        fmad=cicc.value("-fmad") != "0",
        fast_math=cicc.has("-fast-math"),
        restrict=cicc.has("-kernel-params-are-restrict"),
        relocatable=cicc.has("--device-c"),
        debug=cicc.has("-g"),
        line_info=cicc.has(LINE_INFO),
        fast_compile=cicc.value("--Ofast-compile") or "0",
        max_registers=int(registers) if registers and registers.isdigit() else None,
        ptxas_arch=ptxas.value("-arch") if ptxas else None,
        ptxas_options=_ptxas_options(ptxas) if ptxas else (),
    )


def ptx_input_options(arch: str, ptxas: Command | None, relocatable: bool) -> CodeOptions:
    """The options for a .ptx input, which spells out its own floating-point modes."""
    given = ptxas or Command.of()
    return CodeOptions(
        arch=arch,
        fmad=given.value("--fmad") != "false",
        relocatable=relocatable,
        debug=given.has("-g"),
        line_info=given.has("--generate-line-info"),
        ptxas_arch=arch if ptxas else None,
        ptxas_options=_ptxas_options(ptxas) if ptxas else (),
    )


def _ptxas_options(ptxas: Command) -> tuple[str, ...]:
    return ptxas.without(operand(ptxas)).without_option("-o").without_option("-arch").values[1:]
