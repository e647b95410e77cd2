// One thread's state, and the instructions that concern no other thread. A fault is a thrown CUresult.

constexpr u32 MULTIPROCESSORS = 4, RESERVED_SHARED = 1024, MAX_STACK = 512 << 10;
static u64 device_clock = 1;  // instructions so far, of all threads: the nanoseconds of every timer
static auto &limits = *new map<CUlimit, size_t>{
    {CU_LIMIT_STACK_SIZE, 1024}, {CU_LIMIT_PRINTF_FIFO_SIZE, 1 << 20}, {CU_LIMIT_MALLOC_HEAP_SIZE, 8 << 20}};

struct Grid {
  Symbol *kernel;
  u32 blocks[3], threads[3], dynamic_shared;
  u64 shared_end = 0, id = 0, workspace = 0;
};

struct Thread {
  struct Frame {
    const Instruction *pc;
    Symbol *function;
    u64 registers, stack;  // where its own start
    u32 last_rank = 0;
    std::pair<u32, const Instruction *> place() const { return {last_rank > pc->rank ? pc->latch_rank : pc->rank, pc}; }
  };
  const Grid *grid;
  vector<u8> *shared;
  u64 block;
  u32 id;
  Frame frame{};
  vector<Frame> callers;  // each stays at its call
  vector<u64> registers;
  vector<u8> stack;
  bool carry = false;
  bool polled = false, wrote = false;  // tell the scheduler whether the thread is spinning

  static u32 coordinate(u64 index, const u32 *shape, u64 axis) {
    for (u64 i = 0; i < axis; i++) index /= shape[i];
    return index % shape[axis];
  }

  u64 special(const Operand &operand) const {
    u32 lane = 1u << id % 32;
    switch (Special(operand.index)) {
      case Special::tid_: return coordinate(id, grid->threads, operand.value);
      case Special::ntid_: return grid->threads[operand.value];
      case Special::ctaid_: return coordinate(block, grid->blocks, operand.value);
      case Special::nctaid_: return grid->blocks[operand.value];
      case Special::laneid_: return id % 32;
      case Special::warpid_: return id / 32;
      case Special::nwarpid_: return 64;
      case Special::smid_: return block % MULTIPROCESSORS;
      case Special::nsmid_: return MULTIPROCESSORS;
      case Special::gridid_: return grid->id;
      case Special::lanemask_eq_: return lane;
      case Special::lanemask_lt_: return lane - 1;
      case Special::lanemask_le_: return 2 * lane - 1;
      case Special::lanemask_gt_: return -2 * lane;
      case Special::lanemask_ge_: return -lane;
      case Special::clock_: case Special::clock64_: case Special::globaltimer_: return device_clock;
      case Special::dynamic_smem_size_: return grid->dynamic_shared;
      case Special::reserved_smem_offset_1_: return RESERVED_SHARED / 2;
      case Special::total_smem_size_: return grid->shared_end - RESERVED_SHARED;
      case Special::envreg1_: return grid->workspace >> 32;
      case Special::envreg2_: return u32(grid->workspace);
    }
    unsupported(frame.pc->text);
  }

  u64 *slot(const Operand &operand) { return &registers[frame.registers + operand.index]; }
  void set(const Operand &operand, u64 value) { if (operand.kind == Operand::reg) *slot(operand) = value; }
  bool holds(const Operand &predicate) { return (get(predicate) & 1) != predicate.is_negated; }
  u64 get(const Operand &operand) {
    if (operand.kind == Operand::reg) return *slot(operand) + operand.value;
    if (operand.kind == Operand::immediate) return operand.value;
    if (operand.kind == Operand::frame) return frame.stack + operand.value;
    if (operand.kind == Operand::special) return special(operand);
    if (operand.kind == Operand::list) return get(operand.items[0]);
    return operand.target->kind ? operand.target->address + operand.value : (unsupported(operand.target->name), 0);
  }
  u64 source(size_t i) { return i < frame.pc->operands.size() ? get(frame.pc->operands[i]) : 0; }

  static u64 window(const Instruction &it) {
    return it.has(Mod::shared_) ? SHARED_WINDOW : it.has(Mod::local_) ? LOCAL_WINDOW : 0;
  }

  u8 *generic(u64 address, u64 size = 1) {
    if (address % size) throw CUDA_ERROR_MISALIGNED_ADDRESS;
    for (auto [base, bytes] : {std::pair{LOCAL_WINDOW, &stack}, {SHARED_WINDOW, shared}})
      if (address - base < bytes->size() && address - base + size <= bytes->size()) return &(*bytes)[address - base];
    return containing(slabs, address) ? (u8 *)address : throw CUDA_ERROR_ILLEGAL_ADDRESS;
  }

  u8 *memory(const Instruction &it, u64 address) {
    u32 size = it.type.bytes() * it.width;
    if (it.has(Mod::param_) && u32(address) < CONSTANT_BASE) return generic(LOCAL_WINDOW + u32(address));
    if (window(it) || it.has(Mod::const_) || it.has(Mod::param_)) address = window(it) + u32(address);
    else if (it.has(Mod::global_) && !containing(slabs, address)) throw CUDA_ERROR_ILLEGAL_ADDRESS;
    return generic(address, size);
  }

  void load(const Operand &to, const u8 *from, Type type) {
    u64 words[2] = {};
    memcpy(words, from, type.bytes());
    if (type.bits == 128 && to.kind == Operand::reg) slot(to)[1] = words[1];
    set(to, type.kind == 's' ? integer_of(words[0], type) : words[0]);
  }

  void store(u8 *to, const void *from, u32 size) {
    wrote |= u64(to - stack.data()) >= stack.size() && memcmp(to, from, size);
    memcpy(to, from, size);
  }
  i128 wide(const Operand &operand, Type type) { return type.bits == 128 ? i128(slot(operand)[1]) << 64 | get(operand) : get(operand); }

  void atomic(const Instruction &it) {
    const Operand *operands = &it.operands[it.op == Op::atom_];
    u32 size = it.type.bytes();
    u8 *at = memory(it, get(operands[0]));
    for (u32 i = 0; i < it.width; i++, at += size) {
      i128 old = 0, value = wide(operands[1].item(i), it.type);
      memcpy(&old, at, size);
      if (it.has(Mod::cas_)) value = memcmp(&old, &value, size) ? old : wide(operands[2], it.type);
      else if (!it.has(Mod::exch_)) value = combine(it, old, value);
      store(at, &value, size);
      if (it.op == Op::atom_) load(it.operands[0].item(i), (u8 *)&old, it.type), polled = true;
    }
  }

  void move(const Instruction &it) {
    const Operand &to = it.operands[0], &from = it.operands[1];
    if (it.width > 1) unsupported(it.text);
    i128 value = from.kind == Operand::list ? 0 : wide(from, it.type);
    for (u32 i = 0, count = from.items.size(); i < count; i++)
      value |= i128(low_bits(get(from.items[i]), it.type.bits / count)) << i * it.type.bits / count;
    for (u32 i = 0, count = to.items.size(); i < count; i++) set(to.items[i], value >> i * it.type.bits / count);
    it.type.bits == 128 ? load(to, (u8 *)&value, it.type) : set(to, value);
  }

  u64 grow_stack(u64 size) {
    u64 start = round_up(stack.size(), 64);
    if (start + size > MAX_STACK) throw CUDA_ERROR_ILLEGAL_ADDRESS;
    return stack.resize(start + size), start;
  }

  void enter(Symbol *function) {
    frame = {function->code.data(), function, registers.size(), grow_stack(function->frame_size + 16)};
    registers.resize(frame.registers + function->registers);
  }

  int print(const char *format, u64 arguments) {
    int count = 0;
    auto take = [&](u32 size) {
      u64 value = 0;
      arguments = round_up(arguments, size) + size, count++;
      return memcpy(&value, generic(arguments - size, size), size), value;
    };
    while (*format) {
      if (*format != '%' || format[1] == '%') { putchar(*format), format += 1 + (*format == '%'); continue; }
      string field(1, *format++);
      for (; *format && !strchr("diouxXcspeEfFgGaA", field.back()); format++)
        field += *format == '*' ? std::to_string(int(take(4))) : string(1, *format);
      if (strchr("eEfFgGaA", field.back())) printf(field.c_str(), real_of(take(8), {'f', 64}));
      else if (field.back() == 's') printf(field.c_str(), generic(take(8)));
      else printf(field.c_str(), take(field.find_first_of("lzp") == field.npos ? 4 : 8));
    }
    return count;
  }

  u64 system_call(const string &name, const vector<Operand> &arguments) {
    auto word = [&](int i) { return *(u64 *)&stack[get(arguments.at(i))]; };
    auto text = [&](int i) { return (char *)generic(word(i)); };
    if (name == "vprintf") return print(text(0), word(1));
    if (name == "free") return release(word(0));
    if (name == "malloc") {
      bool fits = word(0) <= limits[CU_LIMIT_MALLOC_HEAP_SIZE] - bytes_in(allocations, Memory::heap);
      return fits ? allocate(word(0), Memory::heap, 16) : 0;
    }
    if (name != "__assertfail") unsupported(name);
    auto of = [&](u64 index, const u32 *shape) {
      auto axis = [&](int i) { return std::to_string(coordinate(index, shape, i)); };
      return axis(0) + "," + axis(1) + "," + axis(2);
    };
    fprintf(stderr, "%s:%u: %s: block: [%s], thread: [%s] Assertion `%s` failed.\n", text(1), u32(word(2)), text(3),
            of(block, grid->blocks).c_str(), of(id, grid->threads).c_str(), text(0));
    throw CUDA_ERROR_ASSERT;
  }

  void copy_parameters(const vector<Operand> &to, u64 to_frame, const vector<Operand> &from, u64 from_frame) {
    for (size_t i = 0; i < std::min(to.size(), from.size()); i++)
      memcpy(&stack[to_frame + to[i].value], &stack[from_frame + from[i].value], std::min(to[i].index, from[i].index));
  }

  void call(const Instruction &it) {
    size_t at = it.operands[0].kind == Operand::list;  // after the results, if there are any
    const Operand &callee = it.operands[at];
    const auto &arguments = it.operands[std::min(at + 1, it.operands.size() - 1)].items;
    if (callee.target && !callee.target->kind) {
      u64 result = system_call(callee.target->name, arguments);
      for (const Operand &to : it.operands[0].items) memcpy(&stack[get(to)], &result, std::min(to.index, 8u));
      frame.pc++;
      return;
    }
    auto found = functions.find(get(callee));
    if (found == functions.end()) throw CUDA_ERROR_INVALID_PC;
    callers.push_back(frame);
    enter(found->second);
    copy_parameters(frame.function->parameters, frame.stack, arguments, callers.back().stack);
  }

  void leave() {
    Frame caller = callers.back();
    copy_parameters(caller.pc->operands[0].items, caller.stack, frame.function->results, frame.stack);
    registers.resize(frame.registers), stack.resize(frame.stack), callers.pop_back();
    frame = caller, frame.pc++;
  }

  u64 compute(const Instruction &it) {
    u64 x = source(1), y = source(2), z = source(3);
    switch (it.op) {
      case Op::selp_: return holds(it.operands[3]) ? x : y;
      case Op::cvt_: return it.type.is_pair ? convert(it, x) << 16 | convert(it, y) : convert(it, x);
      case Op::cvta_: return it.has(Mod::to_) ? x - window(it) : window(it) ? window(it) + u32(x) : x;
      case Op::isspacep_:
        if (window(it)) return x - window(it) < WINDOW_SIZE;
        if (!it.has(Mod::global_)) return x - CONSTANT_BASE < CONSTANT_BASE;
        return x - SHARED_WINDOW >= WINDOW_SIZE && x - LOCAL_WINDOW >= WINDOW_SIZE;
      case Op::setp_: case Op::set_: {
        auto joined = [&](bool p) {
          bool q = it.operands.size() > 3 && holds(it.operands[3]);
          return it.has(Mod::and_) ? p && q : it.has(Mod::or_) ? p || q : p != q;
        };
        bool outcome = compare(it, x, y), result = joined(outcome);
        set(it.second, joined(!outcome));
        return it.op == Op::setp_ ? result : it.type.is_float() ? bits_of(result, it.type) : -u64(result);
      }
      case Op::alloca_: return grow_stack(x);
      case Op::stacksave_: return stack.size();
      default:
        if (!it.type.is_float()) return integer_arithmetic(it, x, y, z, source(4), carry);
        return real_arithmetic(it, x, y, z) | (it.type.is_pair ? real_arithmetic(it, x >> 16, y >> 16, z >> 16) << 16 : 0);
    }
  }

  void execute(const Instruction &it) {
    auto &operands = it.operands;
    switch (it.op) {
      case Op::unknown: unsupported(it.text);
      case Op::trap_: throw CUDA_ERROR_LAUNCH_FAILED;
      case Op::bra_: frame.pc = &frame.function->code[source(0)]; return;
      case Op::brx_: frame.pc = &frame.function->code[operands[1].target->uses.at(u32(source(0)))->address]; return;
      case Op::call_: return call(it);
      case Op::ret_: return leave();
      case Op::membar_: case Op::fence_: case Op::prefetch_: break;
      case Op::nanosleep_: polled = true, device_clock += source(0); break;
      case Op::stackrestore_: stack.resize(u32(source(0))); break;
      case Op::atom_: case Op::red_: atomic(it); break;
      case Op::mov_: move(it); break;
      case Op::ld_: case Op::ldu_: {
        u8 *from = memory(it, source(1));
        for (u32 i = 0; i < it.width; i++) load(operands[0].item(i), from + i * it.type.bytes(), it.type);
        polled |= it.has(Mod::volatile_) || it.has(Mod::relaxed_) || it.has(Mod::acquire_) ||
                  it.has(Mod::cg_) || it.has(Mod::cv_);
        break;
      }
      case Op::st_: {
        u8 *to = memory(it, source(0));
        for (u32 i = 0; i < it.width; i++) {
          i128 value = wide(operands[1].item(i), it.type);
          store(to + i * it.type.bytes(), &value, it.type.bytes());
        }
        break;
      }
      default: set(operands[0], compute(it));
    }
    frame.pc++;
  }

  // Whether this thread is earlier in the program than the other (negative), or later.
  ptrdiff_t order(const Thread &other) const {
    for (size_t depth = 0;; depth++) {
      bool in_call = depth < callers.size(), other_in_call = depth < other.callers.size();
      auto mine = (in_call ? callers[depth] : frame).place();
      auto theirs = (other_in_call ? other.callers[depth] : other.frame).place();
      if (mine != theirs) return mine < theirs ? -1 : 1;
      if (!in_call || !other_in_call) return in_call - other_in_call;
    }
  }
};
