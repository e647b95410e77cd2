; RUN: nvshim opt --transform=order-products %s | filecheck %s
; RUN: nvshim opt --transform=order-products --no-fmad %s | filecheck --check-prefix=UNFUSED %s

; CHECK-LABEL: define {{.*}} @after_a_call(
; CHECK: fadd float %q, %p
; UNFUSED: fadd float %p, %q
define float @after_a_call(float %x, float %y) {
entry:
  %size = call float @llvm.fabs.f32(float %x)
  %p = fmul float %size, %y
  %twice = fadd float %y, %y
  %q = fmul float %twice, %y
  %sum = fadd float %p, %q
  ret float %sum
}

; CHECK-LABEL: define {{.*}} @equal_ranks(
; CHECK: fadd float %p, %q
define float @equal_ranks(float %x, float %y) {
entry:
  %p = fmul float %x, %y
  %q = fmul float %y, %y
  %sum = fadd float %p, %q
  ret float %sum
}

; CHECK-LABEL: define {{.*}} @noted(
; CHECK-NOT: nvshim.first
; CHECK: fadd float %q, %p
define float @noted(float %x, float %y) {
entry:
  %p = fmul float %x, %x
  %q = fmul float %y, %y, !nvshim.first !{}
  %sum = fadd float %p, %q
  ret float %sum
}
