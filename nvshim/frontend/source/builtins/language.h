/* Compiler builtins, which the lowered C prints without "__builtin_" and without a declaration.
 * They are macros, so that a program may use these ordinary words as names of its own. */

/* Through a function, because clang drops an assumption that holds a call. */
NVSHIM_BUILTIN void __nvshim_assume(_Bool condition) { __builtin_assume(condition); }

#define assume(condition) __nvshim_assume(condition)
#define assume_aligned(...) __builtin_assume_aligned(__VA_ARGS__)
#define unreachable() __builtin_unreachable()
#define alloca(size) __builtin_alloca_with_align(size, 128)
