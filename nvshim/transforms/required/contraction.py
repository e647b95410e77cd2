"""Leaves the fusing of products to the rules that nvcc's build follows.

With `contract`, LLVM fuses a product into every sum that uses it, and still rounds it for its
other uses, so that `p - floorf(p)` can be negative. Without the flag it does as cicc does: it
fuses a product that a few additions alone use, and ptxas fuses one that only sums use.
"""

from bisect import bisect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from operator import attrgetter

from nvshim.analysis.flow import Flow
from nvshim.analysis.numbering import Numbering
from nvshim.analysis.spaces import Spaces
from nvshim.analysis.synchronisation import has_point
from nvshim.ir.builder import Builder
from nvshim.ir.model import Block, Function, Instruction, Value
from nvshim.ir.types import AddressSpace
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.libdevice import PREFIX, is_not_math

_SUMS = ("fadd", "fsub")
_BRANCHING = {f"{PREFIX}{name}{end}" for name in ("sin", "cos", "tan", "pow") for end in ("", "f")}
_FUSED = "nvshim.fused"  # metadata
UNSTAGED = "nvshim-unstaged"  # says of a function that nvcc dropped all its shared variables
_MOST_TESTS = 8  # between a product and its sums, which keeps the search linear


@transform("fuse-like-nvcc", required=True)
def fuse_like_nvcc(function: Function, context: Context) -> None:
    products = _products(function) if function.find(*_SUMS) else {}
    if not products:
        return
    flow, definitions = function.get(Flow), function.definitions()
    # cicc may keep a value across an atomic or a barrier, where nvshim loads it again.
    name = function.get(Numbering).of if has_point(function) else attrgetter("text")
    factors = {each: frozenset(map(name, _unsigned(each, definitions))) for each in products}
    rounded = {
        factors[product]
        for product, users in products.items()
        if any(each.opcode not in (*_SUMS, "fneg") for each in users)
    }
    for product, users in products.items():
        sums = [each for each in users if each.opcode in _SUMS]
        if sums and factors[product] in rounded:
            _round(product, context)  # far from its sum, or in another block, it could be fused
        elif sums == users and _is_sunk(product, sums, flow):
            product.move_before(sums[0])  # as cicc does, and neither fuses across a branch
        is_fused = len(users) == 1 and sums == users and sums[0].block is product.block
        if is_fused and context.options.fmad and product.opcode == "fmul":
            product.attach(_FUSED, function.module.metadata.add("!{}"))
    if context.options.fmad:  # without, only the flags allow fusing, and they stay
        drop_flags(function)


@transform("rejoin-products", required=True)
def rejoin_products(function: Function, context: Context) -> None:
    """Moves a product back to its only sum, where a branch of nvshim's own has parted them."""
    for product in function.with_metadata(_FUSED):
        product.attach(_FUSED, None)
        user, *others = product.users or [product]
        if not others and user.opcode in _SUMS and user.block is not product.block:
            context.fired(user, "its product is moved here, to be fused")
            product.move_before(user)


def drop_flags(function: Function) -> None:
    for each in function.find("fmul", *_SUMS):
        each.drop_flags("contract")


@transform("round-staged-products", on=is_not_math, required=True)
def round_staged_products(function: Function, context: Context) -> None:
    """Rounds a product that is stored to shared memory, in a function without barriers.

    LLVM may forward the store and delete it where nvcc does not, leaving a sum the only use.
    """
    is_staged = function.uses_space(AddressSpace.SHARED) and UNSTAGED not in function.attributes
    function.attributes.discard(UNSTAGED)
    if not (context.options.fmad and is_staged):
        return
    spaces = function.get(Spaces)
    for product, users in ({} if has_point(function) else _products(function)).items():
        stores = (each for each in users if each.opcode == "store")
        if any(spaces.of(each.pointer) == AddressSpace.SHARED for each in stores):
            _round(product, context)


@transform("round-early-products", on=is_not_math, required=True)
def round_early_products(function: Function, context: Context) -> None:
    """Rounds the first product of `y * cosf(a) + x * sinf(a)`, if that is the last use of `y`.

    Under nvcc the second call's branches part it from its sum. nvshim may merge or move the call.
    """
    calls = [each for each in function.calls(PREFIX) if each.callee in _BRANCHING]
    for block in {each.block: None for each in calls} if context.options.fmad else ():
        places = {each: at for at, each in enumerate(block)}
        branches = [at for each, at in places.items() if each.callee in _BRANCHING]
        for product in [each for each in places if each.opcode == "fmul"]:
            user, *others = product.users or [product]
            start, end = places[product], places.get(user, 0)
            is_parted = bisect(branches, start) < bisect(branches, end)
            is_summed = user.opcode in _SUMS and not others
            is_later = partial(_is_after, end, places)
            if is_parted and is_summed and _saves_a_register(product, is_later):
                _round(product, context)


def _is_after(place: int, places: Mapping[Instruction, int], user: Instruction) -> bool:
    return places.get(user, place) >= place


@transform("round-carried-products", on=is_not_math, required=True)
def round_carried_products(function: Function, context: Context) -> None:
    """Rounds a product that a sum and the next iteration both use, so that they get one value.

    Unrolled, `level - last` would have sums alone use it, and one of the two would be fused.
    """
    if context.options.fmad and function.find("phi"):
        for product, users in _products(function).items():
            kinds = {each.opcode for each in users}
            if "phi" in kinds and not kinds.isdisjoint(_SUMS):
                _round(product, context)


def round_products_for_next_iteration(body: Block, context: Context) -> None:
    """Before unrolling a loop that nvcc does not, where no product meets the next round's sum."""
    for product in [e for e in body if e.opcode == "fmul"] if context.options.fmad else ():
        carried = (each for each in product.users if each.opcode == "phi" and each.block is body)
        if any(user.opcode in (*_SUMS, "fneg") for each in carried for user in each.users):
            _round(product, context)


def _products(function: Function) -> dict[Instruction, list[Instruction]]:
    return {each: each.users for each in function.find("fmul")}


def _unsigned(product: Instruction, definitions: Mapping[str, Instruction]) -> Iterator[Value]:
    """Its factors. cicc takes `-a * b` for the negation of `a * b`, where LLVM has two products."""
    steps = ((each, definitions.get(each.text)) for each in product.operands)
    return (s.operands[0] if s and s.opcode == "fneg" else each for each, s in steps)


def _is_sunk(product: Instruction, users: list[Instruction], flow: Flow) -> bool:
    """Whether cicc moves it to the block of its users: in one arm, or where that is no costlier."""
    label, *others = {each.block.label for each in users} or {""}
    own = product.block.label
    if others or label == own or flow.loops.get(label, 0) != flow.loops.get(own):
        return False

    def is_later(user: Instruction) -> bool:
        return user.block.label in flow.loops and flow.dominates(label, user.block.label)

    return _is_one_arm(label, own, flow) or not _saves_a_register(product, is_later)


def _saves_a_register(product: Instruction, is_later: Callable[[Instruction], bool]) -> bool:
    """Whether it is the last use of two values. Constants and parameters need no register."""
    loops, definitions = product.function.get(Flow).loops, product.function.definitions()
    factors = filter(None, map(definitions.get, {each.text for each in product.operands}))
    own = [e for e in factors if loops.get(e.block.label) == loops.get(product.block.label)]
    return sum(not any(map(is_later, each.users)) for each in own) == 2


def _is_one_arm(label: str, own: str, flow: Flow) -> bool:
    """Whether only tests lie between the two blocks."""
    for _ in range(_MOST_TESTS):
        if flow.ways_in[label] != 1 or label not in flow.predecessors:
            return False
        if (label := flow.predecessors[label][0]) == own:
            return True
    return False


def _round(product: Instruction, context: Context) -> None:
    """As `mul.rn`, which neither LLVM nor ptxas fuses."""
    if (kind := product.type).text in ("float", "double"):
        context.fired(product, "the product is rounded before it is added")
        flushes = kind.text == "float" and "denormal-fp-math-f32" in product.function.attributes
        name = f"llvm.nvvm.mul.rn{'.ftz' * flushes}.{kind.text[0]}"
        product.body = Builder(product, "").calling(name, kind, *product.operands)
        product.attach("fpmath", None)
