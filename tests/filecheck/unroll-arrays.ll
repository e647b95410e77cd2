; RUN: nvshim opt --transform=unroll-arrays %s | filecheck %s
; RUN: nvshim opt --transform=unroll-arrays --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=unroll-arrays --choose-only %s | filecheck --check-prefix=CHOSEN %s

@table = addrspace(4) externally_initialized global [16 x double] zeroinitializer

define internal float @__nv_tanf(float %x) noinline {
  %a = fmul float %x, %x
  %b = fmul float %a, %x
  %c = fadd float %a, %b
  ret float %c
}

; REMARK: [unroll-arrays] missed: copies of the loop's math would not fit the instruction cache, in math
; CHECK-LABEL: define {{.*}} @math(
; CHECK: alloca
define ptx_kernel void @math(ptr addrspace(1) %p) {
entry:
  %a = alloca [500 x float]
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr %a, i32 %i
  %v = load volatile float, ptr addrspace(1) %p
  %w = call float @__nv_tanf(float %v)
  store volatile float %w, ptr %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, 500
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [unroll-arrays] the loop indexes a local array, and gets a large budget for unrolling, in array
; CHECK-LABEL: define {{.*}} @array(
; CHECK-NOT: alloca
; CHECK-COUNT-64: load volatile
; CHECK-NEXT: store volatile i32
; CHECK-NEXT: ret void
; CHOSEN-LABEL: define {{.*}} @array(
; CHOSEN: alloca
; CHOSEN-NOT: !llvm.loop
; CHOSEN: ret void
define ptx_kernel void @array(ptr addrspace(1) %p) {
entry:
  %a = alloca [64 x i32]
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr %a, i32 %i
  %v = load volatile i32, ptr addrspace(1) %p
  store i32 %v, ptr %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, 64
  br i1 %more, label %loop, label %end
end:
  %last = getelementptr i32, ptr %a, i32 63
  %r = load i32, ptr %last
  store volatile i32 %r, ptr addrspace(1) %p
  ret void
}

; REMARK: [unroll-arrays] the loop reads constant memory, and gets a large budget for unrolling, in constants
; CHECK-LABEL: define {{.*}} @constants(
; CHECK-NOT: phi
; CHECK-COUNT-16: store volatile
; CHECK-NEXT: ret void
define ptx_kernel void @constants(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr double, ptr addrspace(4) @table, i32 %i
  %v = load double, ptr addrspace(4) %at
  store volatile double %v, ptr addrspace(1) %p
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, 16
  br i1 %more, label %loop, label %end
end:
  ret void
}

; Reading the table is the lesser cost.
; REMARK-NOT: in heavy_table (
; CHECK-LABEL: define {{.*}} @heavy_table(
; CHECK: phi i32
define ptx_kernel void @heavy_table(ptr addrspace(1) %p, double %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr double, ptr addrspace(4) @table, i32 %i
  %v = load double, ptr addrspace(4) %at
  %q = fdiv double %v, %x
  store volatile double %q, ptr addrspace(1) %p
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, 16
  br i1 %more, label %loop, label %end
end:
  ret void
}

; REMARK: [unroll-arrays] missed: a local array is indexed by a value known only at run time, in indexed_by_data
; CHECK-LABEL: define {{.*}} @indexed_by_data(
; CHECK: alloca
; CHECK: phi i32
define ptx_kernel void @indexed_by_data(ptr addrspace(1) %p) {
entry:
  %a = alloca [64 x i32]
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %j = load i32, ptr addrspace(1) %p
  %at = getelementptr i32, ptr %a, i32 %j
  %v = load volatile i32, ptr addrspace(1) %p
  store i32 %v, ptr %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, 64
  br i1 %more, label %loop, label %end
end:
  %last = getelementptr i32, ptr %a, i32 63
  %r = load i32, ptr %last
  store volatile i32 %r, ptr addrspace(1) %p
  ret void
}

; A loop that does not touch the array is paused, for that run alone.
; REMARK: [unroll-arrays] the loop indexes a local array, and gets a large budget for unrolling, in other_loop
; CHECK-LABEL: define {{.*}} @other_loop(
; CHECK-NOT: alloca
; CHECK: br i1 %c
; CHOSEN-LABEL: define {{.*}} @other_loop(
; CHOSEN: label %loop, label %end{{$}}
; CHOSEN: label %done, !llvm.loop
define ptx_kernel void @other_loop(ptr addrspace(1) %p, i1 %c) {
entry:
  %a = alloca [64 x i32]
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr %a, i32 %i
  store i32 0, ptr %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, 64
  br i1 %more, label %loop, label %end
end:
  store volatile i32 0, ptr addrspace(1) %p
  br i1 %c, label %end, label %done
done:
  ret void
}

; CHECK-NOT: llvm.loop.unroll.disable
; CHOSEN: !{!"llvm.loop.unroll.disable", i32 2}
