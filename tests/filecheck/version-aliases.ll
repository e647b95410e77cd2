; RUN: nvshim opt --transform=version-aliases %s | filecheck %s
; RUN: nvshim opt --transform=version-aliases --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [version-aliases] the loop has a version for arrays that do not overlap, in sum
; CHECK-LABEL: define {{.*}} @sum(
; CHECK: [[LONG:%.*]] = call i1 @llvm.nvvm.vote.any.sync(
; CHECK-NEXT: br i1 [[LONG]], label %apart.0.test, label %[[GENERAL:.*]]
; CHECK: [[APART:%.*]] = call i1 @llvm.nvvm.vote.all.sync(
; CHECK-NEXT: br i1 [[APART]], label %loop, label %[[GENERAL]]
; CHECK: store i32 {{.*}} %out, align 4{{$}}
; CHECK: loop:
; CHECK: %item = load {{.*}} !alias.scope [[SCOPE:![0-9]+]]
; CHECK: store i32 %new, {{.*}} !noalias [[SCOPE]]
define ptx_kernel void @sum(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %item = load i32, ptr addrspace(1) %at
  %old = load i32, ptr addrspace(1) %out
  %new = add i32 %old, %item
  store i32 %new, ptr addrspace(1) %out
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; Members that are a constant apart have one range, from the first to the end of the last.
; CHECK-LABEL: define {{.*}} @members(
; CHECK: add i64 %{{.*}}, 260
; CHECK: vote.all
define ptx_kernel void @members(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n, i64 %k) {
entry:
  %x = getelementptr i32, ptr addrspace(1) %out, i64 %k
  %ys = getelementptr i8, ptr addrspace(1) %out, i64 256
  %y = getelementptr i32, ptr addrspace(1) %ys, i64 %k
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %item = load i32, ptr addrspace(1) %in
  store i32 %item, ptr addrspace(1) %x
  store i32 %i, ptr addrspace(1) %y
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [version-aliases] missed: {{.*}}does not advance by a fixed step, in gather
; CHECK-LABEL: define {{.*}} @gather(
; CHECK-NOT: vote
define ptx_kernel void @gather(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %item = load i32, ptr addrspace(1) %at
  %far = getelementptr i32, ptr addrspace(1) %in, i32 %item
  %other = load i32, ptr addrspace(1) %far
  %old = load i32, ptr addrspace(1) %out
  %new = add i32 %old, %item
  store i32 %new, ptr addrspace(1) %out
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [version-aliases] missed: {{.*}}it may end early, in early_end
; CHECK-LABEL: define {{.*}} @early_end(
; CHECK-NOT: vote
define ptx_kernel void @early_end(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %item = load i32, ptr addrspace(1) %at
  %old = load i32, ptr addrspace(1) %out
  %new = add i32 %old, %item
  store i32 %new, ptr addrspace(1) %out
  %stop = icmp eq i32 %item, 0
  br i1 %stop, label %end, label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [version-aliases] missed: {{.*}}what another lane has just stored, in neighbour
; CHECK-LABEL: define {{.*}} @neighbour(
; CHECK-NOT: vote
define ptx_kernel void @neighbour(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %item = load i32, ptr addrspace(1) %at
  %beside = getelementptr i32, ptr addrspace(1) %out, i32 1
  %theirs = load i32, ptr addrspace(1) %beside
  %old = load i32, ptr addrspace(1) %out
  %new = add i32 %old, %item
  store i32 %new, ptr addrspace(1) %out
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [version-aliases] missed: {{.*}}where an array starts may vary, in own_arrays
; CHECK-LABEL: define {{.*}} @own_arrays(
; CHECK-NOT: vote
define ptx_kernel void @own_arrays(ptr addrspace(1) %out, ptr addrspace(1) %table, i32 %n) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %row = getelementptr ptr, ptr addrspace(1) %table, i32 %t
  %in = load ptr addrspace(1), ptr addrspace(1) %row
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %item = load i32, ptr addrspace(1) %at
  %old = load i32, ptr addrspace(1) %out
  %new = add i32 %old, %item
  store i32 %new, ptr addrspace(1) %out
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in barrier (
; CHECK-LABEL: define {{.*}} @barrier(
; CHECK-NOT: vote
define ptx_kernel void @barrier(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %item = load i32, ptr addrspace(1) %at
  %old = load i32, ptr addrspace(1) %out
  %new = add i32 %old, %item
  store i32 %new, ptr addrspace(1) %out
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in volatile (
; CHECK-LABEL: define {{.*}} @volatile(
; CHECK-NOT: vote
define ptx_kernel void @volatile(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %item = load i32, ptr addrspace(1) %at
  %old = load i32, ptr addrspace(1) %out
  %new = add i32 %old, %item
  store volatile i32 %new, ptr addrspace(1) %out
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in restricted (
; CHECK-LABEL: define {{.*}} @restricted(
; CHECK-NOT: vote
define ptx_kernel void @restricted(ptr addrspace(1) noalias %out, ptr addrspace(1) %in, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %item = load i32, ptr addrspace(1) %at
  %old = load i32, ptr addrspace(1) %out
  %new = add i32 %old, %item
  store i32 %new, ptr addrspace(1) %out
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in strided (
; CHECK-LABEL: define {{.*}} @strided(
; CHECK-NOT: vote
define ptx_kernel void @strided(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %stride, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %item = load i32, ptr addrspace(1) %at
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %i
  store i32 %item, ptr addrspace(1) %to
  br label %latch
latch:
  %next = add i32 %i, %stride
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; CHECK-LABEL: declare
