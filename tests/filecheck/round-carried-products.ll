; RUN: nvshim opt --transform=round-carried-products %s | filecheck %s
; RUN: nvshim opt --transform=round-carried-products --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=round-carried-products --no-fmad %s | filecheck --check-prefix=UNFUSED %s

; REMARK: [round-carried-products] the product is rounded before it is added, in difference
; CHECK-LABEL: define {{.*}} @difference(
; CHECK: %level = call float @llvm.nvvm.mul.rn.f(float %x, float %x)
; UNFUSED-LABEL: define {{.*}} @difference(
; UNFUSED: %level = fmul
define ptx_kernel void @difference(i32 %n, float %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %last = phi float [ 0.0, %entry ], [ %level, %loop ]
  %level = fmul contract float %x, %x
  %d = fsub contract float %level, %last
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in dot_product (
; CHECK-LABEL: define {{.*}} @dot_product(
; CHECK: %level = fmul
define ptx_kernel void @dot_product(i32 %n, float %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %last = phi float [ 0.0, %entry ], [ %d, %loop ]
  %level = fmul contract float %x, %x
  %d = fadd contract float %level, %last
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in only_carried (
; CHECK-LABEL: define {{.*}} @only_carried(
; CHECK: %level = fmul
define ptx_kernel void @only_carried(i32 %n, float %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %last = phi float [ 0.0, %entry ], [ %level, %loop ]
  %level = fmul contract float %x, %x
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
