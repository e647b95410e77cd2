; RUN: nvshim opt --transform=speculate-loads %s | filecheck %s
; RUN: nvshim opt --transform=speculate-loads --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=speculate-loads --arch=sm_75 %s | filecheck --check-prefix=OLD %s

; The load is repeated if the store was to its address.
; REMARK: [speculate-loads] a load starts above earlier stores, and is repeated if they overlap, in two_arrays
; CHECK-LABEL: define {{.*}} @two_arrays(
; CHECK-NEXT: entry:
; CHECK-NEXT: %next = getelementptr i32, ptr addrspace(1) %x, i64 1
; CHECK-NEXT: %a = load i32, ptr addrspace(1) %x, align 4
; CHECK-NEXT: %early.0 = load i32, ptr addrspace(1) %next, align 4
; CHECK-NEXT: store i32 %a, ptr addrspace(1) %y, align 4
; CHECK-NEXT: %touched.0 = ptrtoint ptr addrspace(1) %y to i32
; CHECK-NEXT: %touched.1 = sub i32 %touched.0, 0
; CHECK-NEXT: %touched.2 = ptrtoint ptr addrspace(1) %x to i32
; CHECK-NEXT: %touched.3 = sub i32 %touched.2, %touched.1
; CHECK-NEXT: %touched.4 = add i32 %touched.3, 7
; CHECK-NEXT: %touched.5 = call i32 @llvm.uadd.sat.i32(i32 0, i32 6)
; CHECK-NEXT: %touched.6 = icmp ule i32 %touched.4, %touched.5
; CHECK-NEXT: %touched.7 = or i1 %touched.6, false
; CHECK-NEXT: %touched.8 = freeze i1 %touched.7
; CHECK-NEXT: br i1 %touched.8, label %then.0, label %rest.0
; CHECK: then.0:
; CHECK-NEXT: %again.0 = load i32, ptr addrspace(1) %next, align 4
; CHECK-NEXT: br label %rest.0
; CHECK: rest.0:
; CHECK-NEXT: %b = phi i32 [ %early.0, %entry ], [ %again.0, %then.0 ]
; CHECK-NEXT: ret void
define ptx_kernel void @two_arrays(ptr addrspace(1) %x, ptr addrspace(1) %y) {
entry:
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %y
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; No lane's store touches it, so it needs no test.
; REMARK: [speculate-loads] a load starts above earlier stores, which cannot overlap it, in own_elements
; CHECK-LABEL: define {{.*}} @own_elements(
; CHECK-NEXT: entry:
; CHECK-NEXT: %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
; CHECK-NEXT: %x = getelementptr [2 x i32], ptr addrspace(1) %array, i32 %t
; CHECK-NEXT: %next = getelementptr i32, ptr addrspace(1) %x, i64 1
; CHECK-NEXT: %a = load i32, ptr addrspace(1) %x, align 4
; CHECK-NEXT: %b = load i32, ptr addrspace(1) %next, align 4
; CHECK-NEXT: store i32 %a, ptr addrspace(1) %x, align 4
; CHECK-NEXT: ret void
define ptx_kernel void @own_elements(ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %x = getelementptr [2 x i32], ptr addrspace(1) %array, i32 %t
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %x
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; Any shared byte counts.
; REMARK: [speculate-loads] a load starts above earlier stores, and is repeated if they overlap, in wider_store
; CHECK-LABEL: define {{.*}} @wider_store(
; CHECK-NEXT: entry:
; CHECK-NEXT: %next = getelementptr i32, ptr addrspace(1) %x, i64 1
; CHECK-NEXT: %a = load i32, ptr addrspace(1) %x, align 4
; CHECK-NEXT: %early.0 = load i32, ptr addrspace(1) %next, align 4
; CHECK-NEXT: store i64 0, ptr addrspace(1) %y, align 8
; CHECK-NEXT: %touched.0 = ptrtoint ptr addrspace(1) %y to i32
; CHECK-NEXT: %touched.1 = sub i32 %touched.0, 0
; CHECK-NEXT: %touched.2 = ptrtoint ptr addrspace(1) %x to i32
; CHECK-NEXT: %touched.3 = sub i32 %touched.2, %touched.1
; CHECK-NEXT: %touched.4 = add i32 %touched.3, 7
; CHECK-NEXT: %touched.5 = call i32 @llvm.uadd.sat.i32(i32 0, i32 10)
; CHECK-NEXT: %touched.6 = icmp ule i32 %touched.4, %touched.5
; CHECK-NEXT: %touched.7 = or i1 %touched.6, false
; CHECK-NEXT: %touched.8 = freeze i1 %touched.7
; CHECK-NEXT: br i1 %touched.8, label %then.0, label %rest.0
; CHECK: then.0:
; CHECK-NEXT: %again.0 = load i32, ptr addrspace(1) %next, align 4
; CHECK-NEXT: br label %rest.0
; CHECK: rest.0:
; CHECK-NEXT: %b = phi i32 [ %early.0, %entry ], [ %again.0, %then.0 ]
; CHECK-NEXT: ret void
define ptx_kernel void @wider_store(ptr addrspace(1) %x, ptr addrspace(1) %y) {
entry:
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i64 0, ptr addrspace(1) %y
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; The warp finds its lowest and its highest address, which it cannot before sm_80.
; REMARK: [speculate-loads] a load starts above earlier stores, and is repeated if they overlap, in range_found_at_run_time
; CHECK-LABEL: define {{.*}} @range_found_at_run_time(
; CHECK-NEXT: entry:
; CHECK-NEXT: %k = load i32, ptr addrspace(3) %s, align 4
; CHECK-NEXT: %y = getelementptr i32, ptr addrspace(1) %array, i32 %k
; CHECK-NEXT: %next = getelementptr i32, ptr addrspace(1) %x, i64 1
; CHECK-NEXT: %a = load i32, ptr addrspace(1) %x, align 4
; CHECK-NEXT: %early.0 = load i32, ptr addrspace(1) %next, align 4
; CHECK-NEXT: store i32 %a, ptr addrspace(1) %y, align 4
; CHECK-NEXT: %touched.0 = ptrtoint ptr addrspace(1) %y to i32
; CHECK-NEXT: %touched.1 = freeze i32 %touched.0
; CHECK-NEXT: %touched.2 = call i32 @llvm.nvvm.activemask()
; CHECK-NEXT: %touched.3 = call i32 @llvm.nvvm.redux.sync.umin(i32 %touched.1, i32 %touched.2)
; CHECK-NEXT: %touched.4 = call i32 @llvm.nvvm.redux.sync.umax(i32 %touched.1, i32 %touched.2)
; CHECK-NEXT: %touched.5 = sub i32 %touched.4, %touched.3
; CHECK-NEXT: %touched.6 = ptrtoint ptr addrspace(1) %x to i32
; CHECK-NEXT: %touched.7 = sub i32 %touched.6, %touched.3
; CHECK-NEXT: %touched.8 = add i32 %touched.7, 7
; CHECK-NEXT: %touched.9 = call i32 @llvm.uadd.sat.i32(i32 %touched.5, i32 6)
; CHECK-NEXT: %touched.10 = icmp ule i32 %touched.8, %touched.9
; CHECK-NEXT: %touched.11 = or i1 %touched.10, false
; CHECK-NEXT: %touched.12 = freeze i1 %touched.11
; CHECK-NEXT: br i1 %touched.12, label %then.0, label %rest.0
; CHECK: then.0:
; CHECK-NEXT: %again.0 = load i32, ptr addrspace(1) %next, align 4
; CHECK-NEXT: br label %rest.0
; CHECK: rest.0:
; CHECK-NEXT: %b = phi i32 [ %early.0, %entry ], [ %again.0, %then.0 ]
; CHECK-NEXT: ret void
; OLD-LABEL: define {{.*}} @range_found_at_run_time(
; OLD-NOT: %early
; OLD: store i32
; OLD-NEXT: %b = load
define ptx_kernel void @range_found_at_run_time(ptr addrspace(1) %x, ptr addrspace(1) %array, ptr addrspace(3) %s) {
entry:
  %k = load i32, ptr addrspace(3) %s
  %y = getelementptr i32, ptr addrspace(1) %array, i32 %k
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %y
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; The other lanes store up to 31 elements away.
; REMARK: [speculate-loads] a load starts above earlier stores, and is repeated if they overlap, in range_proved
; CHECK-LABEL: define {{.*}} @range_proved(
; CHECK-NEXT: entry:
; CHECK-NEXT: %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
; CHECK-NEXT: %y = getelementptr i32, ptr addrspace(1) %array, i32 %t
; CHECK-NEXT: %next = getelementptr i32, ptr addrspace(1) %x, i64 1
; CHECK-NEXT: %a = load i32, ptr addrspace(1) %x, align 4
; CHECK-NEXT: %early.0 = load i32, ptr addrspace(1) %next, align 4
; CHECK-NEXT: store i32 %a, ptr addrspace(1) %y, align 4
; CHECK-NEXT: %touched.0 = ptrtoint ptr addrspace(1) %y to i32
; CHECK-NEXT: %touched.1 = sub i32 %touched.0, 124
; CHECK-NEXT: %touched.2 = ptrtoint ptr addrspace(1) %x to i32
; CHECK-NEXT: %touched.3 = sub i32 %touched.2, %touched.1
; CHECK-NEXT: %touched.4 = add i32 %touched.3, 7
; CHECK-NEXT: %touched.5 = call i32 @llvm.uadd.sat.i32(i32 248, i32 6)
; CHECK-NEXT: %touched.6 = icmp ule i32 %touched.4, %touched.5
; CHECK-NEXT: %touched.7 = or i1 %touched.6, false
; CHECK-NEXT: %touched.8 = freeze i1 %touched.7
; CHECK-NEXT: br i1 %touched.8, label %then.0, label %rest.0
; CHECK: then.0:
; CHECK-NEXT: %again.0 = load i32, ptr addrspace(1) %next, align 4
; CHECK-NEXT: br label %rest.0
; CHECK: rest.0:
; CHECK-NEXT: %b = phi i32 [ %early.0, %entry ], [ %again.0, %then.0 ]
; CHECK-NEXT: ret void
define ptx_kernel void @range_proved(ptr addrspace(1) %x, ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y = getelementptr i32, ptr addrspace(1) %array, i32 %t
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %y
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; REMARK: [speculate-loads] missed: a load waits for a store: they are to one array, and may overlap, in same_address
; CHECK-LABEL: define {{.*}} @same_address(
; CHECK: store
; CHECK: %b = load
define ptx_kernel void @same_address(ptr addrspace(1) %x) {
entry:
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %next
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; In a warp that runs in step, the next lane has just stored there.
; REMARK: [speculate-loads] missed: a load waits for a store: it reads what another lane has just stored, in next_lanes_store
; CHECK-LABEL: define {{.*}} @next_lanes_store(
; CHECK: store
; CHECK: %b = load
define ptx_kernel void @next_lanes_store(ptr addrspace(1) %array) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %x = getelementptr i32, ptr addrspace(1) %array, i32 %t
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %x
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; Nothing says where the other lanes store.
; REMARK: [speculate-loads] missed: a load waits for a store: they are to one array, and may overlap, in irregular
; CHECK-LABEL: define {{.*}} @irregular(
; CHECK: store
; CHECK: %b = load
define ptx_kernel void @irregular(ptr addrspace(1) %x, i32 %k) {
entry:
  %other = getelementptr i32, ptr addrspace(1) %x, i32 %k
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %other
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; REMARK: [speculate-loads] missed: a load waits for a store: it reads what another lane has just stored, in other_lane_stored_earlier
; CHECK-LABEL: define {{.*}} @other_lane_stored_earlier(
; CHECK: store
; CHECK: store
; CHECK: %b = load
define ptx_kernel void @other_lane_stored_earlier(ptr addrspace(1) %array, ptr addrspace(1) %y) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %x = getelementptr i32, ptr addrspace(1) %array, i32 %t
  store i32 0, ptr addrspace(1) %x
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %y
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; REMARK-NOT: in barrier (
; CHECK-LABEL: define {{.*}} @barrier(
; CHECK: store
; CHECK: call void
; CHECK: %b = load
define ptx_kernel void @barrier(ptr addrspace(1) %x, ptr addrspace(1) %y) {
entry:
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %y
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; REMARK-NOT: in volatile_store (
; CHECK-LABEL: define {{.*}} @volatile_store(
; CHECK: store
; CHECK: %b = load
define ptx_kernel void @volatile_store(ptr addrspace(1) %x, ptr addrspace(1) %y) {
entry:
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store volatile i32 %a, ptr addrspace(1) %y
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; REMARK-NOT: in atomic (
; CHECK-LABEL: define {{.*}} @atomic(
; CHECK: atomicrmw
; CHECK: %b = load
define ptx_kernel void @atomic(ptr addrspace(1) %x, ptr addrspace(1) %y) {
entry:
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  %old = atomicrmw add ptr addrspace(1) %y, i32 %a monotonic
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; REMARK-NOT: in volatile_load (
; CHECK-LABEL: define {{.*}} @volatile_load(
; CHECK: store
; CHECK: %b = load
define ptx_kernel void @volatile_load(ptr addrspace(1) %x, ptr addrspace(1) %y) {
entry:
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %y
  %b = load volatile i32, ptr addrspace(1) %next
  ret void
}

; REMARK-NOT: in might_not_run (
; CHECK-LABEL: define {{.*}} @might_not_run(
; CHECK: store
; CHECK: arm:
; CHECK: %b = load
define ptx_kernel void @might_not_run(ptr addrspace(1) %x, ptr addrspace(1) %y, i1 %c) {
entry:
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %y
  br i1 %c, label %arm, label %join
arm:
  %b = load i32, ptr addrspace(1) %next
  br label %join
join:
  ret void
}

; REMARK: [speculate-loads] missed: a load waits for a store: an address is not known early enough, in late_address
; CHECK-LABEL: define {{.*}} @late_address(
; CHECK: store
; CHECK: %b = load
define ptx_kernel void @late_address(ptr addrspace(1) %x, ptr addrspace(1) %y, ptr addrspace(3) %s) {
entry:
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %y
  %k = load i32, ptr addrspace(3) %s
  %far = getelementptr i32, ptr addrspace(1) %x, i32 %k
  %b = load i32, ptr addrspace(1) %far
  ret void
}

; REMARK: [speculate-loads] missed: a load waits for a store: 64 bytes start early already, in too_many
; CHECK-LABEL: define {{.*}} @too_many(
; CHECK: store
; CHECK: %b = load
define ptx_kernel void @too_many(ptr addrspace(1) %x, ptr addrspace(1) %y) {
entry:
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %y
  %b = load <16 x i32>, ptr addrspace(1) %next
  ret void
}

; CHECK-LABEL: define {{.*}} @known_apart(
; CHECK: %first = load
; CHECK-NEXT: %second = load
; CHECK-NEXT: store
; CHECK-NEXT: store
; CHECK-NEXT: ret void
define ptx_kernel void @known_apart(ptr addrspace(1) noalias %out, ptr addrspace(1) %in, ptr addrspace(1) %more) {
entry:
  %first = load i32, ptr addrspace(1) %in
  store i32 %first, ptr addrspace(1) %out
  %second = load i32, ptr addrspace(1) %more
  store i32 %second, ptr addrspace(1) %out
  ret void
}

; REMARK: [speculate-loads] missed: a load waits for a store: finding where the other lanes store would cost the function's loops registers, in after_a_loop
; CHECK-LABEL: define {{.*}} @after_a_loop(
; CHECK-NOT: %early
; CHECK: ret void
define ptx_kernel void @after_a_loop(ptr addrspace(1) %x, ptr addrspace(1) %array, ptr addrspace(3) %s) {
entry:
  br label %loop
loop:
  %k = load volatile i32, ptr addrspace(3) %s
  %done = icmp ne i32 %k, 0
  br i1 %done, label %tail, label %loop
tail:
  %y = getelementptr i32, ptr addrspace(1) %array, i32 %k
  %next = getelementptr i32, ptr addrspace(1) %x, i64 1
  %a = load i32, ptr addrspace(1) %x
  store i32 %a, ptr addrspace(1) %y
  %b = load i32, ptr addrspace(1) %next
  ret void
}

; One array, with a step that is known only at run time.
; CHECK-LABEL: define {{.*}} @down_a_column(
; CHECK-COUNT-2: %early.{{[0-9]+}} = load
define ptx_kernel void @down_a_column(ptr addrspace(1) %image, i64 %pitch, i1 %more) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %top = getelementptr i32, ptr addrspace(1) %image, i32 %t
  br label %loop
loop:
  %above = phi ptr addrspace(1) [ %top, %entry ], [ %third, %loop ]
  %first = getelementptr i8, ptr addrspace(1) %above, i64 %pitch
  %a = load i32, ptr addrspace(1) %first
  store i32 %t, ptr addrspace(1) %first
  %second = getelementptr i8, ptr addrspace(1) %first, i64 %pitch
  %b = load i32, ptr addrspace(1) %second
  store i32 %a, ptr addrspace(1) %second
  %third = getelementptr i8, ptr addrspace(1) %second, i64 %pitch
  %c = load i32, ptr addrspace(1) %third
  store i32 %b, ptr addrspace(1) %third
  br i1 %more, label %loop, label %end
end:
  ret void
}
