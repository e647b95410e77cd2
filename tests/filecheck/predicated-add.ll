; RUN: nvshim opt --transform=predicated-add %s | filecheck %s
; RUN: nvshim opt --transform=predicated-add --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [predicated-add] additions predicated: 1, in count
; CHECK-LABEL: count(
; CHECK: selp.b32 %r{{[0-9]+}}, 1, 0, [[TEST:%p[0-9]+]];
; CHECK-NEXT: mov.b32 [[TOTAL:%r[0-9]+]], %r{{[0-9]+}};
; CHECK-NEXT: @[[TEST]] add.s32 [[TOTAL]], [[TOTAL]], 1;
define ptx_kernel void @count(ptr addrspace(1) %p, i32 %x, i32 %y, i32 %n) {
entry:
  store volatile i32 %n, ptr addrspace(1) %p
  %c = icmp eq i32 %x, %y
  %one = zext i1 %c to i32
  %r = add i32 %n, %one
  store i32 %r, ptr addrspace(1) %p
  ret void
}

; REMARK: [predicated-add] additions predicated: 1, in count_down
; CHECK-LABEL: count_down(
; CHECK: @%p{{[0-9]+}} add.s32 {{.*}}, -1;
define ptx_kernel void @count_down(ptr addrspace(1) %p, i32 %x, i32 %y, i32 %n) {
entry:
  store volatile i32 %n, ptr addrspace(1) %p
  %c = icmp eq i32 %x, %y
  %one = sext i1 %c to i32
  %r = add i32 %n, %one
  store i32 %r, ptr addrspace(1) %p
  ret void
}

; Both arms add something.
; REMARK-NOT: in other_amount (
; CHECK-LABEL: other_amount(
; CHECK-NOT: @%p
define ptx_kernel void @other_amount(ptr addrspace(1) %p, i32 %x, i32 %y, i32 %n) {
entry:
  store volatile i32 %n, ptr addrspace(1) %p
  %c = icmp eq i32 %x, %y
  %one = select i1 %c, i32 1, i32 5
  %r = add i32 %n, %one
  store i32 %r, ptr addrspace(1) %p
  ret void
}

; The predicate might have changed.
; REMARK-NOT: in something_between (
; CHECK-LABEL: something_between(
; CHECK-NOT: @%p
define ptx_kernel void @something_between(ptr addrspace(1) %p, i32 %x, i32 %y, i32 %n) {
entry:
  store volatile i32 %n, ptr addrspace(1) %p
  %c = icmp eq i32 %x, %y
  %one = zext i1 %c to i32
  store volatile i32 %one, ptr addrspace(1) %p
  %m = load volatile i32, ptr addrspace(1) %p
  %r = add i32 %m, %one
  store i32 %r, ptr addrspace(1) %p
  ret void
}
