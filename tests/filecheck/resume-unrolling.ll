; RUN: nvshim opt --transform=resume-unrolling %s | filecheck %s

; CHECK-LABEL: define {{.*}} @paused(
; CHECK: !llvm.loop !0
define ptx_kernel void @paused(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end, !llvm.loop !0
end:
  ret void
}

; CHECK-LABEL: define {{.*}} @pragma(
; CHECK: !llvm.loop !2
define ptx_kernel void @pragma(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end, !llvm.loop !2
end:
  ret void
}

; CHECK: !1 = !{!"nvshim.loop.rolled"}
; CHECK: !3 = !{!"llvm.loop.unroll.disable"}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable", i32 2}
!2 = distinct !{!2, !3}
!3 = !{!"llvm.loop.unroll.disable"}
