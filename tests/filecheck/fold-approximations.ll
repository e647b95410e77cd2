; RUN: nvshim opt --transform=fold-approximations %s | filecheck %s

; CHECK-LABEL: define {{.*}} @chain(
; CHECK-NOT: call
; CHECK: ret float 1.000000e+00
define float @chain() {
  %root = call float @llvm.nvvm.sqrt.approx.f(float 49.0)
  %twice = fmul float %root, 2.0
  %ratio = call float @llvm.nvvm.div.full(float %twice, float 14.0)
  ret float %ratio
}

; CHECK-LABEL: define {{.*}} @by_constants(
; CHECK: %half = fmul float %x, 5.000000e-01
; CHECK: %third = call float @llvm.nvvm.div.full(
define float @by_constants(float %x) {
  %half = call float @llvm.nvvm.div.full(float %x, float 2.0)
  %third = call float @llvm.nvvm.div.full(float %half, float 3.0)
  ret float %third
}

; CHECK-LABEL: define {{.*}} @flushing_or_invalid(
; CHECK-COUNT-2: call
define float @flushing_or_invalid() {
  %root = call float @llvm.nvvm.sqrt.approx.ftz.f(float 49.0)
  %nan = call float @llvm.nvvm.sqrt.approx.f(float -1.0)
  %sum = fadd float %root, %nan
  ret float %sum
}
