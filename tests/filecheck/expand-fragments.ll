; RUN: nvshim opt --transform=expand-fragments %s | filecheck %s
; RUN: nvshim opt --transform=expand-fragments --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [expand-fragments] part of a struct is copied through registers, in remainder
; CHECK-LABEL: define {{.*}} @remainder(
; CHECK-NEXT: entry:
; CHECK-NEXT: %s.sroa.1 = alloca [4 x i8], align 4
; CHECK-NEXT: %piece.0.from = getelementptr i8, ptr %p, i64 0
; CHECK-NEXT: %piece.0 = load i32, ptr %piece.0.from, align 4
; CHECK-NEXT: %piece.0.to = getelementptr i8, ptr %s.sroa.1, i64 0
; CHECK-NEXT: store i32 %piece.0, ptr %piece.0.to, align 4
; CHECK-NEXT: ret void
define ptx_kernel void @remainder(ptr %p) {
entry:
  %s.sroa.1 = alloca [4 x i8], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %s.sroa.1, ptr align 4 %p, i64 4, i1 false)
  ret void
}

; REMARK-NOT: in long_remainder (
; CHECK-LABEL: define {{.*}} @long_remainder(
; CHECK: @llvm.memcpy
define ptx_kernel void @long_remainder(ptr %p) {
entry:
  %s.sroa.1 = alloca [36 x i8], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %s.sroa.1, ptr align 4 %p, i64 36, i1 false)
  ret void
}

; REMARK-NOT: in whole_array (
; CHECK-LABEL: define {{.*}} @whole_array(
; CHECK: @llvm.memcpy
define ptx_kernel void @whole_array(ptr %p) {
entry:
  %a = alloca [4 x i8], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %a, ptr align 4 %p, i64 4, i1 false)
  ret void
}

; REMARK-NOT: in volatile (
; CHECK-LABEL: define {{.*}} @volatile(
; CHECK: @llvm.memcpy
define ptx_kernel void @volatile(ptr %p) {
entry:
  %s.sroa.1 = alloca [4 x i8], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %s.sroa.1, ptr align 4 %p, i64 4, i1 true)
  ret void
}
