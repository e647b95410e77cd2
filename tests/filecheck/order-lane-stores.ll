; RUN: nvshim opt --transform=order-lane-stores %s | filecheck %s

@tile = addrspace(3) global [512 x i32] undef, align 16

; CHECK-LABEL: define {{.*}} @neighbours(
; CHECK: store volatile i32 1
; CHECK: store volatile i32 2
; A whole warp away:
; CHECK: store i32 3
define ptx_kernel void @neighbours() {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr i32, ptr addrspace(3) @tile, i32 %t
  %next = getelementptr i8, ptr addrspace(3) %own, i32 4
  %far = getelementptr i8, ptr addrspace(3) %own, i32 132
  store i32 1, ptr addrspace(3) %next, align 4
  store i32 2, ptr addrspace(3) %own, align 4
  store i32 3, ptr addrspace(3) %far, align 4
  ret void
}

; As the lifter writes addresses.
; CHECK-LABEL: define {{.*}} @unknown_stride(
; CHECK-COUNT-2: store volatile <4 x i32>
define ptx_kernel void @unknown_stride(i64 %array, i64 %stride) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %wide = zext i32 %t to i64
  %index = mul i64 %wide, %stride
  %bytes = shl i64 %index, 4
  %address = add i64 %bytes, %array
  %own = inttoptr i64 %address to ptr addrspace(1)
  %next = getelementptr i8, ptr addrspace(1) %own, i64 16
  store <4 x i32> zeroinitializer, ptr addrspace(1) %own, align 16
  store <4 x i32> zeroinitializer, ptr addrspace(1) %next, align 16
  ret void
}

; Records at a loaded index, and behind a loaded pointer, are the same or apart.
; CHECK-LABEL: define {{.*}} @records(
; CHECK-NOT: volatile
define ptx_kernel void @records(ptr addrspace(1) %p) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %at = getelementptr i64, ptr addrspace(1) %p, i32 %t
  %slot = load i32, ptr addrspace(1) %at, align 4
  %node = load ptr addrspace(1), ptr addrspace(1) %at, align 8
  %index = mul i32 %slot, 3
  %x = getelementptr i32, ptr addrspace(1) %p, i32 %index
  %z = getelementptr i8, ptr addrspace(1) %x, i64 8
  %member = getelementptr i8, ptr addrspace(1) %node, i64 4
  store i32 1, ptr addrspace(1) %z, align 4
  store i32 2, ptr addrspace(1) %x, align 4
  store i32 3, ptr addrspace(1) %node, align 4
  store i32 4, ptr addrspace(1) %member, align 4
  ret void
}

; CHECK-LABEL: define {{.*}} @parted_by_a_barrier(
; CHECK-NOT: volatile
define ptx_kernel void @parted_by_a_barrier() {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr i32, ptr addrspace(3) @tile, i32 %t
  %next = getelementptr i8, ptr addrspace(3) %own, i32 4
  store i32 1, ptr addrspace(3) %next, align 4
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  store i32 2, ptr addrspace(3) %own, align 4
  ret void
}

; CHECK-LABEL: define {{.*}} @read_by_a_neighbour(
; CHECK: store volatile
; CHECK: %near = load volatile
; CHECK: %distant = load i32
define ptx_kernel void @read_by_a_neighbour(ptr addrspace(1) %p) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr i32, ptr addrspace(1) %p, i32 %t
  %next = getelementptr i8, ptr addrspace(1) %own, i32 4
  %far = getelementptr i8, ptr addrspace(1) %own, i32 128
  store i32 1, ptr addrspace(1) %own, align 4
  call void asm sideeffect "", "~{lockstep},~{memory}"()
  %near = load i32, ptr addrspace(1) %next, align 4
  %distant = load i32, ptr addrspace(1) %far, align 4
  ret void
}
