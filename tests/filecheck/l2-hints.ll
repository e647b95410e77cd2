; RUN: nvshim opt --transform=l2-hints %s | filecheck %s
; RUN: nvshim opt --transform=l2-hints --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=l2-hints --arch=sm_86 %s | filecheck --check-prefix=SMALL_L2 %s

; REMARK: [l2-hints] loads that fetch 256 bytes: 1, in cube
; CHECK-LABEL: cube(
; CHECK: ld.global.L2::256B.b32
; SMALL_L2-LABEL: cube(
; SMALL_L2-NOT: L2::
define ptx_kernel void @cube(ptr addrspace(1) %p, i32 %n) {
entry:
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %row = mul i32 %z, %n
  %i = add i32 %row, %x
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %v = load i32, ptr addrspace(1) %at
  store i32 %v, ptr addrspace(1) %p
  ret void
}

; REMARK: [l2-hints] loads that fetch 256 bytes: 2, in own_row
; CHECK-LABEL: own_row(
; CHECK-COUNT-2: ld.global.L2::256B.b32
define ptx_kernel void @own_row(ptr addrspace(1) %p, i32 %n) {
entry:
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %row = mul i32 %x, %n
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %j = add i32 %row, %i
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %j
  %beside = getelementptr i32, ptr addrspace(1) %at, i32 1
  %a = load i32, ptr addrspace(1) %at
  %b = load i32, ptr addrspace(1) %beside
  %v = add i32 %a, %b
  store i32 %v, ptr addrspace(1) %p
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in not_neighbours (
; CHECK-LABEL: not_neighbours(
; CHECK-NOT: L2::
define ptx_kernel void @not_neighbours(ptr addrspace(1) %p, i32 %n) {
entry:
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %row = mul i32 %x, %n
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %j = add i32 %row, %i
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %j
  %beside = getelementptr i32, ptr addrspace(1) %at, i32 64
  %a = load i32, ptr addrspace(1) %at
  %b = load i32, ptr addrspace(1) %beside
  %v = add i32 %a, %b
  store i32 %v, ptr addrspace(1) %p
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in line (
; CHECK-LABEL: line(
; CHECK-NOT: L2::
define ptx_kernel void @line(ptr addrspace(1) %p, i32 %n) {
entry:
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %v = load i32, ptr addrspace(1) %at
  store i32 %v, ptr addrspace(1) %p
  ret void
}

; REMARK-NOT: in same_for_the_warp (
; CHECK-LABEL: same_for_the_warp(
; CHECK-NOT: L2::
define ptx_kernel void @same_for_the_warp(ptr addrspace(1) %p, i32 %n) {
entry:
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %row = mul i32 %z, %n
  %i = add i32 %row, %x
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %row
  %v = load i32, ptr addrspace(1) %at
  store i32 %v, ptr addrspace(1) %p
  ret void
}

; REMARK-NOT: in gather (
; CHECK-LABEL: gather(
; CHECK-NOT: L2::
define ptx_kernel void @gather(ptr addrspace(1) %p, i32 %n) {
entry:
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %row = mul i32 %z, %n
  %i = add i32 %row, %x
  %offset = load i32, ptr addrspace(1) %p
  %k = add i32 %i, %offset
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %k
  %v = load i32, ptr addrspace(1) %at
  store i32 %v, ptr addrspace(1) %p
  ret void
}

; REMARK-NOT: in volatile (
; CHECK-LABEL: volatile(
; CHECK-NOT: L2::
define ptx_kernel void @volatile(ptr addrspace(1) %p, i32 %n) {
entry:
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %row = mul i32 %z, %n
  %i = add i32 %row, %x
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %v = load volatile i32, ptr addrspace(1) %at
  store i32 %v, ptr addrspace(1) %p
  ret void
}
