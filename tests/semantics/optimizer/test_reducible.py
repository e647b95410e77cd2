"""Random control flow gets one entry for each cycle, and computes what it did."""

import random

from host_run import HEAD, results

from nvshim.backend import reducible
from nvshim.config.unit import CodeOptions
from nvshim.ir.model import Module
from nvshim.pipeline.code_generation import join_entries
from nvshim.pipeline.manager import Pipeline, run


def tangle(seed):
    """Blocks that mix a state and jump by one of its bits, until their fuel is spent."""
    generator = random.Random(seed)
    count = generator.randint(3, 9)
    lines = [HEAD, "%state = alloca i64", "%fuel = alloca i64", "store i64 %x, ptr %state"]
    lines += ["store i64 40, ptr %fuel", "br label %b0"]
    for at in range(count):
        one, other = (generator.randrange(count) for _ in "ab")
        lines += f"""b{at}:
            %old{at} = load i64, ptr %state
            %product{at} = mul i64 %old{at}, {generator.getrandbits(62) | 1}
            %new{at} = add i64 %product{at}, {at}
            store i64 %new{at}, ptr %state
            %had{at} = load i64, ptr %fuel
            %left{at} = add i64 %had{at}, -1
            store i64 %left{at}, ptr %fuel
            %top{at} = lshr i64 %new{at}, 63
            %way{at} = mul i64 %left{at}, %top{at}
            %more{at} = icmp sgt i64 %left{at}, 0
            br i1 %more{at}, label %on{at}, label %end
            on{at}:
            switch i64 %way{at}, label %b{one} [ i64 0, label %b{other} ]""".split("\n")
    lines += ["end:", "%result = load i64, ptr %state", "ret i64 %result", "}"]
    lines = [line.strip() for line in lines]
    return "\n".join(line if line[-1] in ":}" else f"  {line}" for line in lines)


def test_each_cycle_gets_one_entry():
    cases, changed = [(0, 0, x) for x in range(12)], 0
    for seed in range(60):
        before = Module.parse(text := tangle(seed))
        changed += reducible.is_irreducible(before.functions["f"])
        after = run(Pipeline([join_entries]), str(before), CodeOptions("sm_90")).code.module()
        assert not reducible.is_irreducible(after.functions["f"]), seed
        assert results(str(after), cases) == results(text, cases), seed
    assert changed >= 15
