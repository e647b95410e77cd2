; RUN: nvshim opt --transform=separate-float-bits --ftz %s | filecheck %s
; RUN: nvshim opt --transform=separate-float-bits --ftz --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=separate-float-bits --no-ftz %s | filecheck --check-prefix=KEPT %s

; REMARK: [separate-float-bits] the test flushes a denormal, in is_zero
; CHECK-LABEL: define {{.*}} @is_zero(
; CHECK-NEXT: entry:
; CHECK-NEXT: %fenced.0 = call float @llvm.arithmetic.fence.f32(float %x)
; CHECK-NEXT: %r = fcmp oeq float %fenced.0, 0.000000e+00
; CHECK-NEXT: ret i1 %r
; KEPT-LABEL: define {{.*}} @is_zero(
; KEPT-NOT: fence
; KEPT: ret i1
define i1 @is_zero(float %x) {
entry:
  %r = fcmp oeq float %x, 0.0
  ret i1 %r
}

; REMARK-NOT: in is_one (
; CHECK-LABEL: define {{.*}} @is_one(
; CHECK: fcmp oeq float %x
define i1 @is_one(float %x) {
entry:
  %r = fcmp oeq float %x, 1.0
  ret i1 %r
}

; Doubles never flush.
; REMARK-NOT: in wide (
; CHECK-LABEL: define {{.*}} @wide(
; CHECK: fcmp oeq double %x
define i1 @wide(double %x) {
entry:
  %r = fcmp oeq double %x, 0.0
  ret i1 %r
}

; CHECK: attributes #0 = { noimplicitfloat }
; KEPT: attributes #0 = { noimplicitfloat }
