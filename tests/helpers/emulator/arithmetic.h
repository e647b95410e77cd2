// The instructions that only compute. Values are bit patterns; those above a type's width mean nothing.

static u64 low_bits(u64 value, u32 count) { return count >= 64 ? value : value & ((1ull << count) - 1); }

static i128 integer_of(u64 bits, Type type) {
  if (type.kind != 's') return low_bits(bits, type.bits);
  return int64_t(bits << (64 - type.bits)) >> (64 - type.bits);
}

static i128 saturated(i128 value, Type type) {
  i128 end = i128(1) << (type.bits - (type.kind == 's'));
  return std::clamp(value, type.kind == 's' ? -end : 0, end - 1);
}

static double real_of(u64 bits, Type type, bool flushes = false) {
  if (type.bits == 64) return (double &)bits;
  if (type.kind == 'f' && type.bits == 16) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                 : ldexp(fraction + (exponent ? 1024 : 0), std::max(exponent, 1) - 25);
    return bits & 0x8000 ? -size : size;
  }
  if (type.kind == 'h') bits <<= 16;
  if (flushes && !(bits & 0x7f800000)) bits &= 0x80000000;
  return (float &)bits;
}

// Rounds in the processor's current mode.
static u64 bits_of(long double value, Type type, bool flushes = false) {
  if (type.bits == 64) { double wide = value; return (u64 &)wide; }
  if (std::isnan(value)) return low_bits(-1, type.bits - 1);
  if (type.bits == 16 && value != 0 && std::isfinite(value)) {
    int unit = type.kind == 'h' ? std::max(ilogbl(value), -126) - 7 : std::max(ilogbl(value), -14) - 10;
    value = ldexpl(nearbyintl(ldexpl(value, -unit)), unit);
  }
  // Scaled up, a half overflows where a float does; scaled down, the float's exponent reads as the half's.
  if (type.kind == 'f' && type.bits == 16) value = float(value * 0x1p112L) * 0x1p-224L;
  float narrow = value;
  u32 bits = (u32 &)narrow, size = bits & 0x7fffffff;
  if (type.bits == 32) return flushes && size < 0x800000 ? bits - size : bits;
  return type.kind == 'h' ? bits >> 16 : (bits - size) >> 16 | std::min(size >> 13, 0x7c00u);
}

static u64 real_result(const Instruction &it, long double value) {
  if (it.has(Mod::sat_)) value = value > 0 ? std::min(value, 1.0L) : 0;
  if (it.has(Mod::relu_) && value < 0) value = 0;
  return bits_of(value, it.type, it.has(Mod::ftz_));
}

struct Rounding {
  int mode;
  explicit Rounding(const Instruction &it)
      : mode(it.has(Mod::rz_) || it.has(Mod::rzi_)   ? FE_TOWARDZERO
             : it.has(Mod::rm_) || it.has(Mod::rmi_) ? FE_DOWNWARD
             : it.has(Mod::rp_) || it.has(Mod::rpi_) ? FE_UPWARD : FE_TONEAREST) {
    if (mode != FE_TONEAREST) fesetround(mode);
  }
  ~Rounding() { if (mode != FE_TONEAREST) fesetround(FE_TONEAREST); }
};

static u64 convert(const Instruction &it, u64 bits) {
  Rounding rounding(it);
  if (!it.source.is_float()) {
    i128 value = integer_of(bits, it.source);
    if (it.type.is_float()) return real_result(it, value);
    return integer_of(it.has(Mod::sat_) ? saturated(value, it.type) : value, it.type);
  }
  double value = real_of(bits, it.source, it.has(Mod::ftz_));
  if (it.has(Mod::rni_) || it.has(Mod::rzi_) || it.has(Mod::rmi_) || it.has(Mod::rpi_)) value = nearbyint(value);
  if (it.type.is_float()) return real_result(it, value);
  if (std::isnan(value)) return it.source.bits == 64 || it.type.bits == 64 ? 1ull << (it.type.bits - 1) : 0;
  return saturated(std::clamp(value, -0x1p65, 0x1p65), it.type);
}

static bool compare(const Instruction &it, u64 x, u64 y) {
  auto value = [&](u64 bits) -> long double {
    if (it.source.is_float()) return real_of(bits, it.source, it.has(Mod::ftz_));
    return it.source.kind == 's' ? (long double)int64_t(integer_of(bits, it.source)) : low_bits(bits, it.source.bits);
  };
  if (it.source.is_pair) unsupported(it.text);
  long double a = value(x), b = value(y);
  enum { LESS = 1, EQUAL = 2, MORE = 4, UNORDERED = 8 };
  static const u8 accepted[] = {2, 5, 1, 3, 4, 6, 10, 13, 9, 11, 12, 14, 7, 8, 1, 3, 4, 6};  // Mod::eq_ to hs_
  return accepted[__builtin_ctzll(u64(it.modifiers))] & (a < b ? LESS : a == b ? EQUAL : a > b ? MORE : UNORDERED);
}

template <class Real> static Real real_operation(const Instruction &it, Real a, Real b, Real c) {
  switch (it.op) {
    case Op::add_: return a + b;
    case Op::sub_: return a - b;
    case Op::mul_: return a * b;
    case Op::div_: return it.has(Mod::approx_) && std::fabs(b) > 0x1p126 ? a * (0 / b) : a / b;
    case Op::fma_: case Op::mad_: return std::fma(a, b, c);
    case Op::rcp_: return 1 / a;
    case Op::sqrt_: return std::sqrt(a);
    case Op::rsqrt_: return 1 / sqrt(a);
    case Op::ex2_: return exp2(a);
    case Op::lg2_: return log2(a);
    case Op::sin_: return sin(a);
    case Op::cos_: return cos(a);
    case Op::tanh_: return tanh(a);
    case Op::neg_: return -a;
    case Op::abs_: return std::fabs(a);
    case Op::min_: case Op::max_:
      if (std::isnan(a) || std::isnan(b)) return it.has(Mod::NaN_) ? NAN : std::isnan(a) ? b : a;
      return (a == b ? std::signbit(a) : a < b) == (it.op == Op::min_) ? a : b;
    default: unsupported(it.text);
  }
}

static u64 real_arithmetic(const Instruction &it, u64 x, u64 y, u64 z) {
  auto real = [&](u64 bits) { return real_of(bits, it.type, it.has(Mod::ftz_)); };
  if (it.op == Op::copysign_) return (x & 1ull << (it.type.bits - 1)) | low_bits(y, it.type.bits - 1);
  if (it.op == Op::testp_)
    return it.has(Mod::finite_) ? std::isfinite(real(x)) : it.has(Mod::infinite_) ? std::isinf(real(x)) : std::isnan(real(x));
  Rounding rounding(it);
  if (it.type.bits == 32) return real_result(it, real_operation<float>(it, real(x), real(y), real(z)));
  return real_result(it, real_operation<double>(it, real(x), real(y), real(z)));
}

static u64 integer_arithmetic(const Instruction &it, u64 x, u64 y, u64 z, u64 w, bool &carry) {
  u32 bits = it.type.bits;
  i128 a = integer_of(x, it.type), b = integer_of(y, it.type);
  auto product = [&]() -> u64 { return a * b >> (it.has(Mod::hi_) ? bits : 0); };
  auto sum = [&](u64 left, u64 right, int sign, bool takes_carry) -> u64 {
    if (it.has(Mod::sat_)) return saturated(integer_of(left, it.type) + sign * integer_of(right, it.type), it.type);
    // A subtraction adds the complement: nvcc's 128-bit division reads the flag after one as "no borrow".
    i128 total = i128(low_bits(left, bits)) + low_bits(sign < 0 ? ~right : right, bits) + (takes_carry ? carry : sign < 0);
    if (it.has(Mod::cc_)) carry = total >> bits;
    return total;
  };
  u64 result = 0;
  switch (it.op) {
    case Op::add_: case Op::addc_: return sum(x, y, 1, it.op == Op::addc_);
    case Op::sub_: case Op::subc_: return sum(x, y, -1, it.op == Op::subc_);
    case Op::mul_: return product();
    case Op::mad_: case Op::madc_: return it.has(Mod::wide_) ? product() + z : sum(product(), z, 1, it.op == Op::madc_);
    case Op::mul24_: case Op::mad24_:
      return (integer_of(x, {it.type.kind, 24}) * integer_of(y, {it.type.kind, 24}) >> (it.has(Mod::hi_) ? 16 : 0)) + z;
    case Op::div_: return b ? a / b : -1;
    case Op::rem_: return b ? a % b : -1;
    case Op::abs_: return a < 0 ? -a : a;
    case Op::neg_: return -a;
    case Op::min_: case Op::max_:
      a = it.op == Op::min_ ? std::min(a, b) : std::max(a, b);
      return it.has(Mod::relu_) && a < 0 ? 0 : a;
    case Op::sad_: return z + (a < b ? b - a : a - b);
    case Op::and_: return a & b;
    case Op::or_: return a | b;
    case Op::xor_: return a ^ b;
    case Op::not_: return low_bits(~x, bits);
    case Op::cnot_: return !a;
    case Op::shl_: return u32(y) < bits ? x << u32(y) : 0;
    case Op::shr_: return a >> std::min(u32(y), bits);
    case Op::shf_:
      z = it.has(Mod::clamp_) ? std::min(u32(z), 32u) : z & 31;
      return (y << 32 | u32(x)) >> (it.has(Mod::l_) ? 32 - z : z);
    case Op::popc_: return __builtin_popcountll(a);
    case Op::clz_: return a ? __builtin_clzll(a) - (64 - bits) : bits;
    case Op::bfind_:
      if (a < 0) a = ~a;
      return !a ? -1 : it.has(Mod::shiftamt_) ? __builtin_clzll(a) - (64 - bits) : 63 - __builtin_clzll(a);
    case Op::bfe_: return u8(z) ? integer_of(a >> std::min<u32>(u8(y), bits), {it.type.kind, std::min<u8>(z, bits)}) : 0;
    case Op::bfi_: return u8(z) < bits ? y ^ ((y ^ x << u8(z)) & low_bits(-1, u8(w)) << u8(z)) : y;
    case Op::bmsk_:
      return it.has(Mod::clamp_) ? (a < 32 ? low_bits(-1, b) << a : 0) : low_bits(-1, y & 31) << (x & 31);
    case Op::szext_:
      y = it.has(Mod::clamp_) ? std::min(u32(y), 32u) : y & 31;
      return y ? integer_of(x, {it.type.kind, u8(y)}) : 0;
    case Op::brev_:
      for (u32 i = 0; i < bits; i++) result = result << 1 | (x >> i & 1);
      return result;
    case Op::lop3_:
      for (u32 i = 0; i < 8; i++) result |= w >> i & 1 ? (i & 4 ? x : ~x) & (i & 2 ? y : ~y) & (i & 1 ? z : ~z) : 0;
      return result;
    case Op::prmt_:
      for (u32 i = 0; i < 4; i++, z >>= 4) {
        int8_t byte = (y << 32 | u32(x)) >> 8 * (z & 7);
        result |= u64(u8(z & 8 ? byte >> 7 : byte)) << 8 * i;
      }
      return result;
    case Op::dp4a_:
      for (u32 i = 0; i < 32; i += 8) z += integer_of(x >> i, {it.type.kind, 8}) * integer_of(y >> i, {it.source.kind, 8});
      return z;
    default: unsupported(it.text);
  }
}

// What an atomic or a reduction makes of the `old` value.
static u64 combine(const Instruction &it, u64 old, u64 x) {
  if (it.type.is_float()) {
    if (!it.has(Mod::add_)) unsupported(it.text);
    auto sum = [&](int shift) { return bits_of(real_of(old >> shift, it.type) + real_of(x >> shift, it.type), it.type); };
    return it.type.is_pair ? sum(16) << 16 | sum(0) : sum(0);
  }
  i128 a = integer_of(old, it.type), b = integer_of(x, it.type);
  if (it.has(Mod::inc_)) return a >= b ? 0 : a + 1;
  if (it.has(Mod::dec_)) return !a || a > b ? b : a - 1;
  if (it.has(Mod::min_)) return std::min(a, b);
  if (it.has(Mod::max_)) return std::max(a, b);
  return it.has(Mod::and_) ? a & b : it.has(Mod::or_) ? a | b : it.has(Mod::xor_) ? a ^ b : a + b;
}
