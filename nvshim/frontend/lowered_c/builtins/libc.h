/* The C library that device code has. The driver supplies the functions declared here. */

void *malloc(__nvshim_size);
void free(void *);
void *__cuda_syscall_aligned_malloc(__nvshim_size size, __nvshim_size alignment);
int vprintf(const char *format, void *arguments);
__attribute__((noreturn)) void __assertfail(const char *condition, const char *file,
                                            __nvshim_u32 line, const char *function,
                                            __nvshim_size character_size);

NVSHIM_BUILTIN void *__nv_aligned_device_malloc_impl(__nvshim_size size, __nvshim_size alignment) {
  return __cuda_syscall_aligned_malloc(size, alignment);
}

NVSHIM_BUILTIN __attribute__((noreturn)) void __assert_fail(const char *condition, const char *file,
                                                            __nvshim_u32 line,
                                                            const char *function) {
  __assertfail(condition, file, line, function, 1);
}

/* Functions and not macros: clang would trust the alignment of an argument's type, and nvcc
 * does not. */
NVSHIM_BUILTIN void *memcpy(void *to, const void *from, __nvshim_size size) {
  return __builtin_memcpy(to, from, size);
}
NVSHIM_BUILTIN void *memset(void *to, int byte, __nvshim_size size) {
  return __builtin_memset(to, byte, size);
}

/* Applies each(name, argument) to up to 85 arguments, with a new name for each. */
#define NVSHIM_EACH(each, ...) __VA_OPT__(NVSHIM_SCAN64(NVSHIM_STEP(each, __nvshim_, __VA_ARGS__)))
#define NVSHIM_STEP(each, name, first, ...) \
  each(name, first) __VA_OPT__(NVSHIM_NEXT NVSHIM_LATER(each, name##_, __VA_ARGS__))
#define NVSHIM_NEXT() NVSHIM_STEP
#define NVSHIM_LATER ()
#define NVSHIM_SCAN64(...) NVSHIM_SCAN16(NVSHIM_SCAN16(NVSHIM_SCAN16(NVSHIM_SCAN16(__VA_ARGS__))))
#define NVSHIM_SCAN16(...) NVSHIM_SCAN4(NVSHIM_SCAN4(NVSHIM_SCAN4(NVSHIM_SCAN4(__VA_ARGS__))))
#define NVSHIM_SCAN4(...) NVSHIM_SCAN(NVSHIM_SCAN(NVSHIM_SCAN(NVSHIM_SCAN(__VA_ARGS__))))
#define NVSHIM_SCAN(...) __VA_ARGS__

/* printf's arguments go into a buffer, promoted and aligned to their size. clang's own printf
 * takes no structs, and programs do pass a half or a vector by mistake. */
#define NVSHIM_PROMOTED(x)                                                                  \
  __typeof__(_Generic((x), float: 0.0, char: 0, signed char: 0, unsigned char: 0, short: 0, \
                      unsigned short: 0, _Bool: 0, default: (x)))
#define NVSHIM_PRINTF_VALUE(name, x) __attribute__((nodebug)) __auto_type name = (x);
#define NVSHIM_PRINTF_FIELD(name, x) \
  NVSHIM_PROMOTED(name) name __attribute__((aligned(sizeof(name) & -sizeof(name) ?: 1)));
#define NVSHIM_PRINTF_STORE(name, x) __nvshim_buffer.name = name;
#define NVSHIM_PRINTF_BUFFER(...)                               \
  NVSHIM_EACH(NVSHIM_PRINTF_VALUE, __VA_ARGS__)                 \
  __attribute__((nodebug, uninitialized, aligned(8))) struct {  \
    NVSHIM_EACH(NVSHIM_PRINTF_FIELD, __VA_ARGS__)               \
  } __nvshim_buffer;                                            \
  NVSHIM_EACH(NVSHIM_PRINTF_STORE, __VA_ARGS__)

NVSHIM_BUILTIN int __nvshim_vprintf(const char *format, void *arguments) {
  return vprintf(format, arguments);
}

/* For a program that takes printf's address. */
static __attribute__((nodebug, unused)) int printf(const char *format, ...) {
  __builtin_va_list arguments;
  __builtin_va_start(arguments, format);
  return vprintf(format, arguments);
}

#define printf(format, ...)                                              \
  ({                                                                     \
    __attribute__((nodebug)) const char *__nvshim_format = (format);     \
    __VA_OPT__(NVSHIM_PRINTF_BUFFER(__VA_ARGS__))                        \
    __nvshim_vprintf(__nvshim_format, __VA_OPT__(&__nvshim_buffer +) 0); \
  })

/* The lowered C spells va_list as the x86-64 host does: an array of one 24-byte struct. */
typedef struct {
  __builtin_va_list next;
  char unused[16];
} __nvshim_va_list[1];

#define __builtin_va_list __nvshim_va_list
#define __builtin_va_start(list, last) __builtin_va_start((list)->next, last)
#define __builtin_va_arg(list, type) __builtin_va_arg((list)->next, type)
#define __builtin_va_copy(to, from) __builtin_va_copy((to)->next, (from)->next)
#define __builtin_va_end(list) __builtin_va_end((list)->next)
