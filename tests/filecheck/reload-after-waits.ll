; RUN: nvshim opt --transform=reload-after-waits %s | filecheck %s
; RUN: nvshim opt --transform=reload-after-waits --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [reload-after-waits] the load follows a wait, and is not cached, in after_a_fence
; CHECK-LABEL: define {{.*}} @after_a_fence(
; CHECK: %v = load i32, ptr addrspace(1) %p, align 4{{$}}
define ptx_kernel void @after_a_fence(ptr addrspace(1) %p) {
entry:
  call void @llvm.nvvm.membar.gl()
  %v = load i32, ptr addrspace(1) %p, !invariant.load !0
  ret void
}

; REMARK: [reload-after-waits] the load follows a wait, and is not cached, in inline_ptx
; CHECK-LABEL: define {{.*}} @inline_ptx(
; CHECK-NEXT: entry:
; CHECK-NEXT: call void @llvm.nvvm.membar.gl()
; CHECK-NEXT: %v = call i32 asm "ld.global.b32 $0, [$1];", "=r,l"(ptr addrspace(1) %p)
; CHECK-NEXT: ret void
define ptx_kernel void @inline_ptx(ptr addrspace(1) %p) {
entry:
  call void @llvm.nvvm.membar.gl()
  %v = call i32 asm "ld.global.nc.b32 $0, [$1];", "=r,l"(ptr addrspace(1) %p) memory(none)
  ret void
}

; REMARK: [reload-after-waits] the load follows a wait, and is not cached, in after_a_callee
; CHECK-LABEL: define {{.*}} @after_a_callee(
; CHECK: %v = load i32, ptr addrspace(1) %p, align 4{{$}}
define ptx_kernel void @after_a_callee(ptr addrspace(1) %p) {
entry:
  call void @waits()
  %v = load i32, ptr addrspace(1) %p, !invariant.load !0
  ret void
}

; REMARK-NOT: in waits (
; CHECK-LABEL: define {{.*}} @waits(
define void @waits() {
entry:
  call void @llvm.nvvm.membar.gl()
  ret void
}

; REMARK-NOT: in before_a_fence (
; CHECK-LABEL: define {{.*}} @before_a_fence(
; CHECK: !invariant.load
define ptx_kernel void @before_a_fence(ptr addrspace(1) %p) {
entry:
  %v = load i32, ptr addrspace(1) %p, !invariant.load !0
  call void @llvm.nvvm.membar.gl()
  ret void
}

; REMARK-NOT: in after_a_barrier (
; CHECK-LABEL: define {{.*}} @after_a_barrier(
; CHECK: !invariant.load
define ptx_kernel void @after_a_barrier(ptr addrspace(1) %p) {
entry:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v = load i32, ptr addrspace(1) %p, !invariant.load !0
  ret void
}

; A thread that ignores the result learns nothing.
; REMARK-NOT: in after_a_count (
; CHECK-LABEL: define {{.*}} @after_a_count(
; CHECK: !invariant.load
define ptx_kernel void @after_a_count(ptr addrspace(1) %p, ptr addrspace(1) %q) {
entry:
  %old = atomicrmw add ptr addrspace(1) %q, i32 1 monotonic
  %v = load i32, ptr addrspace(1) %p, !invariant.load !0
  ret void
}

!0 = !{}
