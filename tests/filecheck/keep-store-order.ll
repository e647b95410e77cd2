; RUN: nvshim opt --transform=keep-store-order %s | filecheck %s

; CHECK-LABEL: define {{.*}} @overlapping(
; CHECK-COUNT-2: store volatile
define ptx_kernel void @overlapping(ptr addrspace(1) %p) "nvshim-aligned"="true" {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = getelementptr [8 x i8], ptr addrspace(1) %p, i32 %t
  %last = getelementptr i8, ptr addrspace(1) %first, i32 12
  store i32 1, ptr addrspace(1) %first, align 8
  store i32 2, ptr addrspace(1) %last, align 4
  ret void
}

; CHECK-LABEL: define {{.*}} @apart(
; CHECK-NOT: volatile
define ptx_kernel void @apart(ptr addrspace(1) %p) "nvshim-aligned"="true" {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = getelementptr [16 x i8], ptr addrspace(1) %p, i32 %t
  %last = getelementptr i8, ptr addrspace(1) %first, i32 12
  store i32 1, ptr addrspace(1) %first, align 8
  store i32 2, ptr addrspace(1) %last, align 4
  ret void
}
