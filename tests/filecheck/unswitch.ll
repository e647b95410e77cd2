; RUN: nvshim opt --transform=unswitch %s | filecheck %s
; RUN: nvshim opt --transform=unswitch --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [unswitch] the loop has 2 versions, without its tests, in parameter
; CHECK-LABEL: define {{.*}} @parameter(
; CHECK-NEXT: entry:
; CHECK-NEXT: br label %case.0.choice
; CHECK: case.0.choice:
; CHECK-NEXT: %case.0 = freeze i1 %test
; CHECK-NEXT: br i1 %case.0, label %loop, label %case.0.0
; CHECK: case.0.0:
; CHECK-NEXT: %case.0.3 = phi i32 [ 0, %case.0.choice ], [ %case.0.4, %case.0.2 ]
; CHECK-NEXT: br i1 false, label %case.0.1, label %case.0.2
; CHECK: case.0.1:
; CHECK-NEXT: store i32 %case.0.3, ptr %p, align 4
; CHECK-NEXT: br label %case.0.2
; CHECK: case.0.2:
; CHECK-NEXT: %case.0.4 = add i32 %case.0.3, 1
; CHECK-NEXT: %case.0.5 = icmp ult i32 %case.0.4, %n
; CHECK-NEXT: br i1 %case.0.5, label %case.0.0, label %end
; CHECK: loop:
; CHECK-NEXT: %i = phi i32 [ 0, %case.0.choice ], [ %next, %latch ]
; CHECK-NEXT: br i1 true, label %arm, label %latch
; CHECK: arm:
; CHECK-NEXT: store i32 %i, ptr %p, align 4
; CHECK-NEXT: br label %latch
; CHECK: latch:
; CHECK-NEXT: %next = add i32 %i, 1
; CHECK-NEXT: %more = icmp ult i32 %next, %n
; CHECK-NEXT: br i1 %more, label %loop, label %end
; CHECK: end:
; CHECK-NEXT: ret void
define ptx_kernel void @parameter(ptr %p, i32 %n, i1 %test) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %test, label %arm, label %latch
arm:
  store i32 %i, ptr %p
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [unswitch] the loop has 2 versions, without its tests, in block_index
; CHECK-LABEL: define {{.*}} @block_index(
; CHECK: %case.0 = freeze i1 %test
; CHECK: br i1 false
; CHECK: br i1 true
define ptx_kernel void @block_index(ptr %p, i32 %n) {
entry:
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %test = icmp eq i32 %x, 7
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %test, label %arm, label %latch
arm:
  store i32 %i, ptr %p
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; They reach an indirect call, and a phi by two edges from one block.
; REMARK: [unswitch] the loop has 2 versions, without its tests, in results
; CHECK-LABEL: define {{.*}} @results(
; CHECK: store i32 %next, ptr [[SLOT:%slot.[0-9]+]]
; CHECK: end:
; CHECK: [[LAST:%result.[0-9]+]] = load i32, ptr [[SLOT]]
; CHECK: %last = phi i32 [ [[LAST]], %end ], [ [[LAST]], %end ], [ 0, %other ]
; CHECK-NEXT: [[CALLEE:%result.[0-9]+]] = load ptr
; CHECK-NEXT: call void [[CALLEE]](i32 %last)
define ptx_kernel void @results(ptr %p, i32 %n, i1 %test) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %test, label %arm, label %latch
arm:
  store i32 %i, ptr %p
  br label %latch
latch:
  %callee = load ptr, ptr %p
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  switch i32 %n, label %other [ i32 1, label %join i32 5, label %join ]
other:
  br label %join
join:
  %last = phi i32 [ %next, %end ], [ %next, %end ], [ 0, %other ]
  call void %callee(i32 %last)
  ret void
}

; Each doubles the code, so the fourth stays in the loop.
; REMARK: [unswitch] the loop has 8 versions, without its tests, in four_tests
; CHECK-LABEL: define {{.*}} @four_tests(
; CHECK-COUNT-8: br i1 %d
define ptx_kernel void @four_tests(ptr %p, i32 %n, i1 %test, i1 %b, i1 %c, i1 %d) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %test, label %arm, label %latch
arm:
  store i32 %i, ptr %p
  br i1 %b, label %if.b, label %latch
if.b:
  br i1 %c, label %if.c, label %latch
if.c:
  br i1 %d, label %if.d, label %latch
if.d:
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in thread_index (
; CHECK-LABEL: define {{.*}} @thread_index(
; CHECK-NOT: %case
define ptx_kernel void @thread_index(ptr %p, i32 %n) {
entry:
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %test = icmp eq i32 %x, 7
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %test, label %arm, label %latch
arm:
  store i32 %i, ptr %p
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK-NOT: in loaded (
; CHECK-LABEL: define {{.*}} @loaded(
; CHECK-NOT: %case
define ptx_kernel void @loaded(ptr %p, i32 %n) {
entry:
  %x = load i32, ptr %p
  %test = icmp eq i32 %x, 7
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %test, label %arm, label %latch
arm:
  store i32 %i, ptr %p
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [unswitch] missed: the loop has a barrier, a call or inline PTX, in barrier
; CHECK-LABEL: define {{.*}} @barrier(
; CHECK-NOT: %case
define ptx_kernel void @barrier(ptr %p, i32 %n, i1 %test) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %test, label %arm, label %latch
arm:
  store i32 %i, ptr %p
  call void @llvm.nvvm.bar.warp.sync(i32 -1)
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [unswitch] missed: the loop has a barrier, a call or inline PTX, in label_in_ptx
; CHECK-LABEL: define {{.*}} @label_in_ptx(
; CHECK-NOT: %case
define ptx_kernel void @label_in_ptx(ptr %p, i32 %n, i1 %test) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %test, label %arm, label %latch
arm:
  store i32 %i, ptr %p
  call void asm "again:", ""() nounwind willreturn memory(none)
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; It costs less than a copy.
; REMARK-NOT: in one_select (
; CHECK-LABEL: define {{.*}} @one_select(
; CHECK-NOT: %case
define ptx_kernel void @one_select(ptr %p, i32 %n, i1 %test) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %v = select i1 %test, i32 %i, i32 0
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; Its arguments may differ between threads.
; REMARK-NOT: in device_function (
; CHECK-LABEL: define {{.*}} @device_function(
; CHECK-NOT: %case
define void @device_function(ptr %p, i32 %n, i1 %test) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %test, label %arm, label %latch
arm:
  store i32 %i, ptr %p
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
