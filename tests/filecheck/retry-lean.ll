; RUN: nvshim opt --transform=retry-lean --reference=%S/retry-lean.ptx %s | filecheck %s
; RUN: nvshim opt --transform=retry-lean --reference=%S/retry-lean.ptx --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; Only the lean pipeline finds that the index is always 3.
; REMARK: [retry-lean] built again: it had 256 bytes of stack against nvcc's 0, in needless_stack
; CHECK-LABEL: needless_stack(
; CHECK-NOT: .local
; CHECK: ret;
define ptx_kernel void @needless_stack(ptr addrspace(1) %p, i32 %n) {
entry:
  %a = alloca [64 x i32]
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %m = phi i32 [ 3, %entry ], [ %m.next, %loop ]
  %m.next = add i32 %m, 1
  %v = load volatile i32, ptr addrspace(1) %p
  %k = sub i32 %m, %i
  %at = getelementptr i32, ptr %a, i32 %k
  store i32 %v, ptr %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  %third = getelementptr i32, ptr %a, i32 3
  %r = load i32, ptr %third
  store volatile i32 %r, ptr addrspace(1) %p
  ret void
}

; REMARK: [retry-lean] missed: no other build does better: it had 256 bytes of stack against nvcc's 0, in indexed_by_data
; CHECK-LABEL: indexed_by_data(
; CHECK: st.local
define ptx_kernel void @indexed_by_data(ptr addrspace(1) %p, i32 %n) {
entry:
  %a = alloca [64 x i32]
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %m = phi i32 [ 3, %entry ], [ %m.next, %loop ]
  %m.next = add i32 %m, 1
  %v = load volatile i32, ptr addrspace(1) %p
  %k = and i32 %v, 63
  %at = getelementptr i32, ptr %a, i32 %k
  store i32 %v, ptr %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  %third = getelementptr i32, ptr %a, i32 3
  %r = load i32, ptr %third
  store volatile i32 %r, ptr addrspace(1) %p
  ret void
}

; Built again, it would lose its loop.
; REMARK-NOT: in no_worse (
; CHECK-LABEL: no_worse(
; CHECK: bra
define ptx_kernel void @no_worse(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, 4
  br i1 %more, label %loop, label %end
end:
  ret void
}
