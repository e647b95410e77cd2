; RUN: nvshim opt --transform=relax-restrict %s | filecheck %s
; RUN: nvshim opt --transform=relax-restrict --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; A block's own barrier is no wait for another.
; REMARK: [relax-restrict] parameter 1 is only read, in read
; CHECK-LABEL: define {{.*}} @read(
; CHECK-SAME: ptr noalias readonly captures(none) %p
; CHECK-NOT: {restrict}
; CHECK: ret void
define ptx_kernel void @read(ptr noalias %p) {
entry:
  call void asm sideeffect "", "l,~{restrict}"(ptr %p)
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %q = getelementptr i32, ptr %p, i32 1
  %v = load i32, ptr %q
  ret void
}

; REMARK: [relax-restrict] parameter 1 is only read, in read_by_a_callee
; CHECK-LABEL: define {{.*}} @read_by_a_callee(
; CHECK-SAME: ptr noalias readonly captures(none) %p
; CHECK-NOT: {restrict}
; CHECK: ret void
define ptx_kernel void @read_by_a_callee(ptr noalias %p) {
entry:
  call void asm sideeffect "", "l,~{restrict}"(ptr %p)
  call void @reads(ptr %p)
  ret void
}

; REMARK: [relax-restrict] parameter 1 is only read, in read_before_a_wait
; CHECK-LABEL: define {{.*}} @read_before_a_wait(
; CHECK-SAME: ptr noalias readonly captures(none) %p
; CHECK-NOT: {restrict}
; CHECK: ret void
define ptx_kernel void @read_before_a_wait(ptr noalias %p) {
entry:
  call void asm sideeffect "", "l,~{restrict}"(ptr %p)
  %v = load i32, ptr %p
  call void @llvm.nvvm.membar.gl()
  ret void
}

; REMARK-NOT: in written (
; CHECK-LABEL: define {{.*}} @written(
; CHECK-NOT: readonly
; CHECK: {restrict}
define ptx_kernel void @written(ptr noalias %p) {
entry:
  call void asm sideeffect "", "l,~{restrict}"(ptr %p)
  %q = getelementptr i32, ptr %p, i32 1
  store i32 0, ptr %q
  ret void
}

; REMARK-NOT: in published (
; CHECK-LABEL: define {{.*}} @published(
; CHECK-NOT: readonly
; CHECK: {restrict}
define ptx_kernel void @published(ptr noalias %p, ptr %to) {
entry:
  call void asm sideeffect "", "l,~{restrict}"(ptr %p)
  store ptr %p, ptr %to
  ret void
}

; REMARK-NOT: in atomic (
; CHECK-LABEL: define {{.*}} @atomic(
; CHECK-NOT: readonly
; CHECK: {restrict}
define ptx_kernel void @atomic(ptr noalias %p) {
entry:
  call void asm sideeffect "", "l,~{restrict}"(ptr %p)
  %v = atomicrmw add ptr %p, i32 1 monotonic
  ret void
}

; REMARK-NOT: in volatile (
; CHECK-LABEL: define {{.*}} @volatile(
; CHECK-NOT: readonly
; CHECK: {restrict}
define ptx_kernel void @volatile(ptr noalias %p) {
entry:
  call void asm sideeffect "", "l,~{restrict}"(ptr %p)
  %v = load volatile i32, ptr %p
  ret void
}

; REMARK-NOT: in kept_by_a_callee (
; CHECK-LABEL: define {{.*}} @kept_by_a_callee(
; CHECK-NOT: readonly
; CHECK: {restrict}
define ptx_kernel void @kept_by_a_callee(ptr noalias %p) {
entry:
  call void asm sideeffect "", "l,~{restrict}"(ptr %p)
  call void @keeps(ptr %p)
  ret void
}

; REMARK: [relax-restrict] missed: parameter 1 is read after a wait for another block, in after_a_fence
; CHECK-LABEL: define {{.*}} @after_a_fence(
; CHECK-NOT: readonly
; CHECK: {restrict}
define ptx_kernel void @after_a_fence(ptr noalias %p) {
entry:
  call void asm sideeffect "", "l,~{restrict}"(ptr %p)
  call void @llvm.nvvm.membar.gl()
  %v = load i32, ptr %p
  ret void
}

; REMARK: [relax-restrict] missed: parameter 1 is read after a wait for another block, in after_polling
; CHECK-LABEL: define {{.*}} @after_polling(
; CHECK-NOT: readonly
; CHECK: {restrict}
define ptx_kernel void @after_polling(ptr noalias %p, ptr %flag) {
entry:
  call void asm sideeffect "", "l,~{restrict}"(ptr %p)
  br label %poll
poll:
  %done = load volatile i1, ptr %flag
  br i1 %done, label %end, label %poll
end:
  %v = load i32, ptr %p
  ret void
}

declare void @reads(ptr readonly captures(none)) memory(argmem: read)
declare void @keeps(ptr readonly) memory(argmem: read)
