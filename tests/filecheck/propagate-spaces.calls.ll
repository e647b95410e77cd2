; RUN: nvshim opt --transform=propagate-spaces %s | filecheck %s

@tile = internal addrspace(3) global [8 x i32] undef
@choices = addrspace(1) global ptr @by_pointer

define ptx_kernel void @kernel(ptr %far) {
entry:
  %near = addrspacecast ptr addrspace(3) @tile to ptr
  call void @agreed(ptr %far, ptr %near, ptr %far)
  call void @agreed(ptr %far, ptr %near, ptr %near)
  call void @exported(ptr %near)
  call void @by_pointer(ptr %near)
  call void @recursive(ptr %near)
  ret void
}

define ptx_kernel void @chooses(i1 %c) {
entry:
  %p = select i1 %c, ptr addrspacecast (ptr addrspace(3) @tile to ptr), ptr null
  call void @may_get_null(ptr %p)
  ret void
}

; CHECK-LABEL: define {{.*}} @agreed(
; CHECK-DAG: addrspacecast ptr %far to ptr addrspace(1)
; CHECK-DAG: addrspacecast ptr %near to ptr addrspace(3)
; CHECK: store i32 0, ptr %either
define internal void @agreed(ptr %far, ptr %near, ptr %either) {
entry:
  store i32 0, ptr %either
  call void @further(ptr %near)
  ret void
}

; CHECK-LABEL: define {{.*}} @further(
; CHECK: addrspacecast ptr %p to ptr addrspace(3)
define internal void @further(ptr %p) {
entry:
  ret void
}

; CHECK-LABEL: define {{.*}} @exported(
; CHECK-NOT: %placed
define void @exported(ptr %p) {
entry:
  ret void
}

define internal void @by_pointer(ptr %p) {
entry:
  ret void
}

define internal void @recursive(ptr %p) {
entry:
  %own = alloca i32
  call void @recursive(ptr %own)
  ret void
}

define internal void @may_get_null(ptr %p) {
entry:
  ret void
}
