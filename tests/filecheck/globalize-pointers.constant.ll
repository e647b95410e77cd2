; RUN: nvshim opt --transform=globalize-pointers %s | filecheck %s

@weights = addrspace(4) global i32 0

; Another kernel may have put the variable's address in the table.
; CHECK-LABEL: define {{.*}} @table(
; CHECK-NOT: %placed
define ptx_kernel void @table(ptr %table) {
entry:
  %p = load ptr, ptr %table
  ret void
}

define ptx_kernel void @publishes(ptr %table) {
entry:
  store ptr addrspacecast (ptr addrspace(4) @weights to ptr), ptr %table
  ret void
}
