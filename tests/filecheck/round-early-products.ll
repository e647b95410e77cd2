; RUN: nvshim opt --transform=round-early-products %s | filecheck %s
; RUN: nvshim opt --transform=round-early-products --no-fmad %s | filecheck --check-prefix=UNFUSED %s

; CHECK-LABEL: define {{.*}} @last_use(
; CHECK: %p = call float @llvm.nvvm.mul.rn.f(float %y, float %cosine)
; CHECK: %q = fmul float
; UNFUSED-NOT: mul.rn
define float @last_use(ptr %at, float %x, float %angle) {
entry:
  %y = load float, ptr %at
  %cosine = call float @__nv_cosf(float %angle)
  %p = fmul float %y, %cosine
  %sine = call float @__nv_sinf(float %angle)
  %q = fmul float %x, %sine
  %sum = fadd float %p, %q
  ret float %sum
}

; CHECK-LABEL: define {{.*}} @used_later(
; CHECK: %p = fmul float
define float @used_later(ptr %at, float %angle) {
entry:
  %y = load float, ptr %at
  %cosine = call float @__nv_cosf(float %angle)
  %p = fmul float %y, %cosine
  %sine = call float @__nv_sinf(float %y)
  %sum = fadd float %p, %sine
  store float %y, ptr %at
  ret float %sum
}

declare float @__nv_sinf(float)
declare float @__nv_cosf(float)
