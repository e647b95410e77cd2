; RUN: nvshim opt --transform=defer-math %s | filecheck %s
; RUN: nvshim opt --transform=defer-math --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK-NOT: in __nv_sinf (
; CHECK-LABEL: define {{.*}} @__nv_sinf(
; CHECK-SAME: [[PURE:#[0-9]+]]
define internal float @__nv_sinf(float %x) alwaysinline convergent {
entry:
  ret float %x
}

; It is cheap.
; REMARK-NOT: in __nv_fabsf (
; CHECK-LABEL: define {{.*}} @__nv_fabsf(
; CHECK-SAME: [[INLINE:#[0-9]+]]
define internal float @__nv_fabsf(float %x) alwaysinline {
entry:
  ret float %x
}

; It is not libdevice's, so nothing is known of what it reads.
; REMARK-NOT: in __nv_cosf (
; CHECK-LABEL: define {{.*}} @__nv_cosf(
; CHECK-SAME: [[INLINE]]
define float @__nv_cosf(float %x) alwaysinline {
entry:
  ret float %x
}

; A short arm on doubles is called rare, so that it stays a branch.
; REMARK-NOT: in __nv_cos (
; CHECK-LABEL: define {{.*}} @__nv_cos(
; CHECK: br i1 %c, label %arm, label %join, !prof
define internal double @__nv_cos(double %x, i1 %c) alwaysinline {
entry:
  br i1 %c, label %arm, label %join
arm:
  br label %join
join:
  ret double %x
}

; REMARK: [defer-math] sinf stays a call until its loops are optimised, in costly
; CHECK-LABEL: define {{.*}} @costly(
; CHECK: label %end, !llvm.loop [[LOOP:![0-9]+]]
define ptx_kernel void @costly(i32 %n, float %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %s = call float @__nv_sinf(float %x)
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in cheap (
; CHECK-LABEL: define {{.*}} @cheap(
; CHECK-NOT: !llvm.loop
; CHECK: ret void
define ptx_kernel void @cheap(i32 %n, float %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %s = call float @__nv_fabsf(float %x)
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; CHECK: attributes [[PURE]] = { nofree noinline nosync nounwind willreturn memory(none) }
; CHECK: attributes [[INLINE]] = { alwaysinline }
; CHECK: [[LOOP]] = distinct !{[[LOOP]], [[PAUSE:![0-9]+]]}
; CHECK: [[PAUSE]] = !{!"llvm.loop.unroll.disable", i32 2}
