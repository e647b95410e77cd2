; RUN: nvshim opt --transform=hoist-loads %s | filecheck %s
; RUN: nvshim opt --transform=hoist-loads --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; Its address moves with it.
; REMARK: [hoist-loads] a load starts above a branch or slow arithmetic, in division
; CHECK-LABEL: define {{.*}} @division(
; CHECK-NEXT: entry:
; CHECK-NEXT: %q = getelementptr float, ptr addrspace(1) %p, i64 1
; CHECK-NEXT: %v = load float, ptr addrspace(1) %q, align 4
; CHECK-NEXT: %r = fdiv float %x, %x
; CHECK-NEXT: ret void
define ptx_kernel void @division(ptr addrspace(1) %p, float %x) {
entry:
  %r = fdiv float %x, %x
  %q = getelementptr float, ptr addrspace(1) %p, i64 1
  %v = load float, ptr addrspace(1) %q
  ret void
}

; REMARK: [hoist-loads] a load starts above a branch or slow arithmetic, in branch
; CHECK-LABEL: define {{.*}} @branch(
; CHECK-NEXT: entry:
; CHECK-NEXT: %v = load float, ptr addrspace(1) %p, align 4
; CHECK-NEXT: br i1 %c, label %arm, label %join
; CHECK: arm:
; CHECK-NEXT: br label %join
; CHECK: join:
; CHECK-NEXT: ret void
define ptx_kernel void @branch(ptr addrspace(1) %p, float %x, i1 %c) {
entry:
  br i1 %c, label %arm, label %join
arm:
  br label %join
join:
  %v = load float, ptr addrspace(1) %p
  ret void
}

; REMARK: [hoist-loads] a load starts above a branch or slow arithmetic, in shared_store
; CHECK-LABEL: define {{.*}} @shared_store(
; CHECK-NEXT: entry:
; CHECK-NEXT: %v = load float, ptr addrspace(1) %p, align 4
; CHECK-NEXT: %r = fdiv float %x, %x
; CHECK-NEXT: store float %r, ptr addrspace(3) %s, align 4
; CHECK-NEXT: ret void
define ptx_kernel void @shared_store(ptr addrspace(1) %p, ptr addrspace(3) %s, float %x) {
entry:
  %r = fdiv float %x, %x
  store float %r, ptr addrspace(3) %s
  %v = load float, ptr addrspace(1) %p
  ret void
}

; REMARK: [hoist-loads] a load starts above a branch or slow arithmetic, in too_many
; REMARK: [hoist-loads] missed: 64 bytes start early already, in too_many
; CHECK-LABEL: define {{.*}} @too_many(
; CHECK-NEXT: entry:
; CHECK-NEXT: %a = load <16 x float>, ptr addrspace(1) %p, align 64
; CHECK-NEXT: %r = fdiv float %x, %x
; CHECK-NEXT: %v = load float, ptr addrspace(1) %p, align 4
; CHECK-NEXT: ret void
define ptx_kernel void @too_many(ptr addrspace(1) %p, float %x) {
entry:
  %r = fdiv float %x, %x
  %a = load <16 x float>, ptr addrspace(1) %p
  %v = load float, ptr addrspace(1) %p
  ret void
}

; REMARK-NOT: in global_store (
; CHECK-LABEL: define {{.*}} @global_store(
; CHECK: %r = fdiv
; CHECK: store
; CHECK: %v = load
define ptx_kernel void @global_store(ptr addrspace(1) %p, ptr addrspace(1) %q, float %x) {
entry:
  %r = fdiv float %x, %x
  store float %r, ptr addrspace(1) %q
  %v = load float, ptr addrspace(1) %p
  ret void
}

; REMARK-NOT: in generic_store (
; CHECK-LABEL: define {{.*}} @generic_store(
; CHECK: %r = fdiv
; CHECK: store
; CHECK: %v = load
define ptx_kernel void @generic_store(ptr addrspace(1) %p, ptr %q, float %x) {
entry:
  %r = fdiv float %x, %x
  store float %r, ptr %q
  %v = load float, ptr addrspace(1) %p
  ret void
}

; REMARK-NOT: in barrier (
; CHECK-LABEL: define {{.*}} @barrier(
; CHECK: %r = fdiv
; CHECK: call void
; CHECK: %v = load
define ptx_kernel void @barrier(ptr addrspace(1) %p, float %x) {
entry:
  %r = fdiv float %x, %x
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v = load float, ptr addrspace(1) %p
  ret void
}

; REMARK-NOT: in atomic (
; CHECK-LABEL: define {{.*}} @atomic(
; CHECK: %r = fdiv
; CHECK: atomicrmw
; CHECK: %v = load
define ptx_kernel void @atomic(ptr addrspace(1) %p, ptr addrspace(3) %s, float %x) {
entry:
  %r = fdiv float %x, %x
  %old = atomicrmw add ptr addrspace(3) %s, i32 1 monotonic
  %v = load float, ptr addrspace(1) %p
  ret void
}

; REMARK-NOT: in volatile (
; CHECK-LABEL: define {{.*}} @volatile(
; CHECK: %r = fdiv
; CHECK: %v = load
define ptx_kernel void @volatile(ptr addrspace(1) %p, float %x) {
entry:
  %r = fdiv float %x, %x
  %v = load volatile float, ptr addrspace(1) %p
  ret void
}

; REMARK-NOT: in might_not_run (
; CHECK-LABEL: define {{.*}} @might_not_run(
; CHECK: %r = fdiv
; CHECK: arm:
; CHECK: %v = load
define ptx_kernel void @might_not_run(ptr addrspace(1) %p, float %x, i1 %c) {
entry:
  %r = fdiv float %x, %x
  br i1 %c, label %arm, label %join
arm:
  %v = load float, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

; REMARK-NOT: in store_in_an_arm (
; CHECK-LABEL: define {{.*}} @store_in_an_arm(
; CHECK: %r = fdiv
; CHECK: arm:
; CHECK: store
; CHECK: %v = load
define ptx_kernel void @store_in_an_arm(ptr addrspace(1) %p, float %x, i1 %c) {
entry:
  %r = fdiv float %x, %x
  br i1 %c, label %arm, label %join
arm:
  store float %r, ptr addrspace(1) %p
  br label %join
join:
  %v = load float, ptr addrspace(1) %p
  ret void
}

; REMARK-NOT: in address_from_the_result (
; CHECK-LABEL: define {{.*}} @address_from_the_result(
; CHECK: %r = fdiv
; CHECK: %v = load
define ptx_kernel void @address_from_the_result(ptr addrspace(1) %p, float %x) {
entry:
  %r = fdiv float %x, %x
  %i = bitcast float %r to i32
  %q = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %q
  ret void
}

; Dividing by a constant needs no branch.
; REMARK-NOT: in quick_division (
; CHECK-LABEL: define {{.*}} @quick_division(
; CHECK: %r = udiv
; CHECK: %v = load
define ptx_kernel void @quick_division(ptr addrspace(1) %p, i64 %x) {
entry:
  %r = udiv i64 %x, 3
  %v = load float, ptr addrspace(1) %p
  ret void
}
