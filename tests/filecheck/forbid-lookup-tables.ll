; RUN: nvshim opt --transform=forbid-lookup-tables --transform=llvm-optimize %s | filecheck %s
; RUN: nvshim opt --transform=llvm-optimize %s | filecheck %s --check-prefix=WITHOUT

@a = addrspace(3) global [8 x float] undef
@b = addrspace(3) global [8 x float] undef
@c = addrspace(3) global [8 x float] undef
@d = addrspace(3) global [8 x float] undef

; CHECK-NOT: @switch.table
; CHECK: define {{.*}} @pick(
; WITHOUT: @switch.table.pick = {{.*}} @a
define ptr addrspace(3) @pick(i32 %n) {
entry:
  switch i32 %n, label %other [ i32 0, label %end  i32 1, label %one  i32 2, label %two ]
one:
  br label %end
two:
  br label %end
other:
  br label %end
end:
  %array = phi ptr addrspace(3) [ @a, %entry ], [ @b, %one ], [ @c, %two ], [ @d, %other ]
  ret ptr addrspace(3) %array
}
