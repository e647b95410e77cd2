; RUN: nvshim opt --transform=version-divisors %s | filecheck %s
; RUN: nvshim opt --transform=version-divisors --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [version-divisors] the division becomes a shift in launches with a power of two, in unsigned
; CHECK-LABEL: define {{.*}} @unsigned(
; CHECK-NEXT: general.0.choice:
; CHECK-NEXT: %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
; CHECK-NEXT: %power.0 = freeze i32 %n
; CHECK-NEXT: %power.1 = add i32 %power.0, -1
; CHECK-NEXT: %power.2 = call i32 @llvm.ctpop.i32(i32 %power.1)
; CHECK-NEXT: %power.3 = and i32 %power.0, %power.1
; CHECK-NEXT: %power.4 = icmp eq i32 %power.3, 0
; CHECK-NEXT: %power.5 = icmp sgt i32 %power.0, 0
; CHECK-NEXT: %power.6 = and i1 %power.4, %power.5
; CHECK-NEXT: %power.7 = and i1 true, %power.6
; CHECK-NEXT: br i1 %power.7, label %entry, label %general.0.0
; CHECK: entry:
; CHECK-NEXT: %q = lshr i32 %t, %power.2
; CHECK-NEXT: %r = and i32 %t, %power.1
; CHECK-NEXT: store i32 %q, ptr addrspace(1) %p, align 4
; CHECK-NEXT: ret void
; CHECK: general.0.0:
; CHECK-NEXT: %general.0.1 = udiv i32 %t, %n
; CHECK-NEXT: %general.0.2 = urem i32 %t, %n
; CHECK-NEXT: store i32 %general.0.1, ptr addrspace(1) %p, align 4
; CHECK-NEXT: ret void
define ptx_kernel void @unsigned(ptr addrspace(1) %p, i32 %n) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %q = udiv i32 %t, %n
  %r = urem i32 %t, %n
  store i32 %q, ptr addrspace(1) %p
  ret void
}

; The quotient rounds towards zero.
; REMARK: [version-divisors] the division becomes a shift in launches with a power of two, in signed
; CHECK-LABEL: define {{.*}} @signed(
; CHECK: [[SIGN:%power.[0-9]+]] = ashr i32 %t, 31
; CHECK-NEXT: [[BIAS:%power.[0-9]+]] = and i32 [[SIGN]],
; CHECK-NEXT: [[RAISED:%power.[0-9]+]] = add i32 %t, [[BIAS]]
; CHECK-NEXT: %q = ashr i32 [[RAISED]],
; CHECK: sdiv i32 %t, %n
define ptx_kernel void @signed(i32 %n) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %q = sdiv i32 %t, %n
  ret void
}

; REMARK-NOT: in of_the_thread (
; CHECK-LABEL: define {{.*}} @of_the_thread(
; CHECK-NOT: = call i32 @llvm.ctpop
define ptx_kernel void @of_the_thread() {
entry:
  %n = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %q = udiv i32 %t, %n
  ret void
}

; The blocks of a cluster must meet at the same barriers.
; REMARK-NOT: in of_the_block (
; CHECK-LABEL: define {{.*}} @of_the_block(
; CHECK-NOT: = call i32 @llvm.ctpop
define ptx_kernel void @of_the_block() {
entry:
  %n = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %q = udiv i32 %t, %n
  ret void
}

; REMARK-NOT: in loaded (
; CHECK-LABEL: define {{.*}} @loaded(
; CHECK-NOT: = call i32 @llvm.ctpop
define ptx_kernel void @loaded(ptr addrspace(1) %p) {
entry:
  %n = load i32, ptr addrspace(1) %p
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %q = udiv i32 %t, %n
  ret void
}

; REMARK-NOT: in constant (
; CHECK-LABEL: define {{.*}} @constant(
; CHECK-NOT: = call i32 @llvm.ctpop
define ptx_kernel void @constant() {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %q = udiv i32 %t, 12
  ret void
}

; REMARK: [version-divisors] missed: inline PTX may define a label, and cannot be copied, in label_in_ptx
; CHECK-LABEL: define {{.*}} @label_in_ptx(
; CHECK-NOT: = call i32 @llvm.ctpop
define ptx_kernel void @label_in_ptx(i32 %n) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %q = udiv i32 %t, %n
  call void asm sideeffect "again:", ""()
  ret void
}

; REMARK: [version-divisors] missed: local arrays would take twice the stack, in local_array
; CHECK-LABEL: define {{.*}} @local_array(
; CHECK-NOT: = call i32 @llvm.ctpop
define ptx_kernel void @local_array(i32 %n) {
entry:
  %a = alloca [64 x i32]
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %q = udiv i32 %t, %n
  ret void
}

; REMARK-NOT: in device_function (
; CHECK-LABEL: define {{.*}} @device_function(
; CHECK-NOT: = call i32 @llvm.ctpop
define void @device_function(i32 %n) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %q = udiv i32 %t, %n
  ret void
}

; CHECK-LABEL: define {{.*}} @nest(
; CHECK-NOT: %general
define ptx_kernel void @nest(ptr %p, i32 %i, i32 %n, i1 %c) {
entry:
  %row = udiv i32 %i, %n
  br label %outer
outer:
  br label %inner
inner:
  store i32 %row, ptr %p
  br i1 %c, label %inner, label %latch
latch:
  br i1 %c, label %outer, label %end
end:
  ret void
}
