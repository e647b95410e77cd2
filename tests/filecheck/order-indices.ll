; RUN: nvshim opt --transform=order-indices %s | filecheck %s
; RUN: nvshim opt --transform=order-indices --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [order-indices] blockDim.x is read before blockIdx.x, in index
; REMARK-NOT: order-indices
; CHECK-LABEL: define {{.*}} @index(
; CHECK-NEXT: entry:
; CHECK-NEXT: %size =
; CHECK-NEXT: %block =
define ptx_kernel void @index(ptr addrspace(1) %out) {
entry:
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %first = mul i32 %block, %size
  store i32 %first, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL: define {{.*}} @other_axis(
; CHECK-NEXT: entry:
; CHECK-NEXT: %block =
define ptx_kernel void @other_axis(ptr addrspace(1) %out) {
entry:
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %first = mul i32 %block, %size
  store i32 %first, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL: define {{.*}} @other_block(
; CHECK-NEXT: entry:
; CHECK-NEXT: %block =
define ptx_kernel void @other_block(ptr addrspace(1) %out) {
entry:
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  br label %later
later:
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %first = mul i32 %block, %size
  store i32 %first, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL: define {{.*}} @with_a_loop(
; CHECK-NEXT: entry:
; CHECK-NEXT: %block =
define ptx_kernel void @with_a_loop(i1 %again) {
entry:
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  br label %loop
loop:
  %i = phi i32 [ %block, %entry ], [ %size, %loop ]
  br i1 %again, label %loop, label %end
end:
  ret void
}
