; RUN: nvshim opt --transform=widen-stores %s | filecheck %s

; CHECK-LABEL: define {{.*}} @gaps(
; CHECK: [[FIRST:%.*]] = getelementptr i8, ptr addrspace(1) %y, i64 -4
; CHECK-NEXT: [[X:%.*]] = load float, ptr addrspace(1) [[FIRST]], align 16
; CHECK-NEXT: [[LAST:%.*]] = getelementptr i8, ptr addrspace(1) %y, i64 8
; CHECK-NEXT: [[W:%.*]] = load float, ptr addrspace(1) [[LAST]], align 4
; CHECK-NEXT: %old = load
; CHECK: store float %old, ptr addrspace(1) %y
; CHECK-NEXT: store float [[X]], ptr addrspace(1) [[FIRST]], align 16
; CHECK-NEXT: store float [[W]], ptr addrspace(1) [[LAST]], align 4
; CHECK-NEXT: store float %old, ptr addrspace(1) %z
define ptx_kernel void @gaps(ptr addrspace(1) noalias %p, ptr addrspace(1) %q) {
entry:
  %y = getelementptr i8, ptr addrspace(1) %p, i64 4
  %z = getelementptr i8, ptr addrspace(1) %p, i64 8
  %old = load float, ptr addrspace(1) %y
  store float %old, ptr addrspace(1) %q
  store float %old, ptr addrspace(1) %y, !nvshim.member !1
  store float %old, ptr addrspace(1) %z, !nvshim.member !2
  ret void
}

; The program stored these members alone, so another thread may own the others.
; CHECK-LABEL: define {{.*}} @unmarked(
; CHECK-NOT: %gap
define ptx_kernel void @unmarked(ptr addrspace(1) %p) {
entry:
  %z = getelementptr i8, ptr addrspace(1) %p, i64 8
  %old = load float, ptr addrspace(1) %p, align 16
  store float %old, ptr addrspace(1) %p, align 16
  store float %old, ptr addrspace(1) %z
  ret void
}

; CHECK-LABEL: define {{.*}} @written_between(
; CHECK-NOT: %gap
define ptx_kernel void @written_between(ptr addrspace(1) %p, ptr addrspace(1) %q) {
entry:
  %z = getelementptr i8, ptr addrspace(1) %p, i64 8
  %old = load float, ptr addrspace(1) %p
  store float %old, ptr addrspace(1) %q
  store float %old, ptr addrspace(1) %p, !nvshim.member !0
  store float %old, ptr addrspace(1) %z, !nvshim.member !2
  ret void
}

; The test may be of the vector's alignment, or of the array's end.
; CHECK-LABEL: define {{.*}} @guarded(
; CHECK-NOT: %gap
define ptx_kernel void @guarded(ptr addrspace(1) noalias %p, i1 %c) {
entry:
  %z = getelementptr i8, ptr addrspace(1) %p, i64 8
  %old = load float, ptr addrspace(1) %p
  br i1 %c, label %whole, label %end
whole:
  store float %old, ptr addrspace(1) %p, !nvshim.member !0
  store float %old, ptr addrspace(1) %z, !nvshim.member !2
  br label %end
end:
  ret void
}

; CHECK-LABEL: define {{.*}} @one_piece(
; CHECK-NOT: %gap
define ptx_kernel void @one_piece(ptr addrspace(1) %p) {
entry:
  %y = getelementptr i8, ptr addrspace(1) %p, i64 4
  %old = load float, ptr addrspace(1) %p
  store float %old, ptr addrspace(1) %p, !nvshim.member !0
  store float %old, ptr addrspace(1) %y, !nvshim.member !1
  ret void
}

!0 = !{!"0"}
!1 = !{!"1"}
!2 = !{!"2"}
