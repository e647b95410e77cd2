; RUN: nvshim opt --transform=fuse-like-nvcc %s | filecheck %s
; RUN: nvshim opt --transform=fuse-like-nvcc --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=fuse-like-nvcc --no-fmad %s | filecheck --check-prefix=UNFUSED %s

; Fused, the fraction could be negative.
; REMARK: [fuse-like-nvcc] the product is rounded before it is added, in also_floored
; CHECK-LABEL: define {{.*}} @also_floored(
; CHECK-NEXT: entry:
; CHECK-NEXT: %p = call float @llvm.nvvm.mul.rn.f(float %x, float %y)
; CHECK-NEXT: %whole = call float @llvm.floor.f32(float %p)
; CHECK-NEXT: %r = fsub float %p, %whole
; CHECK-NEXT: ret float %r
define float @also_floored(float %x, float %y) {
entry:
  %p = fmul contract float %x, %y
  %whole = call float @llvm.floor.f32(float %p)
  %r = fsub contract float %p, %whole
  ret float %r
}

; cicc has one product for both, which the store keeps from being fused.
; REMARK: [fuse-like-nvcc] the product is rounded before it is added, in negated_twin
; CHECK-LABEL: define {{.*}} @negated_twin(
; CHECK-NEXT: entry:
; CHECK-NEXT: %p = fmul float %x, %y
; CHECK-NEXT: store float %p, ptr addrspace(1) %out, align 4
; CHECK-NEXT: %minus = fneg float %x
; CHECK-NEXT: %twin = call float @llvm.nvvm.mul.rn.f(float %minus, float %y)
; CHECK-NEXT: %r = fadd float %twin, %y
; CHECK-NEXT: ret void
define ptx_kernel void @negated_twin(float %x, float %y, ptr addrspace(1) %out) {
entry:
  %p = fmul contract float %x, %y
  store float %p, ptr addrspace(1) %out
  %minus = fneg float %x
  %twin = fmul contract float %minus, %y
  %r = fadd contract float %twin, %y
  ret void
}

; The code generator's own rule decides, and not the flags. Without -fmad they stay.
; REMARK-NOT: in only_summed (
; CHECK-LABEL: define {{.*}} @only_summed(
; CHECK-NEXT: entry:
; CHECK-NEXT: %p = fmul float %x, %y
; CHECK-NEXT: %r = fadd float %p, %x
; CHECK-NEXT: ret float %r
; UNFUSED-LABEL: define {{.*}} @only_summed(
; UNFUSED: fmul contract
; UNFUSED-NEXT: fadd contract
define float @only_summed(float %x, float %y) {
entry:
  %p = fmul contract float %x, %y
  %r = fadd contract float %p, %x
  ret float %r
}

; Nothing fuses across a branch, so the product moves to its sum.
; REMARK-NOT: in for_one_arm (
; CHECK-LABEL: define {{.*}} @for_one_arm(
; CHECK-NEXT: entry:
; CHECK-NEXT: br i1 %c, label %arm, label %end
; CHECK: arm:
; CHECK-NEXT: %p = fmul float %x, %y
; CHECK-NEXT: %r = fadd float %p, %x
; CHECK-NEXT: ret float %r
; CHECK: end:
; CHECK-NEXT: ret float %x
define float @for_one_arm(float %x, float %y, i1 %c) {
entry:
  %p = fmul contract float %x, %y
  br i1 %c, label %arm, label %end
arm:
  %r = fadd contract float %p, %x
  ret float %r
end:
  ret float %x
}

; There it would be repeated.
; REMARK-NOT: in for_a_loop (
; CHECK-LABEL: define {{.*}} @for_a_loop(
; CHECK: fmul
; CHECK: loop:
; CHECK: fadd
define ptx_kernel void @for_a_loop(float %x, float %y, i32 %n) {
entry:
  %p = fmul float %x, %y
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %r = fadd float %p, %x
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
