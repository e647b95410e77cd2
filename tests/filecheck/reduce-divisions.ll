; RUN: nvshim opt --transform=reduce-divisions %s | filecheck %s
; RUN: nvshim opt --transform=reduce-divisions --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [reduce-divisions] the divisor is a power of two, in remainder
; CHECK-LABEL: define {{.*}} @remainder(
; CHECK-NEXT: entry:
; CHECK-NEXT: %d = shl i32 1, %n
; CHECK-NEXT: %power.0 = add i32 %d, -1
; CHECK-NEXT: %r = and i32 %x, %power.0
; CHECK-NEXT: ret i32 %r
define i32 @remainder(i32 %x, i32 %n) {
entry:
  %d = shl i32 1, %n
  %r = urem i32 %x, %d
  ret i32 %r
}

; REMARK: [reduce-divisions] the divisor is a power of two, in quotient
; CHECK-LABEL: define {{.*}} @quotient(
; CHECK-NEXT: entry:
; CHECK-NEXT: %d = shl i32 1, %n
; CHECK-NEXT: %power.0 = add i32 %d, -1
; CHECK-NEXT: %power.1 = call i32 @llvm.ctpop.i32(i32 %power.0)
; CHECK-NEXT: %power.2 = and i32 %power.1, 31
; CHECK-NEXT: %power.3 = shl nuw i32 1, %power.2
; CHECK-NEXT: %r = sdiv i32 %x, %power.3
; CHECK-NEXT: ret i32 %r
define i32 @quotient(i32 %x, i32 %n) {
entry:
  %d = shl i32 1, %n
  %r = sdiv i32 %x, %d
  ret i32 %r
}

; A divisor of zero gives zero.
; REMARK: [reduce-divisions] the divisor is a power of two, in unsigned_quotient
; CHECK-LABEL: define {{.*}} @unsigned_quotient(
; CHECK-NEXT: entry:
; CHECK-NEXT: %d = lshr i32 256, %n
; CHECK-NEXT: %power.0 = add i32 %d, -1
; CHECK-NEXT: %power.1 = call i32 @llvm.ctpop.i32(i32 %power.0)
; CHECK-NEXT: %power.2 = lshr i32 %x, %power.1
; CHECK-NEXT: %power.3 = icmp ult i32 %power.1, 32
; CHECK-NEXT: %r = select i1 %power.3, i32 %power.2, i32 0
; CHECK-NEXT: ret i32 %r
define i32 @unsigned_quotient(i32 %x, i32 %n) {
entry:
  %d = lshr i32 256, %n
  %r = udiv i32 %x, %d
  ret i32 %r
}

; REMARK: [reduce-divisions] the divisor is a power of two, in doubled_stride
; CHECK-LABEL: define {{.*}} @doubled_stride(
; CHECK-NOT: urem
; CHECK: and i32 %x,
define ptx_kernel void @doubled_stride(i32 %x, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %d = phi i32 [ 1, %entry ], [ %twice, %loop ]
  %r = urem i32 %x, %d
  %twice = shl i32 %d, 1
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in tripled_stride (
; CHECK-LABEL: define {{.*}} @tripled_stride(
; CHECK: urem i32 %x, %d
define ptx_kernel void @tripled_stride(i32 %x, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %d = phi i32 [ 1, %entry ], [ %thrice, %loop ]
  %r = urem i32 %x, %d
  %thrice = mul i32 %d, 3
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in unknown_start (
; CHECK-LABEL: define {{.*}} @unknown_start(
; CHECK: urem i32 %x, %d
define ptx_kernel void @unknown_start(i32 %x, i32 %n) {
entry:
  %d = shl i32 %n, 1
  %r = urem i32 %x, %d
  ret void
}

; REMARK-NOT: in sum (
; CHECK-LABEL: define {{.*}} @sum(
; CHECK: urem i32 %x, %d
define ptx_kernel void @sum(i32 %x, i32 %n) {
entry:
  %bit = shl i32 1, %n
  %d = add i32 %bit, 2
  %r = urem i32 %x, %d
  ret void
}

; REMARK-NOT: in sign_spreads (
; CHECK-LABEL: define {{.*}} @sign_spreads(
; CHECK: urem i32 %x, %d
define ptx_kernel void @sign_spreads(i32 %x, i32 %n) {
entry:
  %bit = shl i32 1, %n
  %d = ashr i32 %bit, 1
  %r = urem i32 %x, %d
  ret void
}
