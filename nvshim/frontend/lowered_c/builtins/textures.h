/* Texture fetches. __init__.py turns __nv_tex_surf_handler("__itex2D", ...) into
 * __nvshim_tex2D(...). The first argument points to the result, whose type picks the instruction.
 *
 * They are PTX because C cannot call an intrinsic that returns four values, and LLVM has none
 * for sparse textures. As under nvcc they are pure: equal fetches merge, and unused ones go.
 */

#define NVSHIM_VECTORS_OF(name, T) struct name##1: (T)0, struct name##2: (T)0, struct name##4: (T)0
#define NVSHIM_CHANNEL(texel)                                                        \
  __typeof__(_Generic(texel,                                                         \
      NVSHIM_VECTORS_OF(char, signed char), NVSHIM_VECTORS_OF(uchar, unsigned char), \
      NVSHIM_VECTORS_OF(short, short), NVSHIM_VECTORS_OF(ushort, __nvshim_u16),      \
      NVSHIM_VECTORS_OF(int, int), NVSHIM_VECTORS_OF(uint, __nvshim_u32),            \
      NVSHIM_VECTORS_OF(float, float), default: texel))

/* A fetch is dense, or sparse: then it also says whether the texels were resident. */
#define NVSHIM_DENSE(resident, instruction, operands, ...)                                        \
  __asm__(instruction " {%0, %1, %2, %3}, " operands ";"                                          \
          : "=r"(__nvshim_r), "=r"(__nvshim_g), "=r"(__nvshim_b), "=r"(__nvshim_a) : __VA_ARGS__)
#define NVSHIM_SPARSE(resident, instruction, operands, ...)                           \
  ({                                                                                  \
    __nvshim_u16 __nvshim_resident;                                                   \
    __asm__("{ .reg .pred p; " instruction " {%0, %1, %2, %3}|p, " operands "; "      \
            "selp.u16 %4, 1, 0, p; }"                                                 \
            : "=r"(__nvshim_r), "=r"(__nvshim_g), "=r"(__nvshim_b), "=r"(__nvshim_a), \
              "=h"(__nvshim_resident)                                                 \
            : __VA_ARGS__);                                                           \
    *(resident) = __nvshim_resident;                                                  \
  })

#define NVSHIM_FETCH(density, resident, result, instruction, coordinate, ...)           \
  ({                                                                                    \
    typedef NVSHIM_CHANNEL(*(result)) __nvshim_channel;                                 \
    __typeof__(+(__nvshim_channel)0) __nvshim_r, __nvshim_g, __nvshim_b, __nvshim_a;    \
    if (_Generic(__nvshim_r, float: 1, default: 0))                                     \
      NVSHIM_##density(resident, instruction ".v4.f32" coordinate, __VA_ARGS__);        \
    else if ((__nvshim_channel)-1 < 0)                                                  \
      NVSHIM_##density(resident, instruction ".v4.s32" coordinate, __VA_ARGS__);        \
    else                                                                                \
      NVSHIM_##density(resident, instruction ".v4.u32" coordinate, __VA_ARGS__);        \
    __nvshim_channel *__nvshim_channels = (__nvshim_channel *)(result);                 \
    __nvshim_channels[0] = __nvshim_r;                                                  \
    if (sizeof *(result) > sizeof(__nvshim_channel)) __nvshim_channels[1] = __nvshim_g; \
    if (sizeof *(result) > sizeof(__nvshim_channel) * 2) {                              \
      __nvshim_channels[2] = __nvshim_b;                                                \
      __nvshim_channels[3] = __nvshim_a;                                                \
    }                                                                                   \
  })

/* Coordinates by geometry. A vector of three is padded to four with its last element. */
#define NVSHIM_AT_1d "{%[x]}"
#define NVSHIM_AT_2d "{%[x], %[y]}"
#define NVSHIM_AT_3d "{%[x], %[y], %[z], %[z]}"
#define NVSHIM_AT_cube NVSHIM_AT_3d
#define NVSHIM_AT_a1d "{%[layer], %[x]}"
#define NVSHIM_AT_a2d "{%[layer], %[x], %[y], %[y]}"
#define NVSHIM_AT_acube "{%[layer], %[x], %[y], %[z]}"

/* These take a call's remaining arguments, and give operands. */
#define NVSHIM_TAKE_1d(then, u, ...) then(__VA_ARGS__) [x] "f"(u)
#define NVSHIM_TAKE_2d(then, u, v, ...) then(__VA_ARGS__) [x] "f"(u), [y] "f"(v)
#define NVSHIM_TAKE_3d(then, u, v, w, ...) then(__VA_ARGS__) [x] "f"(u), [y] "f"(v), [z] "f"(w)
#define NVSHIM_TAKE_cube NVSHIM_TAKE_3d
#define NVSHIM_TAKE_a1d(then, u, l, ...) NVSHIM_TAKE_1d(then, u, __VA_ARGS__), [layer] "r"(l)
#define NVSHIM_TAKE_a2d(then, u, v, l, ...) NVSHIM_TAKE_2d(then, u, v, __VA_ARGS__), [layer] "r"(l)
#define NVSHIM_TAKE_acube(then, u, v, w, l, ...) \
  NVSHIM_TAKE_3d(then, u, v, w, __VA_ARGS__), [layer] "r"(l)

/* The ways to choose a mipmap level: for each, its modifier, its text and its operands. */
#define NVSHIM_MODIFIER_BASE ""
#define NVSHIM_TEXT_BASE ""
#define NVSHIM_TAKE_BASE(...)

#define NVSHIM_MODIFIER_LEVEL "level."
#define NVSHIM_TEXT_LEVEL ", %[level]"
#define NVSHIM_TAKE_LEVEL(lod) [level] "f"(lod),

#define NVSHIM_MODIFIER_SLOPE1 "grad."
#define NVSHIM_TEXT_SLOPE1 ", {%[ux]}, {%[uy]}"
#define NVSHIM_TAKE_SLOPE1(dx, dy) [ux] "f"(dx), [uy] "f"(dy),

#define NVSHIM_MODIFIER_SLOPE2 "grad."
#define NVSHIM_TEXT_SLOPE2 ", {%[ux], %[vx]}, {%[uy], %[vy]}"
#define NVSHIM_TAKE_SLOPE2(dx, dy) \
  NVSHIM_TAKE_SLOPE1((dx)->x, (dy)->x) [vx] "f"((dx)->y), [vy] "f"((dy)->y),

#define NVSHIM_MODIFIER_SLOPE3 "grad."
#define NVSHIM_TEXT_SLOPE3 ", {%[ux], %[vx], %[wx], %[wx]}, {%[uy], %[vy], %[wy], %[wy]}"
#define NVSHIM_TAKE_SLOPE3(dx, dy) NVSHIM_TAKE_SLOPE2(dx, dy) [wx] "f"((dx)->z), [wy] "f"((dy)->z),

#define NVSHIM_SAMPLE(density, resident, geometry, mipmap, result, object, ...)                  \
  NVSHIM_FETCH(density, resident, result, "tex." NVSHIM_MODIFIER_##mipmap #geometry, ".f32",     \
               "[%[texture], " NVSHIM_AT_##geometry "]" NVSHIM_TEXT_##mipmap,                    \
               [texture] "l"(object), NVSHIM_TAKE_##geometry(NVSHIM_TAKE_##mipmap, __VA_ARGS__))
#define NVSHIM_TEX(...) NVSHIM_SAMPLE(DENSE, , __VA_ARGS__)

#define __nvshim_tex1D(...) NVSHIM_TEX(1d, BASE, __VA_ARGS__)
#define __nvshim_tex1DLod(...) NVSHIM_TEX(1d, LEVEL, __VA_ARGS__)
#define __nvshim_tex1DGrad(...) NVSHIM_TEX(1d, SLOPE1, __VA_ARGS__)
#define __nvshim_tex2D(...) NVSHIM_TEX(2d, BASE, __VA_ARGS__)
#define __nvshim_tex2DLod(...) NVSHIM_TEX(2d, LEVEL, __VA_ARGS__)
#define __nvshim_tex2DGrad_v2(...) NVSHIM_TEX(2d, SLOPE2, __VA_ARGS__)
#define __nvshim_tex3D(...) NVSHIM_TEX(3d, BASE, __VA_ARGS__)
#define __nvshim_tex3DLod(...) NVSHIM_TEX(3d, LEVEL, __VA_ARGS__)
#define __nvshim_tex3DGrad_v2(...) NVSHIM_TEX(3d, SLOPE3, __VA_ARGS__)
#define __nvshim_tex1DLayered(...) NVSHIM_TEX(a1d, BASE, __VA_ARGS__)
#define __nvshim_tex1DLayeredLod(...) NVSHIM_TEX(a1d, LEVEL, __VA_ARGS__)
#define __nvshim_tex1DLayeredGrad(...) NVSHIM_TEX(a1d, SLOPE1, __VA_ARGS__)
#define __nvshim_tex2DLayered(...) NVSHIM_TEX(a2d, BASE, __VA_ARGS__)
#define __nvshim_tex2DLayeredLod(...) NVSHIM_TEX(a2d, LEVEL, __VA_ARGS__)
#define __nvshim_tex2DLayeredGrad_v2(...) NVSHIM_TEX(a2d, SLOPE2, __VA_ARGS__)
#define __nvshim_texCubemap(...) NVSHIM_TEX(cube, BASE, __VA_ARGS__)
#define __nvshim_texCubemapLod(...) NVSHIM_TEX(cube, LEVEL, __VA_ARGS__)
#define __nvshim_texCubemapGrad_v2(...) NVSHIM_TEX(cube, SLOPE3, __VA_ARGS__)
#define __nvshim_texCubemapLayered(...) NVSHIM_TEX(acube, BASE, __VA_ARGS__)
#define __nvshim_texCubemapLayeredLod(...) NVSHIM_TEX(acube, LEVEL, __VA_ARGS__)
#define __nvshim_texCubemapLayeredGrad_v2(...) NVSHIM_TEX(acube, SLOPE3, __VA_ARGS__)

#define __nvshim_tex2D_sparse(result, object, x, y, resident) \
  NVSHIM_SAMPLE(SPARSE, resident, 2d, BASE, result, object, x, y)
#define __nvshim_tex2DLod_sparse(result, object, x, y, lod, resident) \
  NVSHIM_SAMPLE(SPARSE, resident, 2d, LEVEL, result, object, x, y, lod)
#define __nvshim_tex2DGrad_sparse(result, object, x, y, dx, dy, resident) \
  NVSHIM_SAMPLE(SPARSE, resident, 2d, SLOPE2, result, object, x, y, dx, dy)
#define __nvshim_tex3D_sparse(result, object, x, y, z, resident) \
  NVSHIM_SAMPLE(SPARSE, resident, 3d, BASE, result, object, x, y, z)
#define __nvshim_tex3DLod_sparse(result, object, x, y, z, lod, resident) \
  NVSHIM_SAMPLE(SPARSE, resident, 3d, LEVEL, result, object, x, y, z, lod)
#define __nvshim_tex3DGrad_sparse(result, object, x, y, z, dx, dy, resident) \
  NVSHIM_SAMPLE(SPARSE, resident, 3d, SLOPE3, result, object, x, y, z, dx, dy)
#define __nvshim_tex2DLayered_sparse(result, object, x, y, layer, resident) \
  NVSHIM_SAMPLE(SPARSE, resident, a2d, BASE, result, object, x, y, layer)
#define __nvshim_tex2DLayeredLod_sparse(result, object, x, y, layer, lod, resident) \
  NVSHIM_SAMPLE(SPARSE, resident, a2d, LEVEL, result, object, x, y, layer, lod)
#define __nvshim_tex2DLayeredGrad_sparse(result, object, x, y, layer, dx, dy, resident) \
  NVSHIM_SAMPLE(SPARSE, resident, a2d, SLOPE2, result, object, x, y, layer, dx, dy)

#define __nvshim_tex1Dfetch(result, object, index) \
  NVSHIM_FETCH(DENSE, , result, "tex.1d", ".s32", "[%4, {%5}]", "l"(object), "r"(index))

#define NVSHIM_GATHER_FROM(channel, density, resident, result, object, u, v)                    \
  NVSHIM_FETCH(density, resident, result, "tld4." channel ".2d", ".f32",                        \
               "[%[texture], " NVSHIM_AT_2d "]", [texture] "l"(object), [x] "f"(u), [y] "f"(v))
#define NVSHIM_GATHER(channel, ...)                        \
  ({                                                       \
    switch (channel) {                                     \
      case 0: NVSHIM_GATHER_FROM("r", __VA_ARGS__); break; \
      case 1: NVSHIM_GATHER_FROM("g", __VA_ARGS__); break; \
      case 2: NVSHIM_GATHER_FROM("b", __VA_ARGS__); break; \
      case 3: NVSHIM_GATHER_FROM("a", __VA_ARGS__); break; \
    }                                                      \
  })
#define __nvshim_tex2Dgather(result, object, x, y, channel) \
  NVSHIM_GATHER(channel, DENSE, , result, object, x, y)
#define __nvshim_tex2Dgather_sparse(result, object, x, y, channel, resident) \
  NVSHIM_GATHER(channel, SPARSE, resident, result, object, x, y)
