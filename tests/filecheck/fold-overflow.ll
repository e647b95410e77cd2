; RUN: nvshim opt --transform=fold-overflow %s | filecheck %s

; CHECK-LABEL: define {{.*}} @relaxes(
; CHECK: %better = icmp slt i32 %distance, %best
define i1 @relaxes(i32 %distance, i32 %best) {
  %next = add nsw i32 %distance, 1
  %better = icmp sle i32 %next, %best
  ret i1 %better
}

; CHECK-LABEL: define {{.*}} @unsigned_sum(
; CHECK: %better = icmp sle i32 %next, %best
define i1 @unsigned_sum(i32 %distance, i32 %best) {
  %next = add i32 %distance, 1
  %better = icmp sle i32 %next, %best
  ret i1 %better
}

; CHECK-LABEL: define {{.*}} @square(
; CHECK: %inside = icmp ult i32 %square, 1000
define i1 @square(i32 %x) {
  %square = mul nsw i32 %x, %x
  %inside = icmp slt i32 %square, 1000
  ret i1 %inside
}

; A counter is not negative, in its callees either.
; CHECK-LABEL: define {{.*}} @slot(
; CHECK: %slot = urem
define internal i32 @slot(i32 %key) {
  %mixed = mul nsw i32 %key, 1103515245
  %slot = srem i32 %mixed, 1000
  ret i32 %slot
}

define void @counts(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %slot = call i32 @slot(i32 %i)
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %slot, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; Only a few steps, so that a chain with a test at each link takes linear time.
; CHECK-LABEL: define {{.*}} @chain(
; CHECK: icmp slt i32 %b, 6
define i1 @chain(i32 %a) {
  %b = add nsw i32 %a, 1
  %c = add nsw i32 %b, 1
  %d = add nsw i32 %c, 1
  %e = add nsw i32 %d, 1
  %f = add nsw i32 %e, 1
  %small = icmp slt i32 %f, 10
  ret i1 %small
}
