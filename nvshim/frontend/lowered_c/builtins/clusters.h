/* Thread block clusters, from sm_90. */

NVSHIM_BUILTIN __nvshim_u32 __nv_isClusterShared_impl(const void *p) {
  return __nvvm_isspacep_shared_cluster(p);
}
/* Not the intrinsic, whose result LLVM takes to be apart from the block's own memory. */
NVSHIM_BUILTIN void *__nv_cluster_map_shared_rank_impl(const void *p, __nvshim_u32 rank) {
  void *mapped;
  __asm__("mapa.u64 %0, %1, %2;" : "=l"(mapped) : "l"(p), "r"(rank));
  return mapped;
}
NVSHIM_BUILTIN __nvshim_u32 __nv_cluster_query_shared_rank_impl(const void *p) {
  return __nvvm_getctarank((void *)p);
}

/* The toolkit's own spelling. */
NVSHIM_BUILTIN __nvshim_u32 __nv_clusterDimIsSpecifed_impl(void) {
  return __nvvm_is_explicit_cluster();
}
NVSHIM_BUILTIN __nvshim_u32 __nv_clusterRelativeBlockRank_impl(void) {
  return __nvvm_read_ptx_sreg_cluster_ctarank();
}
NVSHIM_BUILTIN __nvshim_u32 __nv_clusterSizeInBlocks_impl(void) {
  return __nvvm_read_ptx_sreg_cluster_nctarank();
}

#define NVSHIM_CLUSTER_VECTOR(name, special_register)                                         \
  NVSHIM_BUILTIN void __nv_##name##_impl(__nvshim_u32 *x, __nvshim_u32 *y, __nvshim_u32 *z) { \
    *x = __nvvm_read_ptx_sreg_##special_register##_x();                                       \
    *y = __nvvm_read_ptx_sreg_##special_register##_y();                                       \
    *z = __nvvm_read_ptx_sreg_##special_register##_z();                                       \
  }

NVSHIM_CLUSTER_VECTOR(clusterDim, cluster_nctaid)
NVSHIM_CLUSTER_VECTOR(clusterRelativeBlockIdx, cluster_ctaid)
NVSHIM_CLUSTER_VECTOR(clusterGridDimInClusters, nclusterid)
NVSHIM_CLUSTER_VECTOR(clusterIdx, clusterid)

NVSHIM_BUILTIN void __nv_cluster_barrier_arrive_impl(void) { __nvvm_barrier_cluster_arrive(); }
NVSHIM_BUILTIN void __nv_cluster_barrier_arrive_relaxed_impl(void) {
  __nvvm_barrier_cluster_arrive_relaxed();
}
NVSHIM_BUILTIN void __nv_cluster_barrier_wait_impl(void) { __nvvm_barrier_cluster_wait(); }
NVSHIM_BUILTIN void __nv_threadfence_cluster_impl(void) { __nvvm_fence_sc_cluster(); }
