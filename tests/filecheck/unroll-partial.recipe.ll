; RUN: nvshim opt --transform=unroll-partial %s | filecheck %s

; CHECK-LABEL: define {{.*}} @by_two(
; CHECK-COUNT-2: store i32
; CHECK-NOT: store i32
define ptx_kernel void @by_two(ptr addrspace(1) %p) "nvshim-unroll"="2" {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %i
  store i32 %i, ptr addrspace(1) %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, 4096
  br i1 %more, label %loop, label %end
end:
  ret void
}

; CHECK-LABEL: define {{.*}} @by_one(
; CHECK: store i32
; CHECK-NOT: store i32
define ptx_kernel void @by_one(ptr addrspace(1) %p) "nvshim-unroll"="1" {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %i
  store i32 %i, ptr addrspace(1) %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, 4096
  br i1 %more, label %loop, label %end
end:
  ret void
}

; `#pragma unroll 1` wins.
; CHECK-LABEL: define {{.*}} @forbidden(
; CHECK: store i32
; CHECK-NOT: store i32
define ptx_kernel void @forbidden(ptr addrspace(1) %p) "nvshim-unroll"="8" {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %i
  store i32 %i, ptr addrspace(1) %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, 4096
  br i1 %more, label %loop, label %end, !llvm.loop !0
end:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
