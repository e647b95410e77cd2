; RUN: nvshim opt --transform=split-spaces %s | filecheck %s

@tile = addrspace(3) global [64 x float] undef
@other = addrspace(3) global [64 x float] undef

; CHECK-LABEL: define {{.*}} @halo(
; CHECK: br i1 %near
; CHECK: [[J:%.*]] = zext i32 %j to i64
; CHECK-NEXT: [[P:%.*]] = getelementptr float, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 [[J]]
; CHECK-NEXT: [[A:%.*]] = load float, ptr [[P]]
; CHECK: [[I:%.*]] = zext i32 %i to i64
; CHECK-NEXT: [[Q:%.*]] = getelementptr float, ptr %in, i64 [[I]]
; CHECK-NEXT: [[B:%.*]] = load float, ptr [[Q]]
; CHECK: %value = phi float [ [[A]], {{.*}} ], [ [[B]], {{.*}} ]
define ptx_kernel void @halo(ptr %in, i1 %near, i32 %i, i32 %j) {
entry:
  %index = select i1 %near, i32 %j, i32 %i
  %base = select i1 %near, ptr addrspacecast (ptr addrspace(3) @tile to ptr), ptr %in
  %wide = zext i32 %index to i64
  %at = getelementptr float, ptr %base, i64 %wide
  %value = load float, ptr %at, align 4
  store float %value, ptr %in, align 4
  ret void
}

; CHECK-LABEL: define {{.*}} @left_alone(
; CHECK-NOT: br
; CHECK: ret void
define ptx_kernel void @left_alone(ptr %in, i1 %near) {
entry:
  %alike = select i1 %near, ptr addrspacecast (ptr addrspace(3) @tile to ptr), ptr addrspacecast (ptr addrspace(3) @other to ptr)
  %first = load float, ptr %alike, align 4
  %loaded = load ptr, ptr %in, align 8
  %unknown = select i1 %near, ptr addrspacecast (ptr addrspace(3) @tile to ptr), ptr %loaded
  %second = load float, ptr %unknown, align 4
  %mixed = select i1 %near, ptr addrspacecast (ptr addrspace(3) @tile to ptr), ptr %in
  %third = load volatile float, ptr %mixed, align 4
  store float %third, ptr %mixed, align 4
  ret void
}
