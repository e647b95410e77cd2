; RUN: nvshim opt --transform=drop-fills %s | filecheck %s
; RUN: nvshim opt --transform=drop-fills --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [drop-fills] an unset local is not filled, in unset
; CHECK-LABEL: define {{.*}} @unset(
; CHECK-NEXT: entry:
; CHECK-NEXT: %word = call i32 @llvm.nvvm.mulhi.ui(i32 0, i32 0)
; CHECK-NEXT: %byte = trunc i32 %word to i8
; CHECK-NEXT: ret void
define ptx_kernel void @unset(ptr %a) {
entry:
  %word = call i32 @llvm.nvvm.mulhi.ui(i32 0, i32 0)
  %byte = trunc i32 %word to i8
  call void @llvm.memset.p0.i64(ptr %a, i8 %byte, i64 64, i1 false)
  ret void
}

; REMARK-NOT: in the_programs_own (
; CHECK-LABEL: define {{.*}} @the_programs_own(
; CHECK: @llvm.memset
define ptx_kernel void @the_programs_own(ptr %a, i32 %x) {
entry:
  %word = call i32 @llvm.nvvm.mulhi.ui(i32 %x, i32 0)
  %byte = trunc i32 %word to i8
  call void @llvm.memset.p0.i64(ptr %a, i8 %byte, i64 64, i1 false)
  ret void
}
