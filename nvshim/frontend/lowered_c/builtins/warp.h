/* Warp operations, barriers, fences and counters.
 *
 * clang has these under the same names: __syncthreads, __nvvm_barrier_sync,
 * __nvvm_barrier_sync_cnt, __nvvm_bar_warp_sync and __nvvm_fns.
 */

/* nvcc moves no memory access across a warp operation, and warp-synchronous programs rely on
 * that. LLVM's intrinsics touch no visible memory, so each gets a compiler barrier. */
NVSHIM_BUILTIN __nvshim_u32 __nvshim_ordered(__nvshim_u32 result) {
  __asm__ volatile("" ::: "memory");
  return result;
}

#define NVSHIM_SHUFFLE(mode)                                                                     \
  NVSHIM_BUILTIN __nvshim_u32 __nvvm_shfl_##mode##_sync(__nvshim_u32 mask, __nvshim_u32 value,   \
                                                        __nvshim_u32 lane, __nvshim_u32 clamp) { \
    return __nvshim_ordered(__nvvm_shfl_sync_##mode##_i32(mask, value, lane, clamp));            \
  }

NVSHIM_SHUFFLE(idx)
NVSHIM_SHUFFLE(up)
NVSHIM_SHUFFLE(down)
NVSHIM_SHUFFLE(bfly)

/* Macros, because clang's builtins have taken the names. */
#define __nvvm_vote_all_sync(mask, vote) (int)__nvshim_ordered(__nvvm_vote_all_sync(mask, vote))
#define __nvvm_vote_any_sync(mask, vote) (int)__nvshim_ordered(__nvvm_vote_any_sync(mask, vote))
#define __nvvm_vote_uni_sync(mask, vote) (int)__nvshim_ordered(__nvvm_vote_uni_sync(mask, vote))
#define __nvvm_vote_ballot_sync(mask, vote) __nvshim_ordered(__nvvm_vote_ballot_sync(mask, vote))

NVSHIM_BUILTIN __nvshim_u32 __nv_activemask_impl(void) {
  return __nvshim_ordered(__nvvm_activemask());
}

#if NVSHIM_SM < 70
NVSHIM_BUILTIN int __all(int vote) { return __nvshim_ordered(__nvvm_vote_all(vote)); }
NVSHIM_BUILTIN int __any(int vote) { return __nvshim_ordered(__nvvm_vote_any(vote)); }
NVSHIM_BUILTIN __nvshim_u32 __ballot(int vote) {
  return __nvshim_ordered(__nvvm_vote_ballot(vote));
}
#endif

#define NVSHIM_MATCH(bits)                                                                      \
  NVSHIM_BUILTIN __nvshim_u32 __match##bits##_any_sync(__nvshim_u32 mask, __nvshim_u##bits x) { \
    return __nvshim_ordered(__nvvm_match_any_sync_i##bits(mask, x));                            \
  }                                                                                             \
  NVSHIM_BUILTIN __nvshim_u32 __match##bits##_all_sync(__nvshim_u32 mask, __nvshim_u##bits x,   \
                                                       int *same) {                             \
    return __nvshim_ordered(__nvvm_match_all_sync_i##bits##p(mask, x, same));                   \
  }

#if NVSHIM_SM >= 70
NVSHIM_MATCH(32)
NVSHIM_MATCH(64)
#endif

#define NVSHIM_REDUCE(T, name, operation)                                \
  NVSHIM_BUILTIN T __reduce_##name##_impl(__nvshim_u32 mask, T value) {  \
    return __nvshim_ordered(__nvvm_redux_sync_##operation(value, mask)); \
  }

#if NVSHIM_SM >= 80
NVSHIM_REDUCE(int, add_sync_signed, add)
NVSHIM_REDUCE(int, min_sync_signed, min)
NVSHIM_REDUCE(int, max_sync_signed, max)
NVSHIM_REDUCE(__nvshim_u32, add_sync_unsigned, add)
NVSHIM_REDUCE(__nvshim_u32, min_sync_unsigned, umin)
NVSHIM_REDUCE(__nvshim_u32, max_sync_unsigned, umax)
NVSHIM_REDUCE(__nvshim_u32, and_sync_unsigned, and)
NVSHIM_REDUCE(__nvshim_u32, or_sync_unsigned, or)
NVSHIM_REDUCE(__nvshim_u32, xor_sync_unsigned, xor)
#endif

NVSHIM_BUILTIN int __syncthreads_count(int vote) { return __nvvm_bar0_popc(vote); }
NVSHIM_BUILTIN int __syncthreads_and(int vote) { return __nvvm_bar0_and(vote); }
NVSHIM_BUILTIN int __syncthreads_or(int vote) { return __nvvm_bar0_or(vote); }

NVSHIM_BUILTIN void __threadfence_block(void) { __nvvm_membar_cta(); }
NVSHIM_BUILTIN void __threadfence(void) { __nvvm_membar_gl(); }
NVSHIM_BUILTIN void __threadfence_system(void) { __nvvm_membar_sys(); }

/* Not the intrinsic, which would let the accesses being timed move out of the interval. */
NVSHIM_BUILTIN __nvshim_s64 clock64(void) {
  __nvshim_s64 cycles;
  __asm__ volatile("mov.u64 %0, %%clock64;" : "=l"(cycles) : : "memory");
  return cycles;
}
NVSHIM_BUILTIN long clock(void) { return clock64(); }

NVSHIM_BUILTIN __nvshim_u32 __pm0(void) { return __nvvm_read_ptx_sreg_pm0(); }
NVSHIM_BUILTIN __nvshim_u32 __pm1(void) { return __nvvm_read_ptx_sreg_pm1(); }
NVSHIM_BUILTIN __nvshim_u32 __pm2(void) { return __nvvm_read_ptx_sreg_pm2(); }
NVSHIM_BUILTIN __nvshim_u32 __pm3(void) { return __nvvm_read_ptx_sreg_pm3(); }

#define __prof_trigger(counter) ({ __asm__ volatile("pmevent %0;" : : "n"(counter) : "memory"); })

/* Not llvm.trap, before which LLVM deletes stores that the host could still see. */
NVSHIM_BUILTIN void __trap(void) { __asm__ volatile("trap;" ::: "memory"); }
NVSHIM_BUILTIN void __brkpt(void) { __asm__ volatile("brkpt;" ::: "memory"); }
