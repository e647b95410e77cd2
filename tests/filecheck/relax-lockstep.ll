; RUN: nvshim opt --transform=relax-lockstep %s | filecheck %s
; RUN: nvshim opt --transform=relax-lockstep --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [relax-lockstep] marks that order global memory: 1 become 0, in two_arrays
; CHECK-LABEL: define {{.*}} @two_arrays(
; CHECK-NOT: {lockstep}
; CHECK: ret void
define ptx_kernel void @two_arrays(ptr addrspace(1) %a, ptr addrspace(1) %b) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %u = xor i32 %t, 8
  %own = getelementptr i32, ptr addrspace(1) %a, i32 %t
  %other = getelementptr i32, ptr addrspace(1) %b, i32 %u
  store i32 1, ptr addrspace(1) %own
  call void asm sideeffect "", "~{lockstep},~{memory}"() nounwind convergent
  %v = load i32, ptr addrspace(1) %other
  ret void
}

; REMARK: [relax-lockstep] marks that order shared memory: 1 become 0, in own_element
; CHECK-LABEL: define {{.*}} @own_element(
; CHECK-NOT: {lockstep}
; CHECK: ret void
define ptx_kernel void @own_element(ptr addrspace(3) %a) {
entry:
  store i32 1, ptr addrspace(3) %a
  call void asm sideeffect "", "l,~{lockstep}"(ptr addrspace(3) inttoptr (i64 1 to ptr addrspace(3))) nounwind convergent memory(argmem: readwrite)
  %v = load i32, ptr addrspace(3) %a
  ret void
}

; REMARK: [relax-lockstep] marks that order shared memory: 1 become 0, in barrier
; CHECK-LABEL: define {{.*}} @barrier(
; CHECK-NOT: {lockstep}
; CHECK: ret void
define ptx_kernel void @barrier(ptr addrspace(3) %a) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %u = xor i32 %t, 8
  %own = getelementptr i32, ptr addrspace(3) %a, i32 %t
  %other = getelementptr i32, ptr addrspace(3) %a, i32 %u
  store i32 1, ptr addrspace(3) %own
  call void asm sideeffect "", "l,~{lockstep}"(ptr addrspace(3) inttoptr (i64 1 to ptr addrspace(3))) nounwind convergent memory(argmem: readwrite)
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v = load i32, ptr addrspace(3) %other
  ret void
}

; REMARK: [relax-lockstep] marks that order shared memory: 1 become 0, in other_space
; CHECK-LABEL: define {{.*}} @other_space(
; CHECK-NOT: {lockstep}
; CHECK: ret void
define ptx_kernel void @other_space(ptr addrspace(3) %a, ptr addrspace(1) %b) {
entry:
  store i32 1, ptr addrspace(3) %a
  call void asm sideeffect "", "l,~{lockstep}"(ptr addrspace(3) inttoptr (i64 1 to ptr addrspace(3))) nounwind convergent memory(argmem: readwrite)
  %v = load i32, ptr addrspace(1) %b
  ret void
}

; REMARK: [relax-lockstep] marks that order shared memory: 1 become 1, in other_lane_in_shared
; CHECK-LABEL: define {{.*}} @other_lane_in_shared(
; CHECK: store i32
; CHECK-NEXT: {lockstep}
; CHECK-NEXT: %v = load
define ptx_kernel void @other_lane_in_shared(ptr addrspace(3) %a) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %u = xor i32 %t, 8
  %own = getelementptr i32, ptr addrspace(3) %a, i32 %t
  %other = getelementptr i32, ptr addrspace(3) %a, i32 %u
  store i32 1, ptr addrspace(3) %own
  call void asm sideeffect "", "l,~{lockstep}"(ptr addrspace(3) inttoptr (i64 1 to ptr addrspace(3))) nounwind convergent memory(argmem: readwrite)
  %v = load i32, ptr addrspace(3) %other
  ret void
}

; REMARK: [relax-lockstep] marks that order global memory: 1 become 1, in other_lane_in_global
; CHECK-LABEL: define {{.*}} @other_lane_in_global(
; CHECK: store i32
; CHECK-NEXT: {lockstep}
; CHECK-NEXT: %v = load
define ptx_kernel void @other_lane_in_global(ptr addrspace(1) %a) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %u = xor i32 %t, 8
  %own = getelementptr i32, ptr addrspace(1) %a, i32 %t
  %other = getelementptr i32, ptr addrspace(1) %a, i32 %u
  store i32 1, ptr addrspace(1) %own
  call void asm sideeffect "", "~{lockstep},~{memory}"() nounwind convergent
  %v = load i32, ptr addrspace(1) %other
  ret void
}

; Its caller may pass one array twice.
; REMARK: [relax-lockstep] marks that order global memory: 1 become 1, in arrays_of_a_callee
; CHECK-LABEL: define {{.*}} @arrays_of_a_callee(
; CHECK: store i32
; CHECK-NEXT: {lockstep}
; CHECK-NEXT: %v = load
define void @arrays_of_a_callee(ptr addrspace(1) %a, ptr addrspace(1) %b) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %u = xor i32 %t, 8
  %own = getelementptr i32, ptr addrspace(1) %a, i32 %t
  %other = getelementptr i32, ptr addrspace(1) %b, i32 %u
  store i32 1, ptr addrspace(1) %own
  call void asm sideeffect "", "~{lockstep},~{memory}"() nounwind convergent
  %v = load i32, ptr addrspace(1) %other
  ret void
}

; REMARK: [relax-lockstep] marks that order shared memory: 1 become 1, in callers_store
; CHECK-LABEL: define {{.*}} @callers_store(
; CHECK: {lockstep}
; CHECK-NEXT: %v = load
define void @callers_store(ptr addrspace(3) %a) {
entry:
  call void asm sideeffect "", "l,~{lockstep}"(ptr addrspace(3) inttoptr (i64 1 to ptr addrspace(3))) nounwind convergent memory(argmem: readwrite)
  %v = load i32, ptr addrspace(3) %a
  ret void
}

; REMARK: [relax-lockstep] marks that order shared memory: 1 become 1, in callees_store
; CHECK-LABEL: define {{.*}} @callees_store(
; CHECK: {lockstep}
; CHECK-NEXT: %v = load
define ptx_kernel void @callees_store(ptr addrspace(3) %a) {
entry:
  call void @callers_store(ptr addrspace(3) %a)
  call void asm sideeffect "", "l,~{lockstep}"(ptr addrspace(3) inttoptr (i64 1 to ptr addrspace(3))) nounwind convergent memory(argmem: readwrite)
  %v = load i32, ptr addrspace(3) %a
  ret void
}

@keys = internal addrspace(3) global [64 x i32] undef
@count = internal addrspace(3) global i32 undef
@dynamic = external addrspace(3) global [0 x i32]

; CHECK-LABEL: define {{.*}} @two_variables(
; CHECK: store i32
; CHECK-NEXT: %n = load
; CHECK-NEXT: {lockstep}
; CHECK-NEXT: %v = load
define ptx_kernel void @two_variables() {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr i32, ptr addrspace(3) @keys, i32 %t
  store i32 1, ptr addrspace(3) %own
  call void asm sideeffect "", "l,~{lockstep}"(ptr addrspace(3) inttoptr (i64 1 to ptr addrspace(3))) nounwind convergent memory(argmem: readwrite)
  %n = load i32, ptr addrspace(3) @count
  %v = load i32, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @keys, i64 8)
  ret void
}

; CHECK-LABEL: define {{.*}} @either_variable(
; CHECK: store i32
; CHECK-NEXT: {lockstep}
; CHECK-NEXT: %n = load
define ptx_kernel void @either_variable(i1 %which) {
entry:
  %chosen = select i1 %which, ptr addrspace(3) @keys, ptr addrspace(3) @count
  store i32 1, ptr addrspace(3) %chosen
  call void asm sideeffect "", "l,~{lockstep}"(ptr addrspace(3) inttoptr (i64 1 to ptr addrspace(3))) nounwind convergent memory(argmem: readwrite)
  %n = load i32, ptr addrspace(3) @count
  ret void
}

; CHECK-LABEL: define {{.*}} @extern_array(
; CHECK: store i32
; CHECK-NEXT: {lockstep}
; CHECK-NEXT: %n = load
define ptx_kernel void @extern_array() {
entry:
  store i32 1, ptr addrspace(3) @dynamic
  call void asm sideeffect "", "l,~{lockstep}"(ptr addrspace(3) inttoptr (i64 1 to ptr addrspace(3))) nounwind convergent memory(argmem: readwrite)
  %n = load i32, ptr addrspace(3) @count
  ret void
}
