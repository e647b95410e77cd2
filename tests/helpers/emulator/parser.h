// Reads PTX, and links units by name. An instruction that it does not know aborts only if it runs.

static int position(std::initializer_list<string_view> words, string_view word) {
  return std::find(words.begin(), words.end(), word) - words.begin();
}
static bool is_among(string_view word, std::initializer_list<string_view> words) {
  return position(words, word) < int(words.size());
}

static Type type_named(string_view name) {
  if (name == "pred") return {'p', 1};
  if (name == "bf16" || name == "bf16x2") return {'h', 16, name.size() > 4};
  if (name.size() < 2 || !strchr("busf", name[0]) || !isdigit(name[1])) return {};
  return {name[0], u8(atoi(&name[1])), name == "f16x2"};
}

static vector<string_view> tokens_of(const char *at) {
  auto is_word = [](char c) { return isalnum(u8(c)) || (c && strchr("_$%.", c)); };
  vector<string_view> tokens;
  while (*at) {
    const char *start = at++;
    bool is_line = !strncmp(start, ".loc", 4) && isspace(start[4]);  // these two have no semicolon
    if (is_line || !strncmp(start, ".file", 5) || !strncmp(start, "//", 2)) at += strcspn(at, "\n");
    else if (!strncmp(start, "/*", 2)) at = strstr(at, "*/") ? strstr(at, "*/") + 2 : "";
    else if (*start == '\f' || !isspace(*start)) {
      if (*start == '"') at += strcspn(at, "\""), at += *at != 0;
      while (is_word(*start) && (is_word(*at) || !strncmp(at, "::", 2))) at += *at == ':' ? 2 : 1;
      tokens.emplace_back(start, at - start);
    }
  }
  return tokens;
}

class Parser {
  struct Declaration { string_view space, name; Type type; u64 size = 1, alignment = 0; bool is_managed = false; };
  struct Initializer { u64 address; u32 size, shift; Operand value; };
  using Scope = map<string, Operand, std::less<>>;
  Module &module;
  vector<string_view> tokens;
  size_t at = 0;
  vector<Scope> scopes{2};  // what all units see, this unit, and then the open braces
  vector<Initializer> initializers;
  Symbol *current = nullptr;

  string_view peek(int ahead = 0) { return at + ahead < tokens.size() ? tokens[at + ahead] : throw "unexpected end"; }
  string_view next() { string_view token = peek(); return at++, token; }
  bool accept(string_view token) { return peek() == token && ++at; }
  u64 number() { return strtoull(next().data(), nullptr, 0); }
  void skip_past(string_view token) { while (next() != token) {} }

  Symbol *define(string_view name, Scope &scope) {
    Operand &known = scope[string(name)];
    if (!known.target)
      known = {Operand::symbol, 0, 0, &module.symbols.emplace_back(Symbol{Symbol::undefined, string(name), &module})};
    return known.target;
  }

  u64 literal(Type type, bool is_negative) {
    string_view text = next();
    char form = text.size() > 2 && text[0] == '0' ? tolower(text[1]) : 0;
    bool is_bits = form == 'f' || form == 'd';
    if (!is_bits && text.find('.') == text.npos) return at--, is_negative ? -number() : number();
    u64 bits = is_bits ? strtoull(&text[2], nullptr, 16) : 0;
    if (is_bits && !is_negative && (!type.is_float() || (form == 'd') == (type.bits == 64))) return bits;
    double value = !is_bits ? atof(text.data()) : form == 'd' ? (double &)bits : (float &)bits;
    if (is_negative) value = -value;
    float narrow = value;
    return type.bits == 64 ? (u64 &)value : (u32 &)narrow;
  }

  Operand named(string_view name) {
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
      if (auto found = scope->find(name); found != scope->end()) {
        if (found->second.target) current->uses.push_back(found->second.target);
        return found->second;
      }
    if (name == "_") return {};
    if (name == "WARP_SZ") return {Operand::immediate, 0, 32};
    if (name[0] != '%') return define(name, scopes[0]), named(name);
    size_t dot = name.find('.');
    u32 index = position({SPECIAL_REGISTERS(SPELLING)}, name.substr(1, dot - 1));
    return {Operand::special, index, dot == name.npos ? 0 : u64(name[dot + 1] - 'x')};
  }

  Operand operand(Type type) {
    Operand result;
    if (accept("[")) return result = operand({}), skip_past("]"), result;
    if (accept("!")) return result = operand(type), result.is_negated = true, result;
    if (accept("{") || accept("(")) {
      for (result.kind = Operand::list; !accept("}") && !accept(")"); accept(",")) result.items.push_back(operand(type));
      return result;
    }
    if (accept("generic")) result = operand(type).items.at(0);
    else if (accept("-")) result.value = literal(type, true);
    else if (isdigit(peek()[0])) result.value = literal(type, false);
    else result = named(next());
    while (accept("+") || peek() == "-") result.value += literal({}, accept("-"));
    return result;
  }

  void instruction() {
    Instruction it;
    const char *start = peek().data();
    if (accept("@")) it.guard = operand({});
    string_view rest = next();
    it.op = Op(position({OPCODES(SPELLING)}, rest.substr(0, rest.find('.'))));
    for (size_t dot; (dot = rest.find('.')) != rest.npos;) {
      rest.remove_prefix(dot + 1);
      string_view word = rest.substr(0, rest.find_first_of(".:"));
      if (Type type = type_named(word); type.kind) it.source = type, it.type = it.type.kind ? it.type : type;
      else if (is_among(word, {"v2", "v4", "v8"})) it.width = word[1] - '0';
      else if (is_among(word, {MODIFIERS(SPELLING)})) it.modifiers |= i128(1) << position({MODIFIERS(SPELLING)}, word);
      else if (!is_among(word, {"rn", "full", "uni", "sync", "aligned", "idx", "r", "wrap", "red", "noftz",
                                "cta", "gl", "gpu", "sys", "sc", "acq_rel", "release", "weak", "mmio", "nc", "ca",
                                "cs", "lu", "wb", "wt", "L1", "L2"}))
        it.op = Op::unknown;
    }
    if (it.op == Op::unknown) skip_past(";");
    else
      for (; !accept(";"); accept(",")) accept("|") ? it.second = operand({}) : it.operands.emplace_back(operand(it.source));
    it.text = {start, size_t(tokens[at - 1].data() - start)};
    current->code.push_back(std::move(it));
  }

  // Reads `.space .align 4 .type name[2][3]`; after a comma, `declared` brings all but the name.
  Declaration declaration(Declaration declared) {
    for (bool is_pointer = false; peek()[0] == '.';) {
      string_view word = next().substr(1);
      if (word.substr(0, 3) == "ptr") is_pointer = true;  // what follows is about its target
      if (word.size() >= 5 && word.substr(word.size() - 5) == "align") is_pointer ? number() : declared.alignment = number();
      else if (word == "attribute") declared.is_managed = peek(1) == ".managed", skip_past(")");
      else if (type_named(word).kind) declared.type = type_named(word);
      else if (declared.space.empty()) declared.space = word;
    }
    declared.name = next();
    declared.size = std::max(declared.type.bytes(), 1u);
    declared.alignment = std::max(declared.alignment, declared.size);
    for (; accept("["); skip_past("]")) declared.size *= peek() == "]" ? 0 : number();
    return declared;
  }

  Operand in_frame(const Declaration &declared) {
    u64 offset = round_up(current->frame_size, declared.alignment);
    current->frame_size = offset + declared.size;
    return scopes.back()[string(declared.name)] = {Operand::frame, u32(declared.size), offset};
  }

  void registers(const Declaration &declared) {
    auto add = [&](string name) {
      scopes.back()[name] = {Operand::reg, current->registers};
      current->registers += declared.type.bits == 128 ? 2 : 1;
    };
    if (!accept("<")) return add(string(declared.name));
    for (u64 count = number(); count--;) add(string(declared.name) + std::to_string(count));
    skip_past(">");
  }

  void variable(const Declaration &declared, Scope &scope, bool is_extern) {
    Symbol *symbol = define(declared.name, scope), *outer = current;
    vector<Initializer> values;
    current = symbol;
    for (bool has_values = accept("="); has_values && peek() != ";";) {
      if (accept("{") || accept("}") || accept(",")) continue;
      u32 size = declared.type.bytes();
      bool is_masked = isdigit(peek()[0]) && peek(1) == "(";  // 0xFF00(address) is one byte of it
      u32 shift = is_masked ? __builtin_ctzll(number()) : 0;
      values.push_back({values.size() * size, size, shift, Operand(operand(declared.type).item(0))});
    }
    current = outer;
    bool is_shared = declared.space == "shared";
    if (is_shared && !declared.size && !symbol->kind) symbol->kind = Symbol::dynamic_shared;
    symbol->alignment = declared.alignment;
    if (is_extern || symbol->kind == Symbol::variable) return;
    symbol->size = std::max<u64>({declared.size, values.size() * declared.type.bytes(), 1});
    symbol->kind = is_shared ? Symbol::shared : Symbol::variable;
    if (is_shared) return;
    Memory kind = declared.space == "const" ? Memory::constant : declared.is_managed ? Memory::managed : Memory::device;
    symbol->address = allocate(symbol->size, kind);
    if (!symbol->address) throw "no memory for a variable";
    if (symbol->size <= SLAB) memset((void *)symbol->address, 0, symbol->size);  // larger ones have fresh pages
    module.by_name.emplace(symbol->name, symbol);
    for (Initializer &value : values) value.address += symbol->address, initializers.push_back(value);
  }

  void declarations(Scope &scope, bool is_extern) {
    for (Declaration declared; !accept(";"); accept(",")) {
      declared = declaration(declared);
      if (declared.space == "reg") registers(declared);
      else if (declared.space == "local" || declared.space == "param") in_frame(declared);
      else variable(declared, scope, is_extern);
    }
  }

  void block() {
    scopes.emplace_back();
    for (int ahead = 0, depth = 0; depth >= 0; ahead++) {  // a branch may come before its label
      depth += (peek(ahead) == "{") - (peek(ahead) == "}");
      if (!depth && peek(ahead + 1) == ":") define(peek(ahead), scopes.back())->kind = Symbol::label;
    }
    while (!accept("}")) {
      if (accept("{")) block();
      else if (peek(1) == ":") {
        Symbol *label = define(next(), scopes.back());
        at++, label->address = current->code.size();
        if (accept(".branchtargets"))
          for (; !accept(";"); accept(",")) label->uses.push_back(named(next()).target);
      } else if (is_among(peek(), {".pragma", ".callprototype", ".calltargets"})) skip_past(";");
      else if (peek()[0] == '.') declarations(scopes.back(), false);
      else if (!accept(";")) instruction();
    }
    scopes.pop_back();
  }

  vector<Operand> parameters() {
    vector<Operand> all;
    if (accept("("))
      for (; !accept(")"); accept(",")) {
        Declaration declared = declaration({});
        if (declared.space != "param") unsupported("a parameter in a register");
        if (!declared.size) declared.size = 1024;  // room for variadic arguments
        all.push_back(in_frame(declared));
      }
    return all;
  }

  void function(bool is_kernel, size_t linkage) {
    Symbol read{is_kernel ? Symbol::kernel : Symbol::function};
    current = &read;
    scopes.emplace_back();
    read.results = parameters();
    Symbol *symbol = define(next(), scopes[linkage]);
    read.parameters = parameters();
    if (is_kernel) {  // its parameters are in the launch's buffer
      read.size = std::exchange(read.frame_size, 0);
      for (auto &[name, parameter] : scopes.back()) parameter.kind = Operand::symbol, parameter.target = &arguments;
    }
    while (peek() != "{" && peek() != ";") {
      string_view directive = next();
      if (directive == ".pragma") skip_past(";");
      if (directive == ".maxntid" || directive == ".reqntid")
        for (read.max_threads = number(); accept(",");) read.max_threads *= number();
    }
    if (next() == "{") {
      block();
      read.code.push_back({Op::ret_});
      Ranking{read.code};
      read.name = symbol->name, read.module = &module, read.address = u64(symbol);
      if (!symbol->kind) *symbol = std::move(read), functions[symbol->address] = symbol;
      if (is_kernel) module.by_name.emplace(symbol->name, symbol);
    }
    scopes.pop_back();
  }

 public:
  static inline Symbol &arguments = *new Symbol{Symbol::variable};  // of the running kernel

  explicit Parser(Module &module) : module(module), tokens(tokens_of(module.text.c_str())) {
    if (peek() != ".version") throw "not PTX";
    while (at < tokens.size()) {
      bool is_extern = accept(".extern");
      size_t linkage = is_extern || accept(".visible") || accept(".weak") || accept(".common") ? 0 : 1;
      if (accept("\f")) scopes[1].clear();
      else if (accept(".version") || accept(".address_size") || accept(".target") || accept(",")) next();
      else if (accept(".section")) skip_past("}");
      else if (accept(".pragma")) skip_past(";");
      else if (peek() == ".entry" || peek() == ".func") function(next() == ".entry", linkage);
      else if (is_among(peek(), {".global", ".const", ".shared"})) declarations(scopes[linkage], is_extern);
      else unsupported(peek());
    }
    for (auto &[address, size, shift, value] : initializers) {
      u64 bits = (value.value + (value.target ? value.target->address : 0)) >> shift;
      memcpy((void *)address, &bits, size);
    }
  }
};
