; RUN: nvshim opt --transform=wrap-overflow %s | filecheck %s
; RUN: nvshim opt --transform=wrap-overflow --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [wrap-overflow] signed arithmetic wraps, in hash
; CHECK-LABEL: define {{.*}} @hash(
; CHECK-NEXT: entry:
; CHECK-NEXT: %scaled = mul i32 %h, 31
; CHECK-NEXT: %mixed = add nuw i32 %scaled, %c
; CHECK-NEXT: ret i32 %mixed
define i32 @hash(i32 %h, i32 %c) {
entry:
  %scaled = mul nsw i32 %h, 31
  %mixed = add nuw nsw i32 %scaled, %c
  ret i32 %mixed
}

; REMARK: [wrap-overflow] signed arithmetic wraps, in masked_index
; CHECK-LABEL: define {{.*}} @masked_index(
; CHECK-NEXT: entry:
; CHECK-NEXT: %scaled = mul i32 %h, 31
; CHECK-NEXT: %slot = and i32 %scaled, 255
; CHECK-NEXT: %at = getelementptr i32, ptr %p, i32 %slot
; CHECK-NEXT: ret void
define ptx_kernel void @masked_index(ptr %p, i32 %h) {
entry:
  %scaled = mul nsw i32 %h, 31
  %slot = and i32 %scaled, 255
  %at = getelementptr i32, ptr %p, i32 %slot
  ret void
}

; REMARK: [wrap-overflow] signed arithmetic wraps, in tested_for_overflow
; CHECK-LABEL: define {{.*}} @tested_for_overflow(
; CHECK-NEXT: entry:
; CHECK-NEXT: %i = add i32 %n, 5
; CHECK-NEXT: %over = icmp slt i32 %i, 0
; CHECK-NEXT: %at = getelementptr i32, ptr %p, i32 %i
; CHECK-NEXT: ret void
define ptx_kernel void @tested_for_overflow(ptr %p, i32 %n) {
entry:
  %i = add nsw i32 %n, 5
  %over = icmp slt i32 %i, 0
  %at = getelementptr i32, ptr %p, i32 %i
  ret void
}

; REMARK: [wrap-overflow] signed arithmetic wraps, in ends_by_overflow
; CHECK-LABEL: define {{.*}} @ends_by_overflow(
; CHECK: %next = add i32
define ptx_kernel void @ends_by_overflow() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %next = add nsw i32 %i, 1000
  %more = icmp sgt i32 %i, 0
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [wrap-overflow] signed arithmetic wraps, in doubles
; CHECK-LABEL: define {{.*}} @doubles(
; CHECK: %next = add i32
define ptx_kernel void @doubles(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %next = add nsw i32 %i, %i
  %more = icmp slt i32 %i, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in counter (
; CHECK-LABEL: define {{.*}} @counter(
; CHECK: %next = add nsw
define ptx_kernel void @counter(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %i, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in counts_down (
; CHECK-LABEL: define {{.*}} @counts_down(
; CHECK: %next = add nsw
define ptx_kernel void @counts_down(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %n, %entry ], [ %next, %loop ]
  %next = add nsw i32 %i, -1
  %more = icmp sgt i32 %i, 0
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in left_neighbour (
; CHECK-LABEL: define {{.*}} @left_neighbour(
; CHECK: %i = sub nsw
define ptx_kernel void @left_neighbour(ptr %p, i32 %n) {
entry:
  %i = sub nsw i32 %n, 1
  %outside = icmp slt i32 %i, 0
  %at = getelementptr i32, ptr %p, i32 %i
  ret void
}

; Its caller makes an index of it.
; REMARK-NOT: in position (
; CHECK-LABEL: define {{.*}} @position(
; CHECK: %start = mul nsw
define internal i32 @position(i32 %row, i32 %width) {
entry:
  %start = mul nsw i32 %row, %width
  ret i32 %start
}

; REMARK-NOT: in index_through_a_call (
; CHECK-LABEL: define {{.*}} @index_through_a_call(
; CHECK: %row = add nsw
define ptx_kernel void @index_through_a_call(ptr %p, i32 %n) {
entry:
  %row = add nsw i32 %n, 1
  %i = call i32 @position(i32 %row, i32 %n)
  %at = getelementptr i32, ptr %p, i32 %i
  ret void
}

; CHECK-LABEL: define {{.*}} @comparator(
; CHECK: %scaled = mul i32 %a, 31
; CHECK: %order = sub nsw i32 %scaled, %b
define i32 @comparator(i32 %a, i32 %b) {
entry:
  %scaled = mul nsw i32 %a, 31
  %order = sub nsw i32 %scaled, %b
  ret i32 %order
}

define i1 @is_greater(i32 %a, i32 %b) {
entry:
  %order = call i32 @comparator(i32 %a, i32 %b)
  %greater = icmp sgt i32 %order, 0
  ret i1 %greater
}
