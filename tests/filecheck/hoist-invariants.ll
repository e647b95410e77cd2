; RUN: nvshim opt --transform=hoist-invariants %s | filecheck %s
; RUN: nvshim opt --transform=hoist-invariants --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [hoist-invariants] arithmetic on parameters moves to the kernel's start, in remainder
; CHECK-LABEL: define {{.*}} @remainder(
; CHECK-NEXT: entry:
; CHECK-NEXT: %rest = and i32 %n, 3
; CHECK-NEXT: %whole = sub i32 %n, %rest
; CHECK-NEXT: br label %outer
; CHECK: latch:
; CHECK-NEXT: %j.next
define ptx_kernel void @remainder(i32 %n, i1 %c) {
entry:
  br label %outer
outer:
  %j = phi i32 [ 0, %entry ], [ %j.next, %latch ]
  %rest = and i32 %n, 3
  %whole = sub i32 %n, %rest
  br label %inner
inner:
  br i1 %c, label %inner, label %latch
latch:
  %j.next = add i32 %j, 1
  br i1 %c, label %outer, label %end
end:
  ret void
}

; It would hold a register in each thread.
; REMARK-NOT: in of_the_thread (
; CHECK-LABEL: define {{.*}} @of_the_thread(
; CHECK: outer:
; CHECK: %rest = and
define ptx_kernel void @of_the_thread(i1 %c) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %outer
outer:
  %j = phi i32 [ 0, %entry ], [ %j.next, %latch ]
  %rest = and i32 %t, 3
  br label %inner
inner:
  br i1 %c, label %inner, label %latch
latch:
  %j.next = add i32 %j, 1
  br i1 %c, label %outer, label %end
end:
  ret void
}

; REMARK-NOT: in defined_later (
; CHECK-LABEL: define {{.*}} @defined_later(
; CHECK: outer:
; CHECK: %rest = and
define ptx_kernel void @defined_later(i32 %n, i1 %c) {
entry:
  br label %outer
outer:
  %j = phi i32 [ 0, %entry ], [ %j.next, %latch ]
  %m = mul i32 %n, %n
  %rest = and i32 %m, 3
  br label %inner
inner:
  br i1 %c, label %inner, label %latch
latch:
  %j.next = add i32 %j, 1
  br i1 %c, label %outer, label %end
end:
  ret void
}

; It could divide by zero.
; REMARK-NOT: in division (
; CHECK-LABEL: define {{.*}} @division(
; CHECK: outer:
; CHECK: %rest = urem
define ptx_kernel void @division(i32 %n, i1 %c) {
entry:
  br label %outer
outer:
  %j = phi i32 [ 0, %entry ], [ %j.next, %latch ]
  %rest = urem i32 7, %n
  br label %inner
inner:
  br i1 %c, label %inner, label %latch
latch:
  %j.next = add i32 %j, 1
  br i1 %c, label %outer, label %end
end:
  ret void
}

; LLVM has decided on these.
; REMARK-NOT: in innermost (
; CHECK-LABEL: define {{.*}} @innermost(
; CHECK: loop:
; CHECK: %rest = and
define ptx_kernel void @innermost(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %rest = and i32 %n, 3
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; CHECK-LABEL: define {{.*}} @stride(
; CHECK: %stride.0 = sext i32 %n to i64
; CHECK-NEXT: %stride.1 = shl nsw i64 %stride.0, 2
; CHECK: join:
; CHECK-NEXT: %other = phi
; CHECK-NEXT: getelementptr i8, ptr %p, i64 %stride.1
define ptx_kernel void @stride(ptr %p, i32 %n, i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  %wide = sext i32 %n to i64
  %bytes = shl nsw i64 %wide, 2
  br label %join
right:
  %wide.again = sext i32 %n to i64
  %bytes.again = shl nsw i64 %wide.again, 2
  br label %join
join:
  %same = phi i64 [ %bytes, %left ], [ %bytes.again, %right ]
  %other = phi i64 [ %wide, %left ], [ %bytes.again, %right ]
  %at = getelementptr i8, ptr %p, i64 %same
  store i64 %other, ptr %at
  ret void
}
