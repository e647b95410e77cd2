"""What the lowered C loses is refused with its reason, and what only resembles it is not."""

import pytest

KERNEL = "__global__ void k(long *out, int x) {{ {} }}"

REFUSED = {
    "128-bit arithmetic": ("", "out[0] = ((__int128)out[1] * out[2]) >> 64;", "128-bit"),
    "128-bit type through a trait": (
        "template <class> struct Wide { using type = unsigned __int128; };"
        "template <class T> __device__ long high(T a) {"
        "  return ((typename Wide<T>::type)a << 70) >> 66; }",
        "out[0] = high(out[1]);",
        "128-bit",
    ),
    "128-bit constant": ("constexpr __int128 big = 3;", "out[0] = big * out[1] > 0;", "128-bit"),
    "128-bit mode": (
        "typedef int wide __attribute__((mode(TI)));",
        "out[0] = (wide)out[1] * out[2] > 0;",
        "128-bit",
    ),
    "huge result": (
        "struct S { int v[2048]; }; __device__ S f(int n) { S s; s.v[n] = n; return s; }",
        "out[0] = f(out[1]).v[out[2]];",
        "returns a class of over",
    ),
    "long double member": (
        "struct S { long double d; char c; };",
        "((S *)out)->c = 1;",
        "long double",
    ),
    "packed base": (
        "struct B { long v; __device__ B() {} };struct __attribute__((packed)) P : B { char c; };",
        "((P *)out)[1].c = 1;",
        "packed class",
    ),
    "base under #pragma pack": (
        "struct B { __device__ B() {} long v; char c; };\n#pragma pack(2)\n"
        "struct P : B { char d; };",
        "((P *)out)[1].d = 1;",
        "merges another class into the packed P",
    ),
    "packed class as a base": (
        "#pragma pack(2)\nstruct B { __device__ B() {} char a; long v; char c; };\n#pragma pack()\n"
        "struct D : B { char d; };",
        "((D *)out)[1].v = 1;",
        "merges the packed class",
    ),
    "unnamed bit-field alone": (
        "struct S { long : 17; };",
        "out[0] = (long)((S *)out + x);",
        "bit-f",
    ),
    "no_unique_address": (
        "struct E {}; template <class T> struct alignas(4) S { T a; [[no_unique_address]] E e; };",
        "out[0] = (long)((S<int> *)out + x);",
        "no_unique_address",
    ),
    "alignas under #pragma pack": (
        "#pragma pack(4)\nstruct P { alignas(16) int a; };",
        "((P *)out)[1].a = 1;",
        "mixes #pragma pack",
    ),
    "packed bit-field under #pragma pack": (
        "#pragma pack(2)\nstruct __attribute__((packed)) P { long a : 35; char c; };",
        "((P *)out)[1].c = 1;",
        "bit-fields of the packed",
    ),
    "aligned class with a virtual base": (
        "struct E {}; struct alignas(64) B : virtual E {}; struct D : B { char c; };",
        "((D *)out)[1].c = 1;",
        "has virtual bases",
    ),
    "merged base that starts with padding": (
        "struct E {}; struct M : E { long v; }; struct B : E { M m; char c; };"
        "struct D : B { char d; };",
        "((D *)out)->d = ((D *)out)->m.v;",
        "starts with padding",
    ),
    "for header": ("", "for (int a = x, x = 0; x < a; x++) out[x] = a;", "`x` in k hides"),
    "dynamic shared memory": (
        "extern __shared__ int x[];",
        "out[0] = ::x[x];",
        "`x` in k hides",
    ),
    "enumerator": (
        "enum { x = 4 };",
        "switch (x) { case ::x: out[0] = 1; }",
        "`x` in k hides",
    ),
    "function pointer": (
        'extern "C" __device__ int f(int n) { return n; }'
        "__device__ int call(int (*f)(int)) { return f(1) + ::f(2); }",
        "out[0] = call((int (*)(int))out[1]);",
        "`f` in call hides",
    ),
    "NaN with a sign": (
        '__device__ float table[] = {1, -__builtin_nanf("")};',
        "out[0] = table[x];",
        "sign or payload",
    ),
    "signalling NaN": ("", '*(float *)out = __builtin_nansf("");', "sign or payload"),
    "local_maxnreg": (
        "__device__ __noinline__ __local_maxnreg__(32) int f(int n) { return n; }",
        "out[0] = f(x);",
        "register or ABI attribute",
    ),
    "nv_abi": (
        "",
        "\n#pragma nv_abi preserve_n_data(16)\nout[0] = ((int (*)())out[1])();",
        "register or ABI attribute",
    ),
    "struct to a variadic function": (
        "#include <cstdarg>\n__device__ int f(int n, ...) {"
        "  va_list all; va_start(all, n); return va_arg(all, int2).y; }",
        "out[0] = f(1, make_int2(x, x));",
        "variadic",
    ),
    "union with a gap": (
        "union U { struct { char c; long v; } s; char bytes[16]; };"
        "__device__ __noinline__ long f(U u) { return u.bytes[3]; }",
        "out[0] = f(*(U *)out);",
        "union",
    ),
    "rows of an empty class": (
        "struct E {}; __device__ E rows[2][3];",
        "out[0] = (long)rows[1];",
        "empty class",
    ),
    "host function": (
        "int host(); template <class T> __host__ __device__ T both(T n) { return n + host(); }",
        "out[0] = x ? both(x) : 0;",
        "_Z4hostv",
    ),
}

ACCEPTED = """
#include <cmath>
#include <cuda/std/bit>
#include <limits>
unsigned __int128 on_host(unsigned __int128 n) { return n * n; }
struct Either { union { long halves[2]; unsigned __int128 whole; }; };
struct Shape { dim3 blockDim; int warpSize; };
struct __attribute__((packed)) Packed { char c; int i; };
__device__ int first(int *cache) { return cache[0]; }
__global__ void shares(int *out) {
  extern __shared__ int cache[];
  *out = first(cache + 1);
}
__global__ void k(long long *out, int i, Either e, Shape s, Packed p, int restrict) {
  out[0] = e.halves[1] + s.blockDim.x + s.warpSize + p.i + restrict;
  for (int i = 0; i < 3; i++) for (int i = 1; i < 2; i++) out[i]++;
  ((float *)out)[8] = NAN;
  ((double *)out)[9] = std::numeric_limits<double>::quiet_NaN();
}
"""


@pytest.mark.parametrize("name", REFUSED)
def test_loss_is_refused_with_its_reason(name, tmp_path, shim):
    declarations, body, reason = REFUSED[name]
    (tmp_path / "a.cu").write_text(f"{declarations}\n{KERNEL.format(body)}\n")
    result = shim("-w", "-arch=sm_90", "-ptx", "a.cu", "--nvshim-frontend=source", check=False)
    assert result.returncode != 0
    assert reason in result.stderr.partition("cannot compile this faithfully: ")[2]
    assert not (tmp_path / "a.ptx").exists()


def test_lookalikes_are_accepted(tmp_path, shim):
    (tmp_path / "a.cu").write_text(ACCEPTED)
    shim("--expt-relaxed-constexpr", "-ptx", "a.cu", "--nvshim-frontend=source")
    assert ".param .align 16 .b8 _Z1kPxi6Either5Shape6Packedi_param_2[16]" in (
        (tmp_path / "a.ptx").read_text()
    )


def test_variadic_function_is_not_shared_with_other_units(tmp_path, shim):
    (tmp_path / "a.cu").write_text("__device__ int f(int n, ...) { return n; }")
    result = shim("-rdc=true", "-ptx", "a.cu", "--nvshim-frontend=source", check=False)
    assert "shares a variadic function" in result.stderr
