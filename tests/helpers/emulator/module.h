// A loaded PTX module.

// Names end in an underscore because several are C++ keywords.
#define OPCODES(X) \
  X(abs) X(add) X(addc) X(and) X(bfe) X(bfi) X(bfind) X(bmsk) X(brev) X(clz) X(cnot) X(copysign) X(cos) X(cvt) \
  X(div) X(dp4a) X(ex2) X(fma) X(lg2) X(lop3) X(mad) X(mad24) X(madc) X(max) X(min) X(mul) X(mul24) X(neg) X(not) \
  X(or) X(popc) X(prmt) X(rcp) X(rem) X(rsqrt) X(sad) X(selp) X(set) X(setp) X(shf) X(shl) X(shr) X(sin) X(sqrt) \
  X(sub) X(subc) X(szext) X(tanh) X(testp) X(xor) X(mov) X(cvta) X(isspacep) X(ld) X(ldu) X(st) X(atom) X(red) \
  X(alloca) X(stacksave) X(stackrestore) X(membar) X(fence) X(prefetch) X(nanosleep) X(activemask) X(trap) \
  X(bra) X(brx) X(call) X(ret) X(exit) X(bar) X(barrier) X(shfl) X(vote) X(match) X(redux)
#define MODIFIERS(X) \
  X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu) X(num) X(nan) X(lo) X(ls) X(hi) \
  X(hs) X(wide) X(cc) X(sat) X(ftz) X(relu) X(NaN) X(rz) X(rm) X(rp) X(rni) X(rzi) X(rmi) X(rpi) X(l) X(clamp) \
  X(shiftamt) X(finite) X(infinite) X(notanumber) X(shared) X(local) X(param) X(const) X(global) X(to) \
  X(volatile) X(relaxed) X(acquire) X(and) X(or) X(xor) X(add) X(inc) X(dec) X(min) X(max) X(cas) X(exch) X(warp) \
  X(arrive) X(popc) X(up) X(down) X(bfly) X(all) X(any) X(ballot) X(approx) X(cg) X(cv)
#define SPECIAL_REGISTERS(X) \
  X(tid) X(ntid) X(ctaid) X(nctaid) X(laneid) X(warpid) X(nwarpid) X(smid) X(nsmid) X(gridid) X(lanemask_eq) \
  X(lanemask_lt) X(lanemask_le) X(lanemask_gt) X(lanemask_ge) X(clock) X(clock64) X(globaltimer) \
  X(dynamic_smem_size) X(total_smem_size) X(reserved_smem_offset_1) X(envreg1) X(envreg2)
#define ENUMERATOR(name) name##_,
#define SPELLING(name) #name,
enum class Op { OPCODES(ENUMERATOR) unknown };
enum class Mod { MODIFIERS(ENUMERATOR) };
enum class Special { SPECIAL_REGISTERS(ENUMERATOR) };

struct Type {
  char kind = 0;  // b, u, s or f as in PTX; p for pred, and h for bfloat
  u8 bits = 0;
  bool is_pair = false;  // f16x2, bf16x2
  bool is_float() const { return kind == 'f' || kind == 'h'; }
  u32 bytes() const { return bits / 8 << is_pair; }
};

struct Symbol;
struct Operand {
  enum Kind { immediate, reg, frame, symbol, special, list } kind = immediate;
  u32 index = 0;  // of a register; of a special one; or the size of a variable in the frame
  u64 value = 0;  // the constant, the offset to add, or a special register's axis
  Symbol *target = nullptr;  // for a variable, function or label
  bool is_negated = false;
  vector<Operand> items;
  const Operand &item(u32 i) const { return kind == list ? items[i] : *this; }
};

struct Instruction {
  Op op;
  Type type, source;  // the first and the last that it names
  u32 width = 1;      // of a vector
  unsigned __int128 modifiers = 0;
  Operand guard{Operand::immediate, 0, 1}, second;  // `second` is the q of `p|q`
  vector<Operand> operands;
  string_view text;
  u32 rank = 0, latch_rank = 0;  // a loop's header has the second for lanes that come back to it
  bool has(Mod modifier) const { return modifiers >> int(modifier) & 1; }
};

struct Module;
// A variable outside the stack, a function or a label.
struct Symbol {
  enum Kind { undefined, variable, shared, dynamic_shared, function, kernel, label } kind = undefined;
  string name;
  Module *module;
  u64 address = 0;  // a shared variable gets its own at each launch
  u64 size = 0, alignment = 1;
  vector<Symbol *> uses;
  vector<Instruction> code;
  vector<Operand> parameters, results;  // a kernel's are offsets in its buffer of `size` bytes
  u32 registers = 0, frame_size = 0, max_threads = 1024;
  map<int, int> attributes;
};

struct Module {
  string text;
  std::list<Symbol> symbols;
  map<string_view, Symbol *> by_name;  // variables and kernels, static ones too
  ~Module() {
    for (Symbol &symbol : symbols)
      if (symbol.kind == Symbol::variable) release(symbol.address);
  }
};
static auto &functions = *new map<u64, Symbol *>;  // by address, which is also a kernel's CUfunction
