; RUN: nvshim opt --transform=specialize-spaces %s | filecheck %s
; RUN: nvshim opt --transform=specialize-spaces --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [specialize-spaces] the access is to global memory, in global_atomic
; CHECK-LABEL: define {{.*}} @global_atomic(
; CHECK-NEXT: entry:
; CHECK-NEXT: %placed.0 = addrspacecast ptr %p to ptr addrspace(1)
; CHECK-NEXT: %old = call i16 asm sideeffect "atom.global.add.noftz.f16 $0, [$1], $2;", "=h,l,h"(ptr addrspace(1) %placed.0, i16 1)
; CHECK-NEXT: ret void
define ptx_kernel void @global_atomic(ptr %p) {
entry:
  %old = call i16 asm sideeffect "atom.add.noftz.f16 $0, [$1], $2;", "=h,l,h"(ptr %p, i16 1)
  ret void
}

; REMARK: [specialize-spaces] the access is to shared memory, in shared_tile
; CHECK-LABEL: define {{.*}} @shared_tile(
; CHECK-NEXT: entry:
; CHECK-NEXT: %p = addrspacecast ptr addrspace(3) %s to ptr
; CHECK-NEXT: %placed.0 = addrspacecast ptr %p to ptr addrspace(3)
; CHECK-NEXT: %tile = call { i32, i32 } @llvm.nvvm.wmma.m16n16k16.load.a.row.stride.s8.p3(ptr addrspace(3) %placed.0, i32 16)
; CHECK-NEXT: ret void
define ptx_kernel void @shared_tile(ptr addrspace(3) %s) {
entry:
  %p = addrspacecast ptr addrspace(3) %s to ptr
  %tile = call { i32, i32 } @llvm.nvvm.wmma.m16n16k16.load.a.row.stride.s8.p0(ptr %p, i32 16)
  ret void
}

; REMARK: [specialize-spaces] missed: the pointer may lie in more than one kind of memory, in either
; CHECK-LABEL: define {{.*}} @either(
; CHECK-NOT: %placed
define ptx_kernel void @either(ptr %g, ptr addrspace(3) %s, i1 %c) {
entry:
  %near = addrspacecast ptr addrspace(3) %s to ptr
  %p = select i1 %c, ptr %g, ptr %near
  %old = call i16 asm sideeffect "atom.add.noftz.f16 $0, [$1], $2;", "=h,l,h"(ptr %p, i16 1)
  ret void
}

; REMARK: [specialize-spaces] missed: the pointer may lie in more than one kind of memory, in device_function
; CHECK-LABEL: define {{.*}} @device_function(
; CHECK-NOT: %placed
define void @device_function(ptr %p) {
entry:
  %old = call i16 asm sideeffect "atom.add.noftz.f16 $0, [$1], $2;", "=h,l,h"(ptr %p, i16 1)
  ret void
}

; REMARK-NOT: in placed_already (
; CHECK-LABEL: define {{.*}} @placed_already(
; CHECK-NOT: %placed
define ptx_kernel void @placed_already(ptr %p) {
entry:
  %old = call i16 asm sideeffect "atom.global.add.noftz.f16 $0, [$1], $2;", "=h,l,h"(ptr %p, i16 1)
  ret void
}

; The other one needs the generic address.
; REMARK-NOT: in two_instructions (
; CHECK-LABEL: define {{.*}} @two_instructions(
; CHECK-NOT: %placed
define ptx_kernel void @two_instructions(ptr %p) {
entry:
  %old = call i16 asm sideeffect "atom.add.noftz.f16 $0, [$1], $2; st.b16 [$1], $0;", "=h,l,h"(ptr %p, i16 1)
  ret void
}
