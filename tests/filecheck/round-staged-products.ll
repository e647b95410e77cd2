; RUN: nvshim opt --transform=round-staged-products %s | filecheck %s
; RUN: nvshim opt --transform=round-staged-products --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=round-staged-products --no-fmad %s | filecheck --check-prefix=UNFUSED %s

; REMARK: [round-staged-products] the product is rounded before it is added, in staged
; CHECK-LABEL: define {{.*}} @staged(
; CHECK-NEXT: entry:
; CHECK-NEXT: %p = call float @llvm.nvvm.mul.rn.f(float %x, float %y)
; CHECK-NEXT: store float %p, ptr addrspace(3) %s, align 4
; CHECK-NEXT: %r = fadd contract float %p, %x
; CHECK-NEXT: ret void
; UNFUSED-LABEL: define {{.*}} @staged(
; UNFUSED: %p = fmul
define ptx_kernel void @staged(float %x, float %y, ptr addrspace(3) %s, ptr addrspace(1) %g) {
entry:
  %p = fmul contract float %x, %y
  store float %p, ptr addrspace(3) %s
  %r = fadd contract float %p, %x
  ret void
}

; LLVM then keeps the store.
; REMARK-NOT: in barrier (
; CHECK-LABEL: define {{.*}} @barrier(
; CHECK: %p = fmul
define ptx_kernel void @barrier(float %x, float %y, ptr addrspace(3) %s, ptr addrspace(1) %g) {
entry:
  %p = fmul contract float %x, %y
  store float %p, ptr addrspace(3) %s
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %r = fadd contract float %p, %x
  ret void
}

; REMARK-NOT: in global (
; CHECK-LABEL: define {{.*}} @global(
; CHECK: %p = fmul
define ptx_kernel void @global(float %x, float %y, ptr addrspace(3) %s, ptr addrspace(1) %g) {
entry:
  %p = fmul contract float %x, %y
  store float %p, ptr addrspace(1) %g
  store float %x, ptr addrspace(3) %s
  %r = fadd contract float %p, %x
  ret void
}
