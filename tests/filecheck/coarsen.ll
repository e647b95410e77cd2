; RUN: nvshim opt --transform=coarsen %s | filecheck %s
; RUN: nvshim opt --transform=coarsen --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; The empty assembly is where `specialize` has tested that the factor divides the grid.

; REMARK: each block does the work of 2 along x, in rows
; CHECK-LABEL: define {{.*}} @rows(
; CHECK: [[SHARE:%.*]] = udiv i32 {{.*}}, 2
; CHECK: icmp uge i32 {{.*}}, [[SHARE]]
; CHECK: ret void
; CHECK: [[OTHER:%.*]] = add nuw nsw i32 %block,
; CHECK: %x = load float
; CHECK-NOT: load float
; CHECK: getelementptr float, ptr %p, i32 [[OTHER]]
; CHECK-COUNT-2: store float %root
; CHECK-NOT: specialized
define ptx_kernel void @rows(ptr %p, ptr readonly byval(float) %s) #0 {
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %x = load float, ptr %s
  %root = call float @llvm.sqrt.f32(float %x)
  %at = getelementptr float, ptr %p, i32 %block
  store float %root, ptr %at
  ret void
}

; REMARK: missed: it has no specialised body, in general
; CHECK-LABEL: define {{.*}} @general(
; CHECK-NOT: nctaid
define ptx_kernel void @general(ptr %p) #0 {
  store i32 1, ptr %p
  ret void
}

; REMARK: missed: a branch depends on the block's index, in early_return
; CHECK-LABEL: define {{.*}} @early_return(
; CHECK-NOT: nctaid
define ptx_kernel void @early_return(ptr %p) #0 {
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %is_in = icmp ult i32 %block, 3
  br i1 %is_in, label %work, label %end
work:
  store i32 1, ptr %p
  br label %end
end:
  ret void
}

; REMARK: missed: it synchronises, or makes a call that may do so or read the index, in barrier
; CHECK-LABEL: define {{.*}} @barrier(
; CHECK-NOT: nctaid
define ptx_kernel void @barrier(ptr %p) #0 {
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  ret void
}

; REMARK: missed: it synchronises, or makes a call that may do so or read the index, in atomic
; CHECK-LABEL: define {{.*}} @atomic(
; CHECK-NOT: nctaid
define ptx_kernel void @atomic(ptr %p) #0 {
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %old = atomicrmw add ptr %p, i32 1 monotonic
  ret void
}

; REMARK: missed: it synchronises, or makes a call that may do so or read the index, in grid_wait
; CHECK-LABEL: define {{.*}} @grid_wait(
; CHECK-NOT: nctaid
define ptx_kernel void @grid_wait(ptr %p) #0 {
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  br label %poll
poll:
  %seen = load volatile i1, ptr %p
  br i1 %seen, label %end, label %poll
end:
  ret void
}

; REMARK: missed: it has shared memory, in shared
; CHECK-LABEL: define {{.*}} @shared(
; CHECK-NOT: nctaid
define ptx_kernel void @shared(ptr %p) #0 {
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  store i32 1, ptr addrspace(3) @tile
  ret void
}

; REMARK: missed: it has local memory, in local
; CHECK-LABEL: define {{.*}} @local(
; CHECK-NOT: nctaid
define ptx_kernel void @local(ptr %p) #0 {
  %own = alloca i32
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  store i32 1, ptr %own
  ret void
}

; REMARK: missed: each thread changes its own copy of an argument, in own_argument
; CHECK-LABEL: define {{.*}} @own_argument(
; CHECK-NOT: nctaid
define ptx_kernel void @own_argument(ptr byval(i32) %s) #0 {
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  store i32 %block, ptr %s
  ret void
}

; REMARK: missed: it synchronises, or makes a call that may do so or read the index, in index_in_callee
; CHECK-LABEL: define {{.*}} @index_in_callee(
; CHECK-NOT: nctaid
define ptx_kernel void @index_in_callee(ptr %p) #0 {
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %v = call i32 @index()
  store i32 %v, ptr %p
  ret void
}

; REMARK: missed: it synchronises, or makes a call that may do so or read the index, in unseen_callee
; CHECK-LABEL: define {{.*}} @unseen_callee(
; CHECK-NOT: nctaid
define ptx_kernel void @unseen_callee(ptr %p) #0 {
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %v = call i32 @elsewhere()
  store i32 %v, ptr %p
  ret void
}

; REMARK: missed: it synchronises, or makes a call that may do so or read the index, in hoisted_register
; CHECK-LABEL: define {{.*}} @hoisted_register(
; CHECK-NOT: nctaid
define ptx_kernel void @hoisted_register(ptr %p) #0 {
  %v = call i32 @llvm.nvvm.read.ptx.sreg.clusterid.x()
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  store i32 %v, ptr %p
  ret void
}

; REMARK: missed: it shares its start with the general body, in hoisted_load
; CHECK-LABEL: define {{.*}} @hoisted_load(
; CHECK-NOT: nctaid
define ptx_kernel void @hoisted_load(ptr %p) #0 {
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %at = getelementptr i32, ptr %p, i32 %block
  %v = load i32, ptr %at
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  store i32 %v, ptr %p
  ret void
}

; REMARK: each thread does the work of 2 along y, in threads
; CHECK-LABEL: define {{.*}} @threads(
; CHECK: sreg.ntid.y
; CHECK: icmp uge i32
; CHECK: ret void
; CHECK-COUNT-2: store i32 %{{.*}}, ptr addrspace(3)
; CHECK-NEXT: barrier.cta.sync
; CHECK-NEXT: %common = load
; CHECK-NEXT: getelementptr
; CHECK-NEXT: getelementptr
; CHECK-COUNT-2: store i32 %common
define ptx_kernel void @threads(ptr %p) #1 {
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %row = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %own = getelementptr i32, ptr addrspace(3) @tile, i32 %row
  store i32 %row, ptr addrspace(3) %own
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %common = load i32, ptr addrspace(3) @tile
  %at = getelementptr i32, ptr %p, i32 %row
  store i32 %common, ptr %at
  ret void
}

; REMARK: missed: it synchronises, or makes a call that may do so or read the index, in counted_barrier
; CHECK-LABEL: define {{.*}} @counted_barrier(
; CHECK-NOT: ntid
define ptx_kernel void @counted_barrier(ptr %p) #1 {
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  call void @llvm.nvvm.barrier.cta.sync.aligned.count(i32 1, i32 64)
  ret void
}

; REMARK: missed: a branch depends on the thread's index, in first_row
; CHECK-LABEL: define {{.*}} @first_row(
; CHECK-NOT: ntid
define ptx_kernel void @first_row(ptr %p) #1 {
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %row = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %is_first = icmp eq i32 %row, 0
  br i1 %is_first, label %work, label %end
work:
  store i32 1, ptr %p
  br label %end
end:
  ret void
}

; CHECK-LABEL: define {{.*}} @index(
define i32 @index() memory(none) {
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  ret i32 %block
}

declare i32 @elsewhere() memory(none)
@tile = addrspace(3) global i32 undef
attributes #0 = { "nvshim-coarsen"="x*2" }
attributes #1 = { "nvshim-coarsen"="thread.y*2" }
