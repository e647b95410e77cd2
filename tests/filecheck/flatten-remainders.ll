; RUN: nvshim opt --transform=flatten-remainders %s | filecheck %s

; CHECK-LABEL: define {{.*}} @remainder(
; CHECK: %two = icmp eq i32 %rest, 2
; CHECK-NEXT: [[GO_ON:%.*]] = xor i1 %two, true
; CHECK-NEXT: [[BOTH:%.*]] = select i1 %more, i1 [[GO_ON]], i1 false
; CHECK-NEXT: br i1 %more, label %second, label %[[BETWEEN:.*]]
; CHECK: %a = load
; CHECK-NEXT: br label %[[BETWEEN]]
; CHECK: [[A:%.*]] = phi i32 [ poison, %first ], [ %a, %second ]
; CHECK-NEXT: [[SUM:%.*]] = phi i32 [ 7, %first ], [ %a, %second ]
; CHECK-NEXT: br i1 [[BOTH]], label %third, label %end
; CHECK: %c = add i32 [[A]], %b
; CHECK: %sum = phi i32 [ %c, %third ], [ [[SUM]], %[[BETWEEN]] ]
define i32 @remainder(ptr addrspace(1) %p, i32 %rest, i1 %again) {
entry:
  br label %loop
loop:
  br i1 %again, label %loop, label %first, !llvm.loop !0
first:
  %more = icmp ne i32 %rest, 1
  br i1 %more, label %second, label %end
second:
  %a = load i32, ptr addrspace(1) %p
  %two = icmp eq i32 %rest, 2
  br i1 %two, label %end, label %third
third:
  %b = load i32, ptr addrspace(1) %p
  %c = add i32 %a, %b
  br label %end
end:
  %sum = phi i32 [ 7, %first ], [ %a, %second ], [ %c, %third ]
  ret i32 %sum
}

; The second test needs the first load.
; CHECK-LABEL: define {{.*}} @search(
; CHECK-NOT: %between
define void @search(ptr addrspace(1) %p, i1 %more) {
entry:
  br label %loop
loop:
  br i1 %more, label %loop, label %first, !llvm.loop !0
first:
  br i1 %more, label %second, label %end
second:
  %a = load i32, ptr addrspace(1) %p
  %found = icmp eq i32 %a, 2
  br i1 %found, label %end, label %third
third:
  %b = load i32, ptr addrspace(1) %p
  br label %end
end:
  ret void
}

; The second load must wait for the store anyway.
; CHECK-LABEL: define {{.*}} @stores(
; CHECK-NOT: %between
define void @stores(ptr addrspace(1) %p, i1 %more, i1 %two) {
entry:
  br label %loop
loop:
  br i1 %more, label %loop, label %first, !llvm.loop !0
first:
  br i1 %more, label %second, label %end
second:
  %a = load i32, ptr addrspace(1) %p
  store i32 0, ptr addrspace(1) %p
  br i1 %two, label %end, label %third
third:
  %b = load i32, ptr addrspace(1) %p
  br label %end
end:
  ret void
}

!0 = distinct !{!0}
