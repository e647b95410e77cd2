; RUN: nvshim opt --transform=globalize-pointers %s | filecheck %s
; RUN: nvshim opt --transform=globalize-pointers --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=globalize-pointers --rdc %s | filecheck --check-prefix=RDC %s

; Another unit might take the address of a __constant__.
; REMARK: [globalize-pointers] the loaded pointer is to global memory, in table
; CHECK-LABEL: define {{.*}} @table(
; CHECK-NEXT: entry:
; CHECK-NEXT: %loaded.0 = load ptr, ptr addrspace(1) %table, align 8
; CHECK-NEXT: %loaded.0.global = addrspacecast ptr %loaded.0 to ptr addrspace(1)
; CHECK-NEXT: %p = addrspacecast ptr addrspace(1) %loaded.0.global to ptr
; CHECK-NEXT: store i32 0, ptr %p, align 4
; CHECK-NEXT: ret void
; RDC-LABEL: define {{.*}} @table(
; RDC-NOT: addrspacecast
; RDC: ret void
define ptx_kernel void @table(ptr addrspace(1) %table) {
entry:
  %p = load ptr, ptr addrspace(1) %table
  store i32 0, ptr %p
  ret void
}

; REMARK: [globalize-pointers] missed: the kernel may itself put a pointer in memory, in stores_a_pointer
; CHECK-LABEL: define {{.*}} @stores_a_pointer(
; CHECK-NOT: addrspacecast
define ptx_kernel void @stores_a_pointer(ptr addrspace(1) %table, ptr %q) {
entry:
  store ptr %q, ptr addrspace(1) %table
  %p = load ptr, ptr addrspace(1) %table
  ret void
}

; REMARK: [globalize-pointers] missed: the kernel may itself put a pointer in memory, in stores_a_struct
; CHECK-LABEL: define {{.*}} @stores_a_struct(
; CHECK-NOT: addrspacecast
define ptx_kernel void @stores_a_struct(ptr addrspace(1) %table, { i32, ptr } %s) {
entry:
  store { i32, ptr } %s, ptr addrspace(1) %table
  %p = load ptr, ptr addrspace(1) %table
  ret void
}

; REMARK: [globalize-pointers] missed: the kernel may itself put a pointer in memory, in exchanges_a_pointer
; CHECK-LABEL: define {{.*}} @exchanges_a_pointer(
; CHECK-NOT: addrspacecast
define ptx_kernel void @exchanges_a_pointer(ptr addrspace(1) %table, ptr %q) {
entry:
  %old = atomicrmw xchg ptr addrspace(1) %table, ptr %q monotonic
  %p = load ptr, ptr addrspace(1) %table
  ret void
}

; REMARK: [globalize-pointers] missed: the kernel may itself put a pointer in memory, in makes_an_integer
; CHECK-LABEL: define {{.*}} @makes_an_integer(
; CHECK-NOT: addrspacecast
define ptx_kernel void @makes_an_integer(ptr addrspace(1) %table, ptr %q) {
entry:
  %bits = ptrtoint ptr %q to i64
  store i64 %bits, ptr addrspace(1) %table
  %p = load ptr, ptr addrspace(1) %table
  ret void
}

; REMARK: [globalize-pointers] missed: the kernel may itself put a pointer in memory, in calls
; CHECK-LABEL: define {{.*}} @calls(
; CHECK-NOT: addrspacecast
define ptx_kernel void @calls(ptr addrspace(1) %table) {
entry:
  call void @unknown()
  %p = load ptr, ptr addrspace(1) %table
  ret void
}

; REMARK: [globalize-pointers] missed: the kernel may itself put a pointer in memory, in converts_in_ptx
; CHECK-LABEL: define {{.*}} @converts_in_ptx(
; CHECK-NOT: addrspacecast
define ptx_kernel void @converts_in_ptx(ptr addrspace(1) %table, i64 %x) {
entry:
  %bits = call i64 asm "cvta.shared.u64 $0, $1;", "=l,l"(i64 %x)
  %p = load ptr, ptr addrspace(1) %table
  ret void
}

; REMARK: [globalize-pointers] missed: the kernel may itself put a pointer in memory, in gives_ptx_a_pointer
; CHECK-LABEL: define {{.*}} @gives_ptx_a_pointer(
; CHECK-NOT: addrspacecast
define ptx_kernel void @gives_ptx_a_pointer(ptr addrspace(1) %table, ptr %q) {
entry:
  call void asm sideeffect "st.u64 [$0], $0;", "l"(ptr %q)
  %p = load ptr, ptr addrspace(1) %table
  ret void
}

; REMARK-NOT: in volatile (
; CHECK-LABEL: define {{.*}} @volatile(
; CHECK-NOT: addrspacecast
define ptx_kernel void @volatile(ptr addrspace(1) %table) {
entry:
  %p = load volatile ptr, ptr addrspace(1) %table
  ret void
}

; Its caller may have stored anything.
; REMARK-NOT: in device_function (
; CHECK-LABEL: define {{.*}} @device_function(
; CHECK-NOT: addrspacecast
define void @device_function(ptr addrspace(1) %table) {
entry:
  %p = load ptr, ptr addrspace(1) %table
  ret void
}

declare void @unknown()
