; RUN: nvshim opt --transform=settle-scopes %s | filecheck %s

; CHECK-LABEL: define {{.*}} @whole_kernel(
; CHECK-NOT: scope.decl
; CHECK: load {{.*}} !noalias
; CHECK: store {{.*}} !alias.scope
define ptx_kernel void @whole_kernel(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %item = load i32, ptr addrspace(1) %in, !noalias !0
  store i32 %item, ptr addrspace(1) %out, !alias.scope !0
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; CHECK-LABEL: define {{.*}} @each_iteration(
; CHECK-NOT: !
; CHECK: ret void
define ptx_kernel void @each_iteration(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  %item = load i32, ptr addrspace(1) %in, !noalias !0
  store i32 %item, ptr addrspace(1) %out, !alias.scope !0
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; CHECK-LABEL: define {{.*}} @callee(
; CHECK-NOT: !
; CHECK: ret void
define void @callee(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %item = load i32, ptr addrspace(1) %in, !noalias !0
  store i32 %item, ptr addrspace(1) %out, !alias.scope !0
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
