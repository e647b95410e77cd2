; RUN: nvshim opt --transform=infer-alignment %s | filecheck %s
; RUN: nvshim opt --transform=infer-alignment --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

@tile = addrspace(3) global [256 x float] undef, align 16
@plain = addrspace(3) global [256 x float] undef, align 4

; REMARK: [infer-alignment] accesses better aligned than their type says: 1, in every_fourth
; CHECK-LABEL: define {{.*}} @every_fourth(
; CHECK-NEXT: entry:
; CHECK-NEXT: %i = shl i32 %t, 2
; CHECK-NEXT: %p = getelementptr float, ptr addrspace(3) @tile, i32 %i
; CHECK-NEXT: %v = load float, ptr addrspace(3) %p, align 16
; CHECK-NEXT: ret void
define ptx_kernel void @every_fourth(i32 %t) {
entry:
  %i = shl i32 %t, 2
  %p = getelementptr float, ptr addrspace(3) @tile, i32 %i
  %v = load float, ptr addrspace(3) %p, align 4
  ret void
}

; The least aligned term decides.
; REMARK: [infer-alignment] accesses better aligned than their type says: 1, in offset
; CHECK-LABEL: define {{.*}} @offset(
; CHECK-NEXT: entry:
; CHECK-NEXT: %row = mul i32 %t, 12
; CHECK-NEXT: %i = add i32 %row, 2
; CHECK-NEXT: %p = getelementptr float, ptr addrspace(3) @tile, i32 %i
; CHECK-NEXT: store float 0.000000e+00, ptr addrspace(3) %p, align 8
; CHECK-NEXT: ret void
define ptx_kernel void @offset(i32 %t) {
entry:
  %row = mul i32 %t, 12
  %i = add i32 %row, 2
  %p = getelementptr float, ptr addrspace(3) @tile, i32 %i
  store float 0.0, ptr addrspace(3) %p, align 4
  ret void
}

; REMARK: [infer-alignment] accesses better aligned than their type says: 1, in fill
; CHECK-LABEL: define {{.*}} @fill(
; CHECK-NEXT: entry:
; CHECK-NEXT: %i = shl i32 %t, 2
; CHECK-NEXT: %p = getelementptr float, ptr addrspace(3) @tile, i32 %i
; CHECK-NEXT: call void @llvm.memset.p3.i32(ptr addrspace(3) align 16 %p, i8 0, i32 16, i1 false)
; CHECK-NEXT: ret void
define ptx_kernel void @fill(i32 %t) {
entry:
  %i = shl i32 %t, 2
  %p = getelementptr float, ptr addrspace(3) @tile, i32 %i
  call void @llvm.memset.p3.i32(ptr addrspace(3) align 4 %p, i8 0, i32 16, i1 false)
  ret void
}

; REMARK-NOT: in odd (
; CHECK-LABEL: define {{.*}} @odd(
; CHECK: %p, align 4
define ptx_kernel void @odd(i32 %t) {
entry:
  %i = mul i32 %t, 3
  %p = getelementptr float, ptr addrspace(3) @tile, i32 %i
  %v = load float, ptr addrspace(3) %p, align 4
  ret void
}

; REMARK-NOT: in array_is_not_aligned (
; CHECK-LABEL: define {{.*}} @array_is_not_aligned(
; CHECK: %p, align 4
define ptx_kernel void @array_is_not_aligned(i32 %t) {
entry:
  %i = shl i32 %t, 2
  %p = getelementptr float, ptr addrspace(3) @plain, i32 %i
  %v = load float, ptr addrspace(3) %p, align 4
  ret void
}

; REMARK-NOT: in unknown_array (
; CHECK-LABEL: define {{.*}} @unknown_array(
; CHECK: %p, align 4
define ptx_kernel void @unknown_array(ptr addrspace(3) %s, i32 %t) {
entry:
  %i = shl i32 %t, 2
  %p = getelementptr float, ptr addrspace(3) %s, i32 %i
  %v = load float, ptr addrspace(3) %p, align 4
  ret void
}

; REMARK-NOT: in volatile (
; CHECK-LABEL: define {{.*}} @volatile(
; CHECK: %p, align 4
define ptx_kernel void @volatile(i32 %t) {
entry:
  %i = shl i32 %t, 2
  %p = getelementptr float, ptr addrspace(3) @tile, i32 %i
  %v = load volatile float, ptr addrspace(3) %p, align 4
  ret void
}
