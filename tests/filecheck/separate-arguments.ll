; RUN: nvshim opt --transform=separate-arguments %s | filecheck %s
; RUN: nvshim opt --transform=separate-arguments --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; The assembly is what `specialize` leaves: a test to be filled in, and the second body's start.

; REMARK: pairs of arguments that are tested not to overlap: 1, in every_thread
; CHECK-LABEL: define {{.*}} @every_thread(
; CHECK: add i64 {{.*}}, -4
; CHECK-NEXT: add i64 {{.*}}, 251
; CHECK: [[APART:%.*]] = and i1 true,
; CHECK: br i1 [[APART]], label %body
; CHECK-NOT: specialized
; CHECK: load float, ptr %from, align 4, !alias.scope
; CHECK-NEXT: store float %v, ptr %y, align 4, !noalias
define ptx_kernel void @every_thread(ptr %x, ptr %y) #0 {
entry:
  %apart = call i1 asm "setp.eq.u32 $0, 0, 0;", "=b,~{apart}"() memory(none)
  br i1 %apart, label %body, label %end
body:
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %i = sub i32 %t, 1
  %from = getelementptr float, ptr %x, i32 %i
  %v = load float, ptr %from
  store float %v, ptr %y
  br label %end
end:
  ret void
}

; REMARK: pairs of arguments that are tested not to overlap: 1, in guarded
; CHECK-LABEL: define {{.*}} @guarded(
; CHECK: add i64 {{.*}}, 0
; CHECK-NEXT: add i64 {{.*}}, 39
define ptx_kernel void @guarded(ptr %x, ptr %y) #0 {
entry:
  %apart = call i1 asm "setp.eq.u32 $0, 0, 0;", "=b,~{apart}"() memory(none)
  br i1 %apart, label %body, label %end
body:
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %i = load volatile i32, ptr @index
  %is_out = icmp ugt i32 %i, 9
  br i1 %is_out, label %end, label %work
work:
  %from = getelementptr float, ptr %x, i32 %i
  %v = load float, ptr %from
  store float %v, ptr %y
  br label %end
end:
  ret void
}

; REMARK: pairs of arguments that are tested not to overlap: 1, in counted
; CHECK-LABEL: define {{.*}} @counted(
; CHECK: add i64 {{.*}}, 0
; CHECK-NEXT: add i64 {{.*}}, 399
define ptx_kernel void @counted(ptr %x, ptr %y) #0 {
entry:
  %apart = call i1 asm "setp.eq.u32 $0, 0, 0;", "=b,~{apart}"() memory(none)
  br i1 %apart, label %body, label %end
body:
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %loop
loop:
  %i = phi i32 [ %t, %body ], [ %next, %loop ]
  %from = getelementptr float, ptr %x, i32 %i
  %v = load float, ptr %from
  store float %v, ptr %y
  %next = add i32 %i, 3
  %more = icmp slt i32 %next, 100
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: missed: no two arguments that may overlap have known ranges, in signed_guard
; CHECK-LABEL: define {{.*}} @signed_guard(
; CHECK: br i1 true
; CHECK-NOT: alias
define ptx_kernel void @signed_guard(ptr %x, ptr %y) #0 {
entry:
  %apart = call i1 asm "setp.eq.u32 $0, 0, 0;", "=b,~{apart}"() memory(none)
  br i1 %apart, label %body, label %end
body:
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %i = load volatile i32, ptr @index
  %is_in = icmp slt i32 %i, 9
  br i1 %is_in, label %work, label %end
work:
  %from = getelementptr float, ptr %x, i32 %i
  %v = load float, ptr %from
  store float %v, ptr %y
  br label %end
end:
  ret void
}

; REMARK: missed: no two arguments that may overlap have known ranges, in may_miss_its_bound
; CHECK-LABEL: define {{.*}} @may_miss_its_bound(
; CHECK: br i1 true
; CHECK-NOT: alias
define ptx_kernel void @may_miss_its_bound(ptr %x, ptr %y) #0 {
entry:
  %apart = call i1 asm "setp.eq.u32 $0, 0, 0;", "=b,~{apart}"() memory(none)
  br i1 %apart, label %body, label %end
body:
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %loop
loop:
  %i = phi i32 [ %t, %body ], [ %next, %loop ]
  %from = getelementptr float, ptr %x, i32 %i
  %v = load float, ptr %from
  store float %v, ptr %y
  %next = add i32 %i, 2
  %more = icmp ne i32 %next, 100
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: missed: no two arguments that may overlap have known ranges, in wrapping
; CHECK-LABEL: define {{.*}} @wrapping(
; CHECK: br i1 true
; CHECK-NOT: alias
define ptx_kernel void @wrapping(ptr %x, ptr %y) #0 {
entry:
  %apart = call i1 asm "setp.eq.u32 $0, 0, 0;", "=b,~{apart}"() memory(none)
  br i1 %apart, label %body, label %end
body:
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %big = mul i32 %t, 1073741824
  %i = lshr i32 %big, 1
  %from = getelementptr float, ptr %x, i32 %i
  %v = load float, ptr %from
  store float %v, ptr %y
  br label %end
end:
  ret void
}

; REMARK: missed: no two arguments that may overlap have known ranges, in only_read
; CHECK-LABEL: define {{.*}} @only_read(
; CHECK: br i1 true
; CHECK-NOT: alias
define ptx_kernel void @only_read(ptr %x, ptr %y) #0 {
entry:
  %apart = call i1 asm "setp.eq.u32 $0, 0, 0;", "=b,~{apart}"() memory(none)
  br i1 %apart, label %body, label %end
body:
  call void asm sideeffect "", "~{specialized}"() memory(inaccessiblemem: write)
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %v = load float, ptr %x
  %w = load float, ptr %y
  br label %end
end:
  ret void
}

@index = global i32 0
attributes #0 = { "nvshim-apart"="tid.x=64" }
