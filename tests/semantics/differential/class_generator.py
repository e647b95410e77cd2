"""Seeded random class hierarchies, with kernels whose stored constants reveal each layout."""

import random
from dataclasses import dataclass, field

SCALARS = ["char", "bool", "short", "int", "long", "float", "double", "void *", "Small", "wchar_t"]
VECTORS = ["char3", "short2", "float2", "float3", "int4", "double2"]
BIT_FIELDS = {"unsigned char": 8, "unsigned short": 16, "int": 32, "unsigned long": 64}
PRELUDE = "enum class Small : short {};\ntemplate <class T> struct After { char c; T t; };\n"

# What each profile may use, beside members, arrays, bases and constructors. The mixtures that
# are left out are those that the front end refuses.
PROFILES = {
    "plain": {"empty", "bits", "union", "virtual", "virtual-base", "member-align"},
    "aligned": {"empty", "align", "member-align", "union", "template", "virtual"},
    "packed": {"packed", "bits", "member-align", "empty", "union"},
    "pragma": {"pragma", "bits", "empty", "union"},
}


@dataclass
class Class:
    name: str
    text: str = ""
    members: list = field(default_factory=list)
    bit_fields: list = field(default_factory=list)
    bases: list = field(default_factory=list)
    ancestors: set = field(default_factory=set)
    is_union: bool = False
    is_simple: bool = True  # may be a union's member
    is_packed: bool = False
    depth: int = 0


def generate(seed, profile, count):
    rng = random.Random(f"{profile}{seed}")
    classes = []
    for number in range(count):
        classes.append(_class(rng, PROFILES[profile], f"C{number}", classes[-8:]))
    return PRELUDE + "".join(each.text + _kernel(n, each) for n, each in enumerate(classes))


def _class(rng, features, name, earlier):
    def maybe(feature, chance):
        return feature in features and rng.random() < chance

    earlier = [each for each in earlier if each.depth < 3]
    new = Class(name, is_union=maybe("union", 0.1))
    is_packed = maybe("packed", 0.3)
    has_pragma = maybe("pragma", 0.4)
    new.is_packed = is_packed or has_pragma
    usable = [] if is_packed else [each for each in earlier if each.is_simple or not new.is_union]
    bases = []
    for base in rng.sample(usable, min(len(usable), rng.choice([0, 0, 1, 1, 2]))):
        lineage = base.ancestors | {base.name}
        is_guarded = new.is_packed or base.is_packed
        if not (new.is_union or base.is_union or lineage & new.ancestors or is_guarded):
            is_virtual = maybe("virtual-base", 0.1)
            bases.append("virtual " * is_virtual + base.name)
            new.bases += [] if is_virtual else [base.name]
            new.ancestors |= lineage
            new.is_simple &= base.is_simple and not is_virtual
            new.depth = max(new.depth, base.depth + 1)
    body = []
    for index in range(0 if maybe("empty", 0.25) else rng.randint(1, 4)):
        body.append(_member(rng, maybe, new, f"{name.lower()}_{index}", usable))
    if not new.is_union and rng.random() < 0.4:
        body.append(f"__host__ __device__ {name}() {{}}")
        new.is_simple = False
    if not new.is_union and maybe("virtual", 0.1):
        body.append("__device__ virtual void f() {}")
        new.is_simple = False
    before, after = "", " __attribute__((packed))" * is_packed
    if maybe("align", 0.3):
        alignment = rng.choice([16, 32, 64, 128])
        spelt = f" __attribute__((aligned({alignment})))"
        before, after = rng.choice([(f" __align__({alignment})", after), ("", after + spelt)])
    keyword = "union" if new.is_union else "struct"
    inherited = f" : {', '.join(bases)}" if bases else ""
    new.text = f"{keyword}{before} {name}{inherited} {{ {' '.join(body)} }}{after};\n"
    if maybe("template", 0.3):
        new.text = f"template <int> {new.text.replace(f' {name}', f' T{name}')}"
        new.text += f"using {name} = T{name}<1>;\n"
    if has_pragma:
        new.text = f"#pragma pack(push, {rng.choice([1, 2, 4])})\n{new.text}#pragma pack(pop)\n"
    return new


def _member(rng, maybe, owner, name, usable):
    if maybe("bits", 0.25):
        type_, width = rng.choice(list(BIT_FIELDS.items()))
        if owner.members and rng.random() < 0.3:
            return f"{type_} : {rng.randint(0, width)};"
        owner.bit_fields.append(name)
        return f"{type_} {name} : {rng.randint(1, width)};"
    owner.members.append(name)
    type_, prefix = rng.choice(SCALARS + VECTORS), ""
    if usable and rng.random() < 0.4:
        inner = rng.choice(usable)
        type_, owner.depth = inner.name, max(owner.depth, inner.depth + 1)
        owner.is_simple &= inner.is_simple
    elif maybe("member-align", 0.1):
        prefix = f"alignas({rng.choice([16, 32])}) "
    return f"{prefix}{type_} {name}{rng.choice(['', '', '', '[2]', '[3]'])};"


def _kernel(number, each):
    name = each.name
    places = ["p + 1", f"&((After<{name}> *)p)->t", *(f"&p->{member}" for member in each.members)]
    places += [f"&static_cast<{base} &>(*p)" for base in each.bases]
    facts = [f"(char *)({place}) - (char *)p" for place in places]
    lines = [f"{name} *p = ({name} *)0x10000;"]
    lines += [f"out[{index}] = {fact};" for index, fact in enumerate(facts)]
    for index, bits in enumerate(each.bit_fields, len(facts)):
        lines.append(
            f"if constexpr (sizeof *p <= 32) {{ alignas({name}) unsigned char bytes[32] = {{}};"
            f" (({name} *)bytes)->{bits} = -1; unsigned sum = 0;\n#pragma unroll\n"
            f"for (int i = 0; i < 32; i++) sum = sum * 31 + bytes[i]; out[{index}] = sum; }}"
        )
    body = "\n  ".join(lines)
    return f'extern "C" __global__ void k{number}(volatile int *out) {{\n  {body}\n}}\n'
