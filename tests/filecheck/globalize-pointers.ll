; RUN: nvshim opt --transform=globalize-pointers %s | filecheck %s
; RUN: nvshim opt --transform=globalize-pointers --rdc %s | filecheck --check-prefix=RDC %s

@tile = internal addrspace(3) global [8 x i32] undef

; Another unit might store the address of a __constant__.
; RDC-LABEL: define {{.*}} @table(
; RDC-NOT: %placed
; RDC: ret void
; CHECK-LABEL: define {{.*}} @table(
; CHECK: [[GLOBAL:%.*]] = addrspacecast ptr %p to ptr addrspace(1)
; CHECK-NEXT: [[P:%.*]] = addrspacecast ptr addrspace(1) [[GLOBAL]] to ptr
; CHECK-NEXT: store ptr %table, ptr [[P]]
; CHECK: addrspacecast ptr %q to ptr addrspace(1)
; CHECK-NOT: addrspacecast ptr %r
define ptx_kernel void @table(ptr %table, i64 %number) {
entry:
  store i32 0, ptr addrspacecast (ptr addrspace(3) @tile to ptr)
  %p = load ptr, ptr %table
  store ptr %table, ptr %p
  %bits = load i64, ptr %table
  %q = inttoptr i64 %bits to ptr
  %r = inttoptr i64 %number to ptr
  ret void
}

; CHECK-LABEL: define {{.*}} @stores_shared(
; CHECK-NOT: %placed
define ptx_kernel void @stores_shared(ptr %table, ptr byval(i64) %object, i1 %c) {
entry:
  %either = select i1 %c, ptr %table, ptr addrspacecast (ptr addrspace(3) @tile to ptr)
  store ptr %either, ptr %table
  %p = load ptr, ptr %table
  ret void
}

; CHECK-LABEL: define {{.*}} @stores_its_own_address(
; CHECK-NOT: %placed
define ptx_kernel void @stores_its_own_address(ptr %table, ptr byval(i64) %object, i1 %c) {
entry:
  %own = alloca ptr
  store ptr %own, ptr %own
  %p = load ptr, ptr %table
  ret void
}

; CHECK-LABEL: define {{.*}} @stores_a_parameter(
; CHECK-NOT: %placed
define ptx_kernel void @stores_a_parameter(ptr %table, ptr byval(i64) %object, i1 %c) {
entry:
  store ptr %object, ptr %table
  %p = load ptr, ptr %table
  ret void
}

; CHECK-LABEL: define {{.*}} @fills_a_struct(
; CHECK-NOT: %placed
define ptx_kernel void @fills_a_struct(ptr %table, ptr byval(i64) %object, i1 %c) {
entry:
  %pair = insertvalue { i32, ptr } poison, ptr addrspacecast (ptr addrspace(3) @tile to ptr), 1
  %p = load ptr, ptr %table
  ret void
}

; CHECK-LABEL: define {{.*}} @makes_an_integer(
; CHECK-NOT: %placed
define ptx_kernel void @makes_an_integer(ptr %table, ptr byval(i64) %object, i1 %c) {
entry:
  store i64 ptrtoint (ptr addrspacecast (ptr addrspace(3) @tile to ptr) to i64), ptr %table
  %p = load ptr, ptr %table
  ret void
}

; CHECK-LABEL: define {{.*}} @makes_a_shared_pointer(
; CHECK-NOT: %placed
define ptx_kernel void @makes_a_shared_pointer(ptr %table, ptr byval(i64) %object, i1 %c) {
entry:
  %offset = inttoptr i32 16 to ptr addrspace(3)
  %near = addrspacecast ptr addrspace(3) %offset to ptr
  %old = atomicrmw xchg ptr %table, ptr %near monotonic
  %p = load ptr, ptr %table
  ret void
}

; CHECK-LABEL: define {{.*}} @calls_what_stores(
; CHECK-NOT: %placed
define ptx_kernel void @calls_what_stores(ptr %table, ptr byval(i64) %object, i1 %c) {
entry:
  call void @publish(ptr %table)
  %p = load ptr, ptr %table
  ret void
}

; CHECK-LABEL: define {{.*}} @calls_the_unknown(
; CHECK-NOT: %placed
define ptx_kernel void @calls_the_unknown(ptr %table, ptr byval(i64) %object, i1 %c) {
entry:
  call void @free_slot()
  %p = load ptr, ptr %table
  ret void
}

; CHECK-LABEL: define {{.*}} @converts_in_ptx(
; CHECK-NOT: %placed
define ptx_kernel void @converts_in_ptx(ptr %table, ptr byval(i64) %object, i1 %c) {
entry:
  %bits = call i64 asm "cvta.shared.u64 $0, 16;", "=l"()
  %p = load ptr, ptr %table
  ret void
}

; CHECK-LABEL: define {{.*}} @aligns_an_integer(
; CHECK-NOT: %placed
define ptx_kernel void @aligns_an_integer(ptr %table, i1 %c) {
entry:
  %sum = add i64 ptrtoint (ptr addrspacecast (ptr addrspace(3) @tile to ptr) to i64), 15
  %p = load ptr, ptr %table
  ret void
}

; CHECK-LABEL: define {{.*}} @chooses_a_struct(
; CHECK-NOT: %placed
define ptx_kernel void @chooses_a_struct(ptr %table, i1 %c) {
entry:
  %pair = select i1 %c, { ptr } { ptr addrspacecast (ptr addrspace(3) @tile to ptr) }, { ptr } zeroinitializer
  %p = load ptr, ptr %table
  ret void
}

; CHECK-LABEL: define {{.*}} @hides_a_pointer(
; CHECK-NOT: %placed
define ptx_kernel void @hides_a_pointer(ptr %table, i1 %c) {
entry:
  %hidden = call ptr asm sideeffect "", "=l,0"(ptr addrspacecast (ptr addrspace(3) @tile to ptr))
  %p = load ptr, ptr %table
  ret void
}

; CHECK-LABEL: define {{.*}} @publish(
define void @publish(ptr %table) {
entry:
  store ptr addrspacecast (ptr addrspace(3) @tile to ptr), ptr %table
  ret void
}

declare void @free_slot()
