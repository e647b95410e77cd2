; RUN: nvshim opt --transform=popcount-idiom %s | filecheck %s
; RUN: nvshim opt --transform=popcount-idiom --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=popcount-idiom,llvm-optimize %s | filecheck --check-prefix=FOLDED %s

; REMARK: [popcount-idiom] the loop runs once for each set bit, in count
; CHECK-LABEL: define {{.*}} @count(
; CHECK-NEXT: entry:
; CHECK-NEXT: %iterations.0 = call i32 @llvm.ctpop.i32(i32 %x)
; CHECK-NEXT: %iterations.1 = call i32 @llvm.umax.i32(i32 %iterations.0, i32 1)
; CHECK-NEXT: br label %loop
; CHECK: loop:
; CHECK-NEXT: %iterations.2 = phi i32 [ %iterations.1, %entry ], [ %iterations.2.left, %loop ]
; CHECK-NEXT: %v = phi i32 [ %x, %entry ], [ %cleared, %loop ]
; CHECK-NEXT: %c = phi i32 [ 0, %entry ], [ %count, %loop ]
; CHECK-NEXT: %count = add i32 %c, 1
; CHECK-NEXT: %less = add i32 %v, -1
; CHECK-NEXT: %cleared = and i32 %less, %v
; CHECK-NEXT: %iterations.2.left = sub i32 %iterations.2, 1
; CHECK-NEXT: %more = icmp ne i32 %iterations.2.left, 0
; CHECK-NEXT: br i1 %more, label %loop, label %end
; CHECK: end:
; CHECK-NEXT: ret i32 %count
; FOLDED-LABEL: define {{.*}} @count(
; FOLDED-NOT: phi
; FOLDED: @llvm.ctpop.i32(i32 %x)
; FOLDED-NOT: phi
; FOLDED: ret i32
define i32 @count(i32 %x) {
entry:
  br label %loop
loop:
  %v = phi i32 [ %x, %entry ], [ %cleared, %loop ]
  %c = phi i32 [ 0, %entry ], [ %count, %loop ]
  %count = add i32 %c, 1
  %less = add i32 %v, -1
  %cleared = and i32 %less, %v
  %more = icmp ne i32 %cleared, 0
  br i1 %more, label %loop, label %end
end:
  ret i32 %count
}

; REMARK: [popcount-idiom] the loop runs once for each set bit, in until_zero
; CHECK-LABEL: define {{.*}} @until_zero(
; CHECK: @llvm.ctpop.i64(i64 %x)
; CHECK: %more = icmp eq i64 %iterations.{{[0-9]+}}.left, 0
define i32 @until_zero(i64 %x) {
entry:
  br label %loop
loop:
  %v = phi i64 [ %x, %entry ], [ %cleared, %loop ]
  %c = phi i32 [ 0, %entry ], [ %count, %loop ]
  %count = add i32 %c, 1
  %less = add i64 %v, -1
  %cleared = and i64 %less, %v
  %more = icmp eq i64 %cleared, 0
  br i1 %more, label %end, label %loop
end:
  ret i32 %count
}

; REMARK-NOT: in clears_other_bits (
; CHECK-LABEL: define {{.*}} @clears_other_bits(
; CHECK-NOT: = call i32 @llvm.ctpop
define i32 @clears_other_bits(i32 %x) {
entry:
  br label %loop
loop:
  %v = phi i32 [ %x, %entry ], [ %cleared, %loop ]
  %c = phi i32 [ 0, %entry ], [ %count, %loop ]
  %count = add i32 %c, 1
  %less = add i32 %v, -2
  %cleared = and i32 %less, %v
  %more = icmp ne i32 %cleared, 0
  br i1 %more, label %loop, label %end
end:
  ret i32 %count
}

; REMARK-NOT: in other_end (
; CHECK-LABEL: define {{.*}} @other_end(
; CHECK-NOT: = call i32 @llvm.ctpop
define i32 @other_end(i32 %x) {
entry:
  br label %loop
loop:
  %v = phi i32 [ %x, %entry ], [ %cleared, %loop ]
  %c = phi i32 [ 0, %entry ], [ %count, %loop ]
  %count = add i32 %c, 1
  %less = add i32 %v, -1
  %cleared = and i32 %less, %v
  %more = icmp ne i32 %cleared, 8
  br i1 %more, label %loop, label %end
end:
  ret i32 %count
}

; REMARK-NOT: in while_zero (
; CHECK-LABEL: define {{.*}} @while_zero(
; CHECK-NOT: = call i32 @llvm.ctpop
define i32 @while_zero(i32 %x) {
entry:
  br label %loop
loop:
  %v = phi i32 [ %x, %entry ], [ %cleared, %loop ]
  %c = phi i32 [ 0, %entry ], [ %count, %loop ]
  %count = add i32 %c, 1
  %less = add i32 %v, -1
  %cleared = and i32 %less, %v
  %more = icmp eq i32 %cleared, 0
  br i1 %more, label %loop, label %end
end:
  ret i32 %count
}

; REMARK-NOT: in carries_another_value (
; CHECK-LABEL: define {{.*}} @carries_another_value(
; CHECK-NOT: = call i32 @llvm.ctpop
define i32 @carries_another_value(i32 %x) {
entry:
  br label %loop
loop:
  %v = phi i32 [ %x, %entry ], [ %less, %loop ]
  %c = phi i32 [ 0, %entry ], [ %count, %loop ]
  %count = add i32 %c, 1
  %less = add i32 %v, -1
  %cleared = and i32 %less, %v
  %more = icmp ne i32 %cleared, 0
  br i1 %more, label %loop, label %end
end:
  ret i32 %count
}
