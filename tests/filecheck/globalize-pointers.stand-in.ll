; RUN: nvshim opt --transform=globalize-pointers %s | filecheck %s

@weights = addrspace(4) global i32 0

; The empty kernel may keep nvcc's PTX, which may store the variable's address.
; CHECK-LABEL: define {{.*}} @table(
; CHECK-NOT: %placed
define ptx_kernel void @table(ptr %table) {
entry:
  %p = load ptr, ptr %table
  ret void
}

define ptx_kernel void @kept(ptr %table) {
entry:
  ret void
}
