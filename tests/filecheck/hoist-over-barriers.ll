; RUN: nvshim opt --transform=hoist-over-barriers %s | filecheck %s
; RUN: nvshim opt --transform=hoist-over-barriers --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [hoist-over-barriers] 16 bytes are loaded before this barrier, in four
; CHECK-LABEL: define {{.*}} @four(
; CHECK-NEXT: entry:
; CHECK-NEXT: %v0 = call i32 asm sideeffect "ld.global.b32 $0, [$1];", "=r,l"(ptr addrspace(1) %p)
; CHECK-NEXT: %v1 = call i32 asm sideeffect "ld.global.b32 $0, [$1];", "=r,l"(ptr addrspace(1) %p)
; CHECK-NEXT: %v2 = call i32 asm sideeffect "ld.global.b32 $0, [$1];", "=r,l"(ptr addrspace(1) %p)
; CHECK-NEXT: %v3 = call i32 asm sideeffect "ld.global.b32 $0, [$1];", "=r,l"(ptr addrspace(1) %p)
; CHECK-NEXT: call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
; CHECK-NEXT: ret void
define ptx_kernel void @four(ptr addrspace(1) noalias readonly %p) {
entry:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v0 = load i32, ptr addrspace(1) %p, align 4
  %v1 = load i32, ptr addrspace(1) %p, align 4
  %v2 = load i32, ptr addrspace(1) %p, align 4
  %v3 = load i32, ptr addrspace(1) %p, align 4
  ret void
}

; REMARK: [hoist-over-barriers] 96 bytes are loaded before this barrier, in too_many
; CHECK-LABEL: define {{.*}} @too_many(
; CHECK-COUNT-12: ld.global.b64
; CHECK-NEXT: barrier
; CHECK-NEXT: %v12 = load
define ptx_kernel void @too_many(ptr addrspace(1) noalias readonly %p) {
entry:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v0 = load i64, ptr addrspace(1) %p, align 8
  %v1 = load i64, ptr addrspace(1) %p, align 8
  %v2 = load i64, ptr addrspace(1) %p, align 8
  %v3 = load i64, ptr addrspace(1) %p, align 8
  %v4 = load i64, ptr addrspace(1) %p, align 8
  %v5 = load i64, ptr addrspace(1) %p, align 8
  %v6 = load i64, ptr addrspace(1) %p, align 8
  %v7 = load i64, ptr addrspace(1) %p, align 8
  %v8 = load i64, ptr addrspace(1) %p, align 8
  %v9 = load i64, ptr addrspace(1) %p, align 8
  %v10 = load i64, ptr addrspace(1) %p, align 8
  %v11 = load i64, ptr addrspace(1) %p, align 8
  %v12 = load i64, ptr addrspace(1) %p, align 8
  ret void
}

; ptxas finds room for so few itself.
; REMARK-NOT: in three (
; CHECK-LABEL: define {{.*}} @three(
; CHECK-NOT: ld.global
define ptx_kernel void @three(ptr addrspace(1) noalias readonly %p) {
entry:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v0 = load i32, ptr addrspace(1) %p, align 4
  %v1 = load i32, ptr addrspace(1) %p, align 4
  %v2 = load i32, ptr addrspace(1) %p, align 4
  ret void
}

; REMARK-NOT: in not_restricted (
; CHECK-LABEL: define {{.*}} @not_restricted(
; CHECK-NOT: ld.global
define ptx_kernel void @not_restricted(ptr addrspace(1) readonly %p, ptr addrspace(1) noalias readonly %other) {
entry:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v0 = load i32, ptr addrspace(1) %p, align 4
  %v1 = load i32, ptr addrspace(1) %p, align 4
  %v2 = load i32, ptr addrspace(1) %p, align 4
  %v3 = load i32, ptr addrspace(1) %p, align 4
  ret void
}

; REMARK-NOT: in written (
; CHECK-LABEL: define {{.*}} @written(
; CHECK-NOT: ld.global
define ptx_kernel void @written(ptr addrspace(1) noalias %p, ptr addrspace(1) noalias readonly %other) {
entry:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v0 = load i32, ptr addrspace(1) %p, align 4
  %v1 = load i32, ptr addrspace(1) %p, align 4
  %v2 = load i32, ptr addrspace(1) %p, align 4
  %v3 = load i32, ptr addrspace(1) %p, align 4
  ret void
}

; The program may pass one array as both.
; REMARK: [hoist-over-barriers] missed: the kernel may have written global memory by this barrier, in after_a_store
; CHECK-LABEL: define {{.*}} @after_a_store(
; CHECK-NOT: ld.global
define ptx_kernel void @after_a_store(ptr addrspace(1) noalias readonly %p, ptr addrspace(1) %out) {
entry:
  store i32 0, ptr addrspace(1) %out
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v0 = load i32, ptr addrspace(1) %p, align 4
  %v1 = load i32, ptr addrspace(1) %p, align 4
  %v2 = load i32, ptr addrspace(1) %p, align 4
  %v3 = load i32, ptr addrspace(1) %p, align 4
  ret void
}

; REMARK: [hoist-over-barriers] missed: the kernel may have written global memory by this barrier, in after_a_store_in_the_last_iteration
; CHECK-LABEL: define {{.*}} @after_a_store_in_the_last_iteration(
; CHECK-NOT: ld.global
define ptx_kernel void @after_a_store_in_the_last_iteration(ptr addrspace(1) noalias readonly %p, ptr addrspace(1) %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v0 = load i32, ptr addrspace(1) %p, align 4
  %v1 = load i32, ptr addrspace(1) %p, align 4
  %v2 = load i32, ptr addrspace(1) %p, align 4
  %v3 = load i32, ptr addrspace(1) %p, align 4
  store i32 0, ptr addrspace(1) %out
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in may_exit (
; CHECK-LABEL: define {{.*}} @may_exit(
; CHECK-NOT: ld.global
define ptx_kernel void @may_exit(ptr addrspace(1) noalias readonly %p) {
entry:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  call void asm sideeffect "exit;", ""()
  %v0 = load i32, ptr addrspace(1) %p, align 4
  %v1 = load i32, ptr addrspace(1) %p, align 4
  %v2 = load i32, ptr addrspace(1) %p, align 4
  %v3 = load i32, ptr addrspace(1) %p, align 4
  ret void
}

; REMARK-NOT: in volatile (
; CHECK-LABEL: define {{.*}} @volatile(
; CHECK-NOT: ld.global
define ptx_kernel void @volatile(ptr addrspace(1) noalias readonly %p) {
entry:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v0 = load volatile i32, ptr addrspace(1) %p, align 4
  %v1 = load volatile i32, ptr addrspace(1) %p, align 4
  %v2 = load volatile i32, ptr addrspace(1) %p, align 4
  %v3 = load volatile i32, ptr addrspace(1) %p, align 4
  ret void
}

; REMARK-NOT: in misaligned (
; CHECK-LABEL: define {{.*}} @misaligned(
; CHECK-NOT: ld.global
define ptx_kernel void @misaligned(ptr addrspace(1) noalias readonly %p) {
entry:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v0 = load i32, ptr addrspace(1) %p, align 1
  %v1 = load i32, ptr addrspace(1) %p, align 1
  %v2 = load i32, ptr addrspace(1) %p, align 1
  %v3 = load i32, ptr addrspace(1) %p, align 1
  ret void
}
