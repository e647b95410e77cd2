; RUN: nvshim opt --transform=inline-math %s | filecheck %s

; CHECK-LABEL: define {{.*}} @__nv_sinf(
; CHECK-SAME: [[MATH:#[0-9]+]]
define internal float @__nv_sinf(float %x) noinline nounwind {
entry:
  ret float %x
}

; libdevice's functions are internal.
; CHECK-LABEL: define {{.*}} @__nv_cosf(
; CHECK-SAME: [[OTHER:#[0-9]+]]
define float @__nv_cosf(float %x) noinline nounwind {
entry:
  ret float %x
}

; CHECK-LABEL: define {{.*}} @wrapper(
; CHECK-SAME: [[OTHER]]
define internal float @wrapper(float %x) noinline nounwind {
entry:
  ret float %x
}

; CHECK: attributes [[MATH]] = { alwaysinline nounwind }
; CHECK: attributes [[OTHER]] = { noinline nounwind }
