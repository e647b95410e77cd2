; RUN: nvshim opt --transform=allow-vectors %s | filecheck %s

; CHECK-LABEL: define {{.*}} @apart(
; CHECK-SAME: #0
define ptx_kernel void @apart() noimplicitfloat nounwind {
entry:
  ret void
}

; CHECK: attributes #0 = { nounwind }
