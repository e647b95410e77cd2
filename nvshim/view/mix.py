"""Sorts the opcodes of SASS and PTX into kinds of work."""

from functools import cache

from nvshim.device.listing import Row

KINDS = (
    *("fp32", "fp64", "half", "tensor", "special", "integer", "move"),
    *("global", "shared", "local", "constant", "texture", "sync", "branch", "other"),
)

# From the instruction set reference of the CUDA Binary Utilities.
_SASS = {
    "fp32": "FADD FADD2 FADD32I FCHK FFMA FFMA2 FFMA32I FMNMX FMUL FMUL2 FMUL32I FSEL FSET FSETP",
    "fp64": "DADD DFMA DMNMX DMUL DSET DSETP",
    "half": "HADD2 HADD2_32I HFMA2 HFMA2_32I HMNMX2 HMUL2 HMUL2_32I HSET2 HSETP2",
    "special": "MUFU F2F F2FP F2I F2IP I2F I2FP I2I I2IP FRND",
    "integer": """BMSK BREV FLO IABS IADD IADD3 IADD32I IDP IDP4A IMAD IMNMX IMUL ISCADD ISETP LEA
        LOP LOP3 LOP32I PLOP3 POPC PRMT PSETP SEL SGXT SHF SHL SHR VABSDIFF VABSDIFF4 VIADD
        VIADDMNMX VIMNMX VIMNMX3 XMAD""",
    "move": "MOV MOV32I MOVM CS2R S2R S2UR R2UR P2R R2P",
    "global": """LD ST LDG STG LDGSTS ATOM ATOMG RED REDG CCTL UBLKCP UBLKPF UBLKRED UTMALDG UTMAPF
        UTMAREDG UTMASTG""",
    "shared": "LDS STS LDSM STSM ATOMS STAS REDAS",
    "local": "LDL STL",
    "constant": "LDC LDCU",
    "texture": "TEX TLD TLD4 TMML TXD TXQ SUATOM SULD SURED SUST",
    "sync": """BAR MEMBAR FENCE DEPBAR LDGDEPBAR ERRBAR WARPSYNC WARPGROUP SYNCS SHFL VOTE VOTEU
        MATCH REDUX ELECT""",
    "branch": "BRA BRX BRXU JMP JMX JMXU CALL RET EXIT BSSY BSYNC BREAK YIELD",
}
_PTX = {
    "tensor": "mma wmma wgmma tcgen05",
    "special": "ex2 lg2 sin cos rcp rsqrt sqrt tanh",
    "move": "mov cvta",
    "shared": "ldmatrix stmatrix",
    "texture": "tex tld4 txq suld sust sured suq",
    "sync": "bar barrier membar fence mbarrier shfl vote match redux elect activemask",
    "branch": "bra brx call ret exit trap",
}
_BY_NAME = {
    n: kind for table in (_SASS, _PTX) for kind, names in table.items() for n in names.split()
}
_MEMORY = ("ld", "ldu", "st", "atom", "red", "cp", "prefetch")
_SPACES = {"shared": "shared", "local": "local", "const": "constant", "param": "constant"}
_FLOATS = {"f32": "fp32", "f64": "fp64"} | dict.fromkeys(("f16", "f16x2", "bf16", "bf16x2"), "half")


def kind_of(row: Row) -> str:
    """ptxas loads constants with idle units too: zero times zero, plus the constant."""
    is_constant = row.opcode.startswith("HFMA2") and ", -RZ, RZ, " in row.text
    return "move" if is_constant else _kind_of(row.opcode)


@cache
def _kind_of(opcode: str) -> str:
    name, *modifiers = opcode.replace("::", ".").split(".")
    if name.endswith("MMA"):
        return "tensor"
    if name == "IMAD" and "MOV" in modifiers:
        return "move"
    if name.isupper():  # the uniform data path has its own copy of many instructions
        return _BY_NAME.get(name) or _BY_NAME.get(name.removeprefix("U"), "other")
    if name in _MEMORY:
        spaces = (_SPACES[each] for each in modifiers if each in _SPACES)
        return "global" if "global" in modifiers else next(spaces, "global")
    number = next((_FLOATS[each] for each in modifiers if each in _FLOATS), "integer")
    return _BY_NAME.get(name, "special" if name == "cvt" and number != "integer" else number)
