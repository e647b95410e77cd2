// Ranks instructions so that lanes reconverge when the lowest rank runs first, wherever the compiler laid the
// blocks: a join follows its arms, and a loop's exits follow its body. This is Bourdoncle's weak topological order.

class Ranking {
  static constexpr u32 DONE = -1;
  vector<Instruction> &code;
  vector<u32> numbers, stack;
  u32 visited = 0, next_rank = -1;

  vector<u32> successors(u32 at) const {
    const Instruction &it = code[at];
    vector<u32> all;
    if (it.op == Op::bra_) all.push_back(it.operands.at(0).target->address);
    if (it.op == Op::brx_)
      for (Symbol *label : it.operands.at(1).target->uses) all.push_back(label->address);
    bool leaves = !all.empty() || it.op == Op::ret_ || it.op == Op::exit_ || it.op == Op::trap_;
    if (!leaves || it.guard.kind == Operand::reg) all.push_back(at + 1);
    return all;
  }

  // Returns the number of the earliest unfinished instruction that this one leads back to.
  u32 visit(u32 at) {
    if (numbers[at]) return numbers[at];
    u32 head = DONE, number = numbers[at] = ++visited;
    stack.push_back(at);
    for (u32 next : successors(at)) head = std::min(head, visit(next));
    if (head < number) return head;
    for (; stack.back() != at; stack.pop_back()) numbers[stack.back()] = 0;
    stack.pop_back(), numbers[at] = DONE;
    code[at].latch_rank = next_rank--;
    for (u32 next : successors(at)) visit(next);  // the loop's body, now without its header
    code[at].rank = next_rank--;
    return DONE;
  }

 public:
  explicit Ranking(vector<Instruction> &code) : code(code), numbers(code.size()) { visit(0); }
};
