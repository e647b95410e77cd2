; RUN: nvshim opt --transform=fold-guards %s | filecheck %s
; RUN: nvshim opt --transform=fold-guards --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; A quotient and its remainder keep one divisor.
; REMARK: [fold-guards] guards on shifts and divisors are folded, in division
; CHECK-LABEL: define {{.*}} @division(
; CHECK-NEXT: entry:
; CHECK-NEXT: %d = or i32 %n, 0
; CHECK-NEXT: %divisor.0 = call i32 asm "", "=r,0"(i32 %d)
; CHECK-NEXT: %q = udiv i32 %x, %divisor.0
; CHECK-NEXT: %r = urem i32 %x, %divisor.0
; CHECK-NEXT: %third = udiv i32 %x, 3
; CHECK-NEXT: ret void
define ptx_kernel void @division(i32 %x, i32 %n) {
entry:
  %zero = call i32 @llvm.nvvm.mulhi.i(i32 0, i32 0)
  %d = or i32 %n, %zero
  %q = udiv i32 %x, %d
  %r = urem i32 %x, %d
  %third = udiv i32 %x, 3
  ret void
}

; REMARK-NOT: in the_programs_own (
; CHECK-LABEL: define {{.*}} @the_programs_own(
; CHECK: %zero = call
; CHECK: udiv i32 %x, %d
define ptx_kernel void @the_programs_own(i32 %x, i32 %n) {
entry:
  %zero = call i32 @llvm.nvvm.mulhi.i(i32 %x, i32 0)
  %d = or i32 %n, %zero
  %q = udiv i32 %x, %d
  %r = urem i32 %x, %d
  %third = udiv i32 %x, 3
  ret void
}
