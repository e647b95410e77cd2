; RUN: nvshim opt --transform=expose-fabs %s | filecheck %s
; RUN: nvshim opt --transform=expose-fabs --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=expose-fabs --ftz %s | filecheck --check-prefix=FTZ %s

; Under -ftz, LLVM's would flush a denormal.
; REMARK: [expose-fabs] absolute values that LLVM can reason about: 1, in single
; CHECK-LABEL: define {{.*}} @single(
; CHECK-NEXT: entry:
; CHECK-NEXT: %r = call float @llvm.fabs.f32(float %x)
; CHECK-NEXT: ret float %r
; FTZ-LABEL: define {{.*}} @single(
; FTZ-NOT: @llvm.fabs
; FTZ: @llvm.nvvm.fabs.f32(
define float @single(float %x) {
entry:
  %r = call float @llvm.nvvm.fabs.f32(float %x)
  ret float %r
}

; REMARK: [expose-fabs] absolute values that LLVM can reason about: 1, in wide
; CHECK-LABEL: define {{.*}} @wide(
; CHECK-NEXT: entry:
; CHECK-NEXT: %r = call double @llvm.fabs.f64(double %x)
; CHECK-NEXT: ret double %r
; FTZ-LABEL: define {{.*}} @wide(
; FTZ: @llvm.fabs.f64(
define double @wide(double %x) {
entry:
  %r = call double @llvm.nvvm.fabs.f64(double %x)
  ret double %r
}

; REMARK-NOT: in flushing (
; CHECK-LABEL: define {{.*}} @flushing(
; CHECK: @llvm.nvvm.fabs.ftz
define float @flushing(float %x) {
entry:
  %r = call float @llvm.nvvm.fabs.ftz.f32(float %x)
  ret float %r
}
