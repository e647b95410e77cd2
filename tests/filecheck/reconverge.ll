; RUN: nvshim opt --transform=reconverge %s | filecheck %s
; RUN: nvshim opt --transform=reconverge --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=reconverge --arch=sm_60 %s | filecheck --check-prefix=OLD %s

; Before sm_70 a warp's lanes cannot drift apart.
; REMARK: [reconverge] the warp meets again after this call, in recursion
; CHECK-LABEL: define {{.*}} @recursion(
; CHECK-NEXT: entry:
; CHECK-NEXT: %lanes.0 = call i32 @llvm.nvvm.activemask()
; CHECK-NEXT: %lanes.1 = call i32 @llvm.nvvm.read.ptx.sreg.lanemask.eq()
; CHECK-NEXT: %lanes.2 = or i32 %lanes.0, %lanes.1
; CHECK-NEXT: call void @deep()
; CHECK-NEXT: call void @llvm.nvvm.bar.warp.sync(i32 %lanes.2)
; CHECK-NEXT: ret void
; OLD-LABEL: define {{.*}} @recursion(
; OLD-NOT: activemask
; OLD: ret void
define ptx_kernel void @recursion() {
entry:
  call void @deep()
  ret void
}

; REMARK-NOT: in no_recursion (
; CHECK-LABEL: define {{.*}} @no_recursion(
; CHECK-NOT: bar.warp.sync(
define ptx_kernel void @no_recursion() {
entry:
  call void @shallow()
  ret void
}

; REMARK-NOT: in lanes_wait_inside (
; CHECK-LABEL: define {{.*}} @lanes_wait_inside(
; CHECK-NOT: bar.warp.sync(
define ptx_kernel void @lanes_wait_inside(ptr %flag) {
entry:
  call void @polls(ptr %flag)
  ret void
}

; REMARK: [reconverge] the warp meets again after this call, in volatile_arithmetic
; CHECK-LABEL: define {{.*}} @volatile_arithmetic(
; CHECK: bar.warp.sync(
define ptx_kernel void @volatile_arithmetic(i32 %x) {
entry:
  call void @shifts(i32 %x)
  ret void
}

define void @shifts(i32 %x) {
  %y = call i32 asm sideeffect "shf.r.clamp.b32 $0, $1, $1, $1;", "=r,r"(i32 %x)
  call void @shifts(i32 %y)
  ret void
}

; CHECK-LABEL: define void @deep(
define void @deep() {
  call void @deep()
  ret void
}

define void @shallow() {
  ret void
}

define void @polls(ptr %flag) {
  %done = load volatile i32, ptr %flag
  call void @polls(ptr %flag)
  ret void
}
