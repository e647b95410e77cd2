; RUN: nvshim opt --transform=fold-shift-clamps %s | filecheck %s
; RUN: nvshim opt --transform=fold-shift-clamps --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [fold-shift-clamps] the shift clamps its own count, in narrow
; CHECK-LABEL: define {{.*}} @narrow(
; CHECK-NEXT: entry:
; CHECK-NEXT: %count = call i32 @llvm.umin.i32(i32 %n, i32 31)
; CHECK-NEXT: %r = call i32 asm "shr.s32 $0, $1, $2;", "=r,r,r"(i32 %x, i32 %n)
; CHECK-NEXT: ret void
define ptx_kernel void @narrow(i32 %x, i32 %n) {
entry:
  %count = call i32 @llvm.umin.i32(i32 %n, i32 31)
  %r = ashr i32 %x, %count
  ret void
}

; REMARK: [fold-shift-clamps] the shift clamps its own count, in wide
; CHECK-LABEL: define {{.*}} @wide(
; CHECK-NEXT: entry:
; CHECK-NEXT: %count = call i32 @llvm.umin.i32(i32 %n, i32 63)
; CHECK-NEXT: %long = zext i32 %count to i64
; CHECK-NEXT: %r = call i64 asm "shr.s64 $0, $1, $2;", "=l,l,r"(i64 %x, i32 %n)
; CHECK-NEXT: ret void
define ptx_kernel void @wide(i64 %x, i32 %n) {
entry:
  %count = call i32 @llvm.umin.i32(i32 %n, i32 63)
  %long = zext i32 %count to i64
  %r = ashr i64 %x, %long
  ret void
}

; REMARK-NOT: in other_limit (
; CHECK-LABEL: define {{.*}} @other_limit(
; CHECK-NOT: shr.s
define ptx_kernel void @other_limit(i32 %x, i32 %n) {
entry:
  %count = call i32 @llvm.umin.i32(i32 %n, i32 15)
  %r = ashr i32 %x, %count
  ret void
}

; PTX's would shift the last bit out too.
; REMARK-NOT: in logical (
; CHECK-LABEL: define {{.*}} @logical(
; CHECK-NOT: shr.s
define ptx_kernel void @logical(i32 %x, i32 %n) {
entry:
  %count = call i32 @llvm.umin.i32(i32 %n, i32 31)
  %r = lshr i32 %x, %count
  ret void
}
