/* Surface reads and writes, renamed as the texture fetches are. They move unformatted bytes, so
 * only the size of the element matters. */

#define NVSHIM_READ(geometry, type, mode, registers, address, outputs, ...)    \
  __asm__ volatile("suld.b." geometry type mode " " registers ", " address ";" \
                   : outputs("=") : __VA_ARGS__)
#define NVSHIM_WRITE(geometry, type, mode, registers, address, inputs, ...)    \
  __asm__ volatile("sust.b." geometry type mode " " address ", " registers ";" \
                   : : inputs(""), __VA_ARGS__)

/* The element's registers. PTX has none of 8 bits. */
#define NVSHIM_HALF_WORD(use) use "h"(__nvshim_element.half)
#define NVSHIM_ONE_WORD(use) use "r"(__nvshim_element.words[0])
#define NVSHIM_TWO_WORDS(use) NVSHIM_ONE_WORD(use), use "r"(__nvshim_element.words[1])
#define NVSHIM_FOUR_WORDS(use) \
  NVSHIM_TWO_WORDS(use), use "r"(__nvshim_element.words[2]), use "r"(__nvshim_element.words[3])

typedef union {
  __nvshim_u16 half;
  __nvshim_u32 words[4];
} __nvshim_surface_element;

#define NVSHIM_BY_SIZE(move, size, geometry, mode, address, ...)                                 \
  switch (size) {                                                                                \
    case 1: move(geometry, ".b8", mode, "{%0}", address, NVSHIM_HALF_WORD, __VA_ARGS__); break;  \
    case 2: move(geometry, ".b16", mode, "{%0}", address, NVSHIM_HALF_WORD, __VA_ARGS__); break; \
    case 4: move(geometry, ".b32", mode, "{%0}", address, NVSHIM_ONE_WORD, __VA_ARGS__); break;  \
    case 8:                                                                                      \
      move(geometry, ".v2.b32", mode, "{%0, %1}", address, NVSHIM_TWO_WORDS, __VA_ARGS__);       \
      break;                                                                                     \
    case 16:                                                                                     \
      move(geometry, ".v4.b32", mode, "{%0, %1, %2, %3}", address, NVSHIM_FOUR_WORDS,            \
           __VA_ARGS__);                                                                         \
  }

#define NVSHIM_BY_MODE(move, size, mode, geometry, ...)                                            \
  switch (mode) {                                                                                  \
    case cudaBoundaryModeZero: NVSHIM_BY_SIZE(move, size, geometry, ".zero", __VA_ARGS__) break;   \
    case cudaBoundaryModeClamp: NVSHIM_BY_SIZE(move, size, geometry, ".clamp", __VA_ARGS__) break; \
    case cudaBoundaryModeTrap: NVSHIM_BY_SIZE(move, size, geometry, ".trap", __VA_ARGS__) break;   \
  }

#define NVSHIM_SURFACE_READ(element, ...)                            \
  ({                                                                 \
    __nvshim_surface_element __nvshim_element = {.words = {0}};      \
    NVSHIM_BY_MODE(NVSHIM_READ, sizeof *(element), __VA_ARGS__)      \
    __builtin_memcpy(element, &__nvshim_element, sizeof *(element)); \
  })
#define NVSHIM_SURFACE_WRITE(element, ...)                           \
  ({                                                                 \
    __nvshim_surface_element __nvshim_element = {.words = {0}};      \
    __builtin_memcpy(&__nvshim_element, element, sizeof *(element)); \
    NVSHIM_BY_MODE(NVSHIM_WRITE, sizeof *(element), __VA_ARGS__)     \
  })

#define NVSHIM_SURFACE(access, element, object, mode, geometry, coordinates, ...)     \
  NVSHIM_SURFACE_##access(element, mode, geometry, "[%[surface], {" coordinates "}]", \
                          [surface] "l"(object), __VA_ARGS__)
#define NVSHIM_SURFACE_1D(access, element, object, u, mode) \
  NVSHIM_SURFACE(access, element, object, mode, "1d", "%[x]", [x] "r"(u))
#define NVSHIM_SURFACE_2D(access, element, object, u, v, mode) \
  NVSHIM_SURFACE(access, element, object, mode, "2d", "%[x], %[y]", [x] "r"(u), [y] "r"(v))
#define NVSHIM_SURFACE_3D(access, element, object, u, v, w, mode)               \
  NVSHIM_SURFACE(access, element, object, mode, "3d", "%[x], %[y], %[z], %[z]", \
                 [x] "r"(u), [y] "r"(v), [z] "r"(w))
#define NVSHIM_LAYERS_1D(access, element, object, u, l, mode) \
  NVSHIM_SURFACE(access, element, object, mode, "a1d", "%[layer], %[x]", [x] "r"(u), [layer] "r"(l))
#define NVSHIM_LAYERS_2D(access, element, object, u, v, l, mode)                     \
  NVSHIM_SURFACE(access, element, object, mode, "a2d", "%[layer], %[x], %[y], %[y]", \
                 [x] "r"(u), [y] "r"(v), [layer] "r"(l))

/* The faces of a cube map are layers. */
#define __nvshim_surf1Dread(...) NVSHIM_SURFACE_1D(READ, __VA_ARGS__)
#define __nvshim_surf1Dwrite_v2(...) NVSHIM_SURFACE_1D(WRITE, __VA_ARGS__)
#define __nvshim_surf2Dread(...) NVSHIM_SURFACE_2D(READ, __VA_ARGS__)
#define __nvshim_surf2Dwrite_v2(...) NVSHIM_SURFACE_2D(WRITE, __VA_ARGS__)
#define __nvshim_surf3Dread(...) NVSHIM_SURFACE_3D(READ, __VA_ARGS__)
#define __nvshim_surf3Dwrite_v2(...) NVSHIM_SURFACE_3D(WRITE, __VA_ARGS__)
#define __nvshim_surf1DLayeredread(...) NVSHIM_LAYERS_1D(READ, __VA_ARGS__)
#define __nvshim_surf1DLayeredwrite_v2(...) NVSHIM_LAYERS_1D(WRITE, __VA_ARGS__)
#define __nvshim_surf2DLayeredread(...) NVSHIM_LAYERS_2D(READ, __VA_ARGS__)
#define __nvshim_surf2DLayeredwrite_v2(...) NVSHIM_LAYERS_2D(WRITE, __VA_ARGS__)
#define __nvshim_surfCubemapread(...) NVSHIM_LAYERS_2D(READ, __VA_ARGS__)
#define __nvshim_surfCubemapwrite_v2(...) NVSHIM_LAYERS_2D(WRITE, __VA_ARGS__)
#define __nvshim_surfCubemapLayeredread(...) NVSHIM_LAYERS_2D(READ, __VA_ARGS__)
#define __nvshim_surfCubemapLayeredwrite_v2(...) NVSHIM_LAYERS_2D(WRITE, __VA_ARGS__)
