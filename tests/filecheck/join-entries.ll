; RUN: nvshim opt --transform=join-entries %s | filecheck %s

; Every edge into the cycle goes through one block, which says where it was bound.
; CHECK-LABEL: define {{.*}} @two_entries(
; CHECK: left:
; CHECK-NEXT: store i32 1
; CHECK-NEXT: br label %entries.0.2
; CHECK: entries.0.2:
; CHECK-NEXT: br label %entries.0{{$}}
; CHECK: %entries.0.way = phi i32 [ 0, %entries.0.0 ], [ 1, %entries.0.1 ], [ 0, %entries.0.2 ], [ 1, %entries.0.3 ]
; CHECK-NEXT: switch i32 %entries.0.way, label %right [
; CHECK-NEXT: i32 1, label %left
define ptx_kernel void @two_entries(ptr %p, i1 %c, i1 %d) {
entry:
  br i1 %c, label %left, label %right
left:
  store i32 1, ptr %p
  br label %right
right:
  store i32 2, ptr %p
  br i1 %d, label %left, label %end
end:
  ret void
}

; CHECK-LABEL: define {{.*}} @loop(
; CHECK-NOT: switch
define ptx_kernel void @loop(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
