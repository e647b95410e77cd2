; RUN: nvshim opt --transform=unroll-grid-stride %s | filecheck %s
; RUN: nvshim opt --transform=unroll-grid-stride --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [unroll-grid-stride] the loop runs 8 iterations at a time, in light
; CHECK-LABEL: define {{.*}} @light(
; CHECK: %ahead.0.inside = icmp slt i32 %ahead.0.0, %n
; CHECK-NEXT: %ahead.0.not = xor i32 %ahead.0.0, -1
; CHECK-NEXT: %ahead.0.left = add i32 %n, %ahead.0.not
; CHECK-NEXT: %ahead.0.share = lshr i32 %ahead.0.left, 3
; CHECK-NEXT: %ahead.0.fits = icmp uge i32 %ahead.0.share, %s
; CHECK-NEXT: %ahead.0 = and i1 %ahead.0.inside, %ahead.0.fits
; CHECK-COUNT-8: load float
; CHECK-NOT: load
; CHECK: br label %ahead.0.test
; CHECK: %ahead.1.inside = icmp slt i32 %ahead.1.0, %n
; CHECK-NEXT: %ahead.1.not = xor i32 %ahead.1.0, -1
; CHECK-NEXT: %ahead.1.left = add i32 %n, %ahead.1.not
; CHECK-NEXT: %ahead.1.share = lshr i32 %ahead.1.left, 1
; CHECK-NEXT: %ahead.1.fits = icmp uge i32 %ahead.1.share, %s
; CHECK-NEXT: %ahead.1 = and i1 %ahead.1.inside, %ahead.1.fits
; CHECK-COUNT-2: load float
; CHECK-NOT: load
; CHECK: br label %ahead.1.test
; CHECK: %i = phi i32 [ %ahead.1.0, %ahead.1.test ], [ %next, %loop ]
define ptx_kernel void @light(ptr addrspace(1) %p, i32 %first, i32 %s, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %next = add i32 %i, %s
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [unroll-grid-stride] missed: its loads could pass its stores only by a costly test, in pitched
; CHECK-LABEL: define {{.*}} @pitched(
; CHECK-NOT: %ahead
define ptx_kernel void @pitched(ptr addrspace(1) %p, i32 %first, i32 %s, i32 %n, i32 %pitch) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %row = mul i32 %i, %pitch
  %to = getelementptr float, ptr addrspace(1) %p, i32 %row
  store float %v, ptr addrspace(1) %to
  %next = add i32 %i, %s
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [unroll-grid-stride] the loop runs 4 iterations at a time, in heavier
; CHECK-LABEL: define {{.*}} @heavier(
; CHECK: %ahead.0.inside = icmp ult i32 %ahead.0.0, %n
; CHECK-NEXT: %ahead.0.not = xor i32 %ahead.0.0, -1
; CHECK-NEXT: %ahead.0.left = add i32 %n, %ahead.0.not
; CHECK-NEXT: %ahead.0.share = lshr i32 %ahead.0.left, 2
; CHECK-NEXT: %ahead.0.fits = icmp uge i32 %ahead.0.share, %s
; CHECK-NEXT: %ahead.0 = and i1 %ahead.0.inside, %ahead.0.fits
; CHECK-COUNT-4: load float
; CHECK-NOT: load
; CHECK: br label %ahead.0.test
define ptx_kernel void @heavier(ptr addrspace(1) %p, i32 %first, i32 %s, i32 %n, double %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %w0 = fdiv double %x, %x
  %w1 = fdiv double %w0, %x
  %next = add i32 %i, %s
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [unroll-grid-stride] missed: the loop has about 265 instructions, over 256, in too_heavy
; CHECK-LABEL: define {{.*}} @too_heavy(
; CHECK-NOT: %ahead
define ptx_kernel void @too_heavy(ptr addrspace(1) %p, i32 %first, i32 %s, i32 %n, double %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %w0 = fdiv double %x, %x
  %w1 = fdiv double %w0, %x
  %w2 = fdiv double %w1, %x
  %w3 = fdiv double %w2, %x
  %w4 = fdiv double %w3, %x
  %w5 = fdiv double %w4, %x
  %w6 = fdiv double %w5, %x
  %w7 = fdiv double %w6, %x
  %w8 = fdiv double %w7, %x
  %w9 = fdiv double %w8, %x
  %w10 = fdiv double %w9, %x
  %w11 = fdiv double %w10, %x
  %w12 = fdiv double %w11, %x
  %next = add i32 %i, %s
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in barrier (
; CHECK-LABEL: define {{.*}} @barrier(
; CHECK-NOT: %ahead
define ptx_kernel void @barrier(ptr addrspace(1) %p, i32 %first, i32 %s, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %next = add i32 %i, %s
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in shuffle (
; CHECK-LABEL: define {{.*}} @shuffle(
; CHECK-NOT: %ahead
define ptx_kernel void @shuffle(ptr addrspace(1) %p, i32 %first, i32 %s, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %w = call float @llvm.nvvm.shfl.sync.down.f32(i32 -1, float %v, i32 1, i32 31)
  %next = add i32 %i, %s
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in stride_varies (
; CHECK-LABEL: define {{.*}} @stride_varies(
; CHECK-NOT: %ahead
define ptx_kernel void @stride_varies(ptr addrspace(1) %p, i32 %first, i32 %s, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %step = add i32 %i, %s
  %next = add i32 %i, %step
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in bound_varies (
; CHECK-LABEL: define {{.*}} @bound_varies(
; CHECK-NOT: %ahead
define ptx_kernel void @bound_varies(ptr addrspace(1) %p, i32 %first, i32 %s, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %bound = load i32, ptr addrspace(1) %p
  %next = add i32 %i, %s
  %more = icmp slt i32 %next, %bound
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in until_equal (
; CHECK-LABEL: define {{.*}} @until_equal(
; CHECK-NOT: %ahead
define ptx_kernel void @until_equal(ptr addrspace(1) %p, i32 %first, i32 %s, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %next = add i32 %i, %s
  %more = icmp ne i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; LLVM can count these iterations.
; REMARK-NOT: in constant_bound (
; CHECK-LABEL: define {{.*}} @constant_bound(
; CHECK-NOT: %ahead
define ptx_kernel void @constant_bound(ptr addrspace(1) %p, i32 %first, i32 %s, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %next = add i32 %i, %s
  %more = icmp slt i32 %next, 1000
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [unroll-grid-stride] missed: the loop has no loads that could overlap, in no_loads
; CHECK-LABEL: define {{.*}} @no_loads(
; CHECK-NOT: %ahead
define ptx_kernel void @no_loads(ptr addrspace(1) %p, i32 %first, i32 %s, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  store i32 %i, ptr addrspace(1) %p
  %next = add i32 %i, %s
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [unroll-grid-stride] missed: a pragma says how to unroll the loop, in pragma
; CHECK-LABEL: define {{.*}} @pragma(
; CHECK-NOT: %ahead
define ptx_kernel void @pragma(ptr addrspace(1) %p, i32 %first, i32 %s, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %next = add i32 %i, %s
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end, !llvm.loop !0
end:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
