; RUN: nvshim opt --transform=unroll-partial %s | filecheck %s
; RUN: nvshim opt --transform=unroll-partial --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=unroll-partial --choose-only %s | filecheck --check-prefix=CHOSEN %s

; REMARK: [unroll-partial] the loop is unrolled by up to 32, if LLVM can count its iterations, in sum
; CHECK-LABEL: define {{.*}} @sum(
; CHECK-COUNT-32: load float
; CHOSEN-LABEL: define {{.*}} @sum(
; CHOSEN: load float
; CHOSEN-NOT: load float
; CHOSEN: label %end, !llvm.loop [[LOOP:![0-9]+]]
define ptx_kernel void @sum(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %total, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %total = fadd float %sum, %v
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store float %total, ptr addrspace(1) %p
  ret void
}

; Two iterations hide its load.
; REMARK: [unroll-partial] the loop is unrolled by up to 2, if LLVM can count its iterations, in long_arithmetic
; CHECK-LABEL: define {{.*}} @long_arithmetic(
; CHECK-COUNT-2: load float
; CHECK-NOT: load float
; CHECK: br i1
define ptx_kernel void @long_arithmetic(ptr addrspace(1) %p, i32 %n, float %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %total, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %w0 = fdiv float %v, %x
  %w1 = fdiv float %w0, %x
  %w2 = fdiv float %w1, %x
  %w3 = fdiv float %w2, %x
  %w4 = fdiv float %w3, %x
  %total = fadd float %sum, %w4
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store float %total, ptr addrspace(1) %p
  ret void
}

; A remainder would give the block two barriers to meet at.
; REMARK: [unroll-partial] the loop is unrolled by up to 32, if LLVM can count its iterations, in barrier
; CHECK-LABEL: define {{.*}} @barrier(
; CHECK: barrier
; CHECK-NOT: barrier
; CHECK: ret void
define ptx_kernel void @barrier(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %total, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %total = fadd float %sum, %v
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store float %total, ptr addrspace(1) %p
  ret void
}

; REMARK: [unroll-partial] missed: the loop has about 267 instructions, over 256, in too_heavy
; CHECK-LABEL: define {{.*}} @too_heavy(
; CHECK: load float
; CHECK-NOT: load float
; CHECK: ret void
define ptx_kernel void @too_heavy(ptr addrspace(1) %p, i32 %n, double %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %total, %loop ]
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
  store double %w12, ptr addrspace(1) %p
  %total = fadd float %sum, %v
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store float %total, ptr addrspace(1) %p
  ret void
}

; REMARK: [unroll-partial] missed: copies of its recursive call would enlarge every frame, in recursive
; CHECK-LABEL: define {{.*}} @recursive(
; CHECK: load float
; CHECK-NOT: load float
; CHECK: ret void
define void @recursive(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %total, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  call void @recursive(ptr addrspace(1) %p, i32 %i)
  %total = fadd float %sum, %v
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store float %total, ptr addrspace(1) %p
  ret void
}

; REMARK-NOT: in pragma (
; CHECK-LABEL: define {{.*}} @pragma(
; CHECK: load float
; CHECK-NOT: load float
; CHECK: ret void
define ptx_kernel void @pragma(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %total, %loop ]
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %v = load float, ptr addrspace(1) %at
  %total = fadd float %sum, %v
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end, !llvm.loop !0
end:
  store float %total, ptr addrspace(1) %p
  ret void
}

; REMARK: [unroll-partial] missed: counting its iterations takes a division, and it loads only shared memory, in block_stride
; CHECK-LABEL: define {{.*}} @block_stride(
; CHECK-NOT: udiv
define ptx_kernel void @block_stride(ptr addrspace(3) %tile, i16 %threads) {
entry:
  %some = zext i16 %threads to i32
  %stride = add nuw nsw i32 %some, 1
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr addrspace(3) %tile, i32 %i
  %v = load float, ptr addrspace(3) %at
  %twice = fadd float %v, %v
  store float %twice, ptr addrspace(3) %at
  %next = add nuw nsw i32 %i, %stride
  %more = icmp slt i32 %next, 512
  br i1 %more, label %loop, label %end
end:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}

; CHECK-NOT: !"llvm.loop.unroll.disable", i32 2
; CHOSEN: [[LOOP]] = distinct !{[[LOOP]], [[THEN:![0-9]+]]}
; CHOSEN-NEXT: [[THEN]] = !{!"llvm.loop.unroll.followup_unrolled", [[COUNT:![0-9]+]]}
; CHOSEN-NEXT: [[COUNT]] = !{!"llvm.loop.unroll.count", i32 8}
