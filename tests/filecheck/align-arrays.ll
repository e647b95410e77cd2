; RUN: nvshim opt --transform=align-arrays %s | filecheck %s
; RUN: nvshim opt --transform=align-arrays --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [align-arrays] a local array is aligned to 16 bytes, in array
; CHECK-LABEL: define {{.*}} @array(
; CHECK-NEXT: entry:
; CHECK-NEXT: %a = alloca [4 x float], align 16
; CHECK-NEXT: ret void
define ptx_kernel void @array() {
entry:
  %a = alloca [4 x float], align 4
  ret void
}

; No vector of 16 bytes fits in it.
; REMARK-NOT: in small (
; CHECK-LABEL: define {{.*}} @small(
; CHECK-NOT: align 16
define ptx_kernel void @small() {
entry:
  %a = alloca [3 x float], align 4
  ret void
}

; REMARK-NOT: in aligned_already (
; CHECK-LABEL: define {{.*}} @aligned_already(
; CHECK-NOT: align 16
define ptx_kernel void @aligned_already() {
entry:
  %a = alloca [8 x float], align 32
  ret void
}

; Outside the entry block it is not part of the frame.
; REMARK-NOT: in dynamic (
; CHECK-LABEL: define {{.*}} @dynamic(
; CHECK-NOT: align 16
define ptx_kernel void @dynamic() {
entry:
  br label %later
later:
  %a = alloca [8 x float], align 4
  ret void
}

; libdevice's arrays serve its rare, slow paths.
; REMARK-NOT: in __nv_sinf (
; CHECK-LABEL: define {{.*}} @__nv_sinf(
; CHECK-NOT: align 16
define internal void @__nv_sinf(float %x) {
entry:
  %a = alloca [7 x i32], align 4
  ret void
}
