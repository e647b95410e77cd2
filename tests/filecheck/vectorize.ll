; RUN: nvshim opt --transform=vectorize %s | filecheck %s
; RUN: nvshim opt --transform=vectorize --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [vectorize] 4 loads become 1 where aligned, in loads
; CHECK-LABEL: define {{.*}} @loads(
; CHECK: [[BITS:%wide.[a-z0-9.]+]] = ptrtoint
; CHECK-NEXT: and i32 [[BITS]], 15
; CHECK: br i1 %wide.0, label %wide.0.yes, label %wide.0.no
; CHECK: wide.0.yes:
; CHECK: load <4 x i32>, {{.*}}, align 16
; CHECK: wide.0.no:
; CHECK-COUNT-4: load i32, {{.*}}, align 4
; CHECK: wide.0.done:
; CHECK-COUNT-4: = phi i32
define ptx_kernel void @loads(ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [4 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  %v0 = load i32, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  %v1 = load i32, ptr addrspace(1) %p1
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  %v2 = load i32, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  %v3 = load i32, ptr addrspace(1) %p3
  ret void
}

; REMARK: [vectorize] 4 stores become 1 where aligned, in stores
; CHECK-LABEL: define {{.*}} @stores(
; CHECK: wide.0.yes:
; CHECK-COUNT-4: insertelement
; CHECK-NEXT: store <4 x i32> {{.*}}, align 16
; CHECK: wide.0.no:
; CHECK-COUNT-4: store i32
define ptx_kernel void @stores(ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [4 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  store i32 0, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  store i32 1, ptr addrspace(1) %p1
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  store i32 2, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  store i32 3, ptr addrspace(1) %p3
  ret void
}

; Every thread's address is a multiple of 8, and only some are of 16.
; REMARK: [vectorize] 4 loads become 2 where aligned, in pairs_apart
; CHECK-LABEL: define {{.*}} @pairs_apart(
; CHECK: and i32 {{.*}}, 7
; CHECK-COUNT-2: load <2 x i32>
define ptx_kernel void @pairs_apart(ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [6 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  %v0 = load i32, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  %v1 = load i32, ptr addrspace(1) %p1
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  %v2 = load i32, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  %v3 = load i32, ptr addrspace(1) %p3
  ret void
}

; The warp takes one arm together, and both keep the order of the stores.
; REMARK: [vectorize] 8 stores become 2 where aligned, in lanes_overlap
; CHECK-LABEL: define {{.*}} @lanes_overlap(
; CHECK: @llvm.nvvm.vote.all.sync(
; CHECK: wide.0.yes:
; CHECK: i64 16
; CHECK: store <4 x i32>
; CHECK: i64 0
; CHECK: store <4 x i32>
; CHECK: wide.0.no:
; CHECK-NEXT: store volatile i32 7,
; CHECK-NEXT: store volatile i32 6,
define ptx_kernel void @lanes_overlap(ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [4 x i32], ptr addrspace(1) %array, i32 %t
  %p7 = getelementptr i32, ptr addrspace(1) %p, i64 7
  store i32 7, ptr addrspace(1) %p7
  %p6 = getelementptr i32, ptr addrspace(1) %p, i64 6
  store i32 6, ptr addrspace(1) %p6
  %p5 = getelementptr i32, ptr addrspace(1) %p, i64 5
  store i32 5, ptr addrspace(1) %p5
  %p4 = getelementptr i32, ptr addrspace(1) %p, i64 4
  store i32 4, ptr addrspace(1) %p4
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  store i32 3, ptr addrspace(1) %p3
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  store i32 2, ptr addrspace(1) %p2
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  store i32 1, ptr addrspace(1) %p1
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  store i32 0, ptr addrspace(1) %p0
  ret void
}

; REMARK: [vectorize] missed: lanes may overlap, and vectors would reorder their stores, in lanes_overlap_out_of_order
; CHECK-LABEL: define {{.*}} @lanes_overlap_out_of_order(
; CHECK-NOT: %wide
define ptx_kernel void @lanes_overlap_out_of_order(ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [4 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  store i32 0, ptr addrspace(1) %p0
  %p4 = getelementptr i32, ptr addrspace(1) %p, i64 4
  store i32 4, ptr addrspace(1) %p4
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  store i32 1, ptr addrspace(1) %p1
  %p5 = getelementptr i32, ptr addrspace(1) %p, i64 5
  store i32 5, ptr addrspace(1) %p5
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  store i32 2, ptr addrspace(1) %p2
  %p6 = getelementptr i32, ptr addrspace(1) %p, i64 6
  store i32 6, ptr addrspace(1) %p6
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  store i32 3, ptr addrspace(1) %p3
  %p7 = getelementptr i32, ptr addrspace(1) %p, i64 7
  store i32 7, ptr addrspace(1) %p7
  ret void
}

; REMARK-NOT: in odd_distance (
; CHECK-LABEL: define {{.*}} @odd_distance(
; CHECK-NOT: %wide
define ptx_kernel void @odd_distance(ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [5 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  %v0 = load i32, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  %v1 = load i32, ptr addrspace(1) %p1
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  %v2 = load i32, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  %v3 = load i32, ptr addrspace(1) %p3
  ret void
}

; REMARK: [vectorize] missed: vectors would save less than the test of alignment costs, in gap
; CHECK-LABEL: define {{.*}} @gap(
; CHECK-NOT: %wide
define ptx_kernel void @gap(ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [4 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  %v0 = load i32, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  %v1 = load i32, ptr addrspace(1) %p1
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  %v3 = load i32, ptr addrspace(1) %p3
  ret void
}

; REMARK: [vectorize] missed: vectors would save less than the test of alignment costs, in same_for_all
; CHECK-LABEL: define {{.*}} @same_for_all(
; CHECK-NOT: %wide
define ptx_kernel void @same_for_all(ptr addrspace(1) %array, i32 %t) {
entry:
  %p = getelementptr [4 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  %v0 = load i32, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  %v1 = load i32, ptr addrspace(1) %p1
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  %v2 = load i32, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  %v3 = load i32, ptr addrspace(1) %p3
  ret void
}

; REMARK: [vectorize] missed: vectors would save less than the test of alignment costs, in loads_across_a_store
; CHECK-LABEL: define {{.*}} @loads_across_a_store(
; CHECK-NOT: %wide
define ptx_kernel void @loads_across_a_store(ptr addrspace(1) %array, ptr addrspace(1) %q) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [4 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  %v0 = load i32, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  %v1 = load i32, ptr addrspace(1) %p1
  store i32 0, ptr addrspace(1) %q
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  %v2 = load i32, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  %v3 = load i32, ptr addrspace(1) %p3
  ret void
}

; REMARK: [vectorize] missed: vectors would save less than the test of alignment costs, in loads_across_a_barrier
; CHECK-LABEL: define {{.*}} @loads_across_a_barrier(
; CHECK-NOT: %wide
define ptx_kernel void @loads_across_a_barrier(ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [4 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  %v0 = load i32, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  %v1 = load i32, ptr addrspace(1) %p1
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  %v2 = load i32, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  %v3 = load i32, ptr addrspace(1) %p3
  ret void
}

; REMARK: [vectorize] missed: vectors would save less than the test of alignment costs, in stores_across_a_load
; CHECK-LABEL: define {{.*}} @stores_across_a_load(
; CHECK-NOT: %wide
define ptx_kernel void @stores_across_a_load(ptr addrspace(1) %array, ptr addrspace(1) %q) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [4 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  store i32 0, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  store i32 1, ptr addrspace(1) %p1
  %v = load i32, ptr addrspace(1) %q
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  store i32 2, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  store i32 3, ptr addrspace(1) %p3
  ret void
}

; REMARK: [vectorize] missed: vectors would save less than the test of alignment costs, in stores_across_a_store
; CHECK-LABEL: define {{.*}} @stores_across_a_store(
; CHECK-NOT: %wide
define ptx_kernel void @stores_across_a_store(ptr addrspace(1) %array, ptr addrspace(1) %q) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [4 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  store i32 0, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  store i32 1, ptr addrspace(1) %p1
  store i32 0, ptr addrspace(1) %q
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  store i32 2, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  store i32 3, ptr addrspace(1) %p3
  ret void
}

; REMARK: [vectorize] missed: vectors would save less than the test of alignment costs, in stores_across_a_barrier
; CHECK-LABEL: define {{.*}} @stores_across_a_barrier(
; CHECK-NOT: %wide
define ptx_kernel void @stores_across_a_barrier(ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [4 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  store i32 0, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  store i32 1, ptr addrspace(1) %p1
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  store i32 2, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  store i32 3, ptr addrspace(1) %p3
  ret void
}

; REMARK-NOT: in volatile (
; CHECK-LABEL: define {{.*}} @volatile(
; CHECK-NOT: %wide
define ptx_kernel void @volatile(ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [4 x i32], ptr addrspace(1) %array, i32 %t
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  %v0 = load volatile i32, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  %v1 = load volatile i32, ptr addrspace(1) %p1
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  %v2 = load volatile i32, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  %v3 = load volatile i32, ptr addrspace(1) %p3
  ret void
}

; CHECK-LABEL: define {{.*}} @long_arm_in_a_loop(
; CHECK: %never.0 = call i1 asm sideeffect
; CHECK-NEXT: br i1 %never.0, label %wide.0.no, label %wide.0.done
define ptx_kernel void @long_arm_in_a_loop(ptr addrspace(1) %array, i1 %more) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr [8 x i32], ptr addrspace(1) %array, i32 %t
  br label %loop
loop:
  %p0 = getelementptr i32, ptr addrspace(1) %p, i64 0
  %v0 = load i32, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  %v1 = load i32, ptr addrspace(1) %p1
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  %v2 = load i32, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  %v3 = load i32, ptr addrspace(1) %p3
  %p4 = getelementptr i32, ptr addrspace(1) %p, i64 4
  %v4 = load i32, ptr addrspace(1) %p4
  %p5 = getelementptr i32, ptr addrspace(1) %p, i64 5
  %v5 = load i32, ptr addrspace(1) %p5
  %p6 = getelementptr i32, ptr addrspace(1) %p, i64 6
  %v6 = load i32, ptr addrspace(1) %p6
  %p7 = getelementptr i32, ptr addrspace(1) %p, i64 7
  %v7 = load i32, ptr addrspace(1) %p7
  br i1 %more, label %loop, label %end
end:
  ret void
}
