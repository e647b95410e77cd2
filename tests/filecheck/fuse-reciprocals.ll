; RUN: nvshim opt --transform=fuse-reciprocals %s | filecheck %s
; RUN: nvshim opt --transform=fuse-reciprocals --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [fuse-reciprocals] the division is a reciprocal, in reciprocal
; CHECK-LABEL: define {{.*}} @reciprocal(
; CHECK-NEXT: entry:
; CHECK-NEXT: %r = call float asm "rcp.approx.f32 $0, $1;", "=f,f"(float %x)
; CHECK-NEXT: ret float %r
define float @reciprocal(float %x) {
entry:
  %r = call float @llvm.nvvm.div.full(float 1.0, float %x)
  ret float %r
}

; REMARK: [fuse-reciprocals] the division is a reciprocal, in root
; CHECK-LABEL: define {{.*}} @root(
; CHECK-NEXT: entry:
; CHECK-NEXT: %s = call float @llvm.nvvm.sqrt.approx.ftz.f(float %x)
; CHECK-NEXT: %r = call float @llvm.nvvm.rsqrt.approx.ftz.f(float %x)
; CHECK-NEXT: ret float %r
define float @root(float %x) {
entry:
  %s = call float @llvm.nvvm.sqrt.approx.ftz.f(float %x)
  %r = call float @llvm.nvvm.div.full.ftz(float 1.0, float %s)
  ret float %r
}

; REMARK: [fuse-reciprocals] the division is a reciprocal, in exact_root
; CHECK-LABEL: define {{.*}} @exact_root(
; CHECK-NEXT: entry:
; CHECK-NEXT: %s = call float @llvm.nvvm.sqrt.rn.f(float %x)
; CHECK-NEXT: %r = call float asm "rcp.approx.f32 $0, $1;", "=f,f"(float %s)
; CHECK-NEXT: ret float %r
define float @exact_root(float %x) {
entry:
  %s = call float @llvm.nvvm.sqrt.rn.f(float %x)
  %r = call float @llvm.nvvm.div.full(float 1.0, float %s)
  ret float %r
}

; REMARK-NOT: in two (
; CHECK-LABEL: define {{.*}} @two(
; CHECK: @llvm.nvvm.div.full
define float @two(float %x) {
entry:
  %r = call float @llvm.nvvm.div.full(float 2.0, float %x)
  ret float %r
}

; REMARK-NOT: in fdividef (
; CHECK-LABEL: define {{.*}} @fdividef(
; CHECK: @llvm.nvvm.div.approx
define float @fdividef(float %x) {
entry:
  %r = call float @llvm.nvvm.div.approx.f(float 1.0, float %x)
  ret float %r
}
