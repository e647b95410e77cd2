; RUN: nvshim opt --transform=globalize-pointers %s | filecheck %s
; RUN: nvshim opt --transform=globalize-pointers --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

@weights = addrspace(4) global i32 0

; Another kernel may have put the variable's address in the table.
; REMARK: [globalize-pointers] missed: the unit takes the address of a __constant__ variable, in table
; CHECK-LABEL: define {{.*}} @table(
; CHECK-NOT: addrspacecast
define ptx_kernel void @table(ptr addrspace(1) %table) {
entry:
  %p = load ptr, ptr addrspace(1) %table
  ret void
}

; REMARK-NOT: in publishes (
; CHECK-LABEL: define {{.*}} @publishes(
define ptx_kernel void @publishes(ptr addrspace(1) %table) {
entry:
  store ptr addrspacecast (ptr addrspace(4) @weights to ptr), ptr addrspace(1) %table
  ret void
}
