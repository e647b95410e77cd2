; RUN: nvshim opt --transform=mend-ptx --arch=sm_107 %s | filecheck %s

; LLVM does not know this architecture, and generates code for an older one.
; CHECK: .target sm_107

; CHECK: .visible .entry visible(
define ptx_kernel void @visible() {
  ret void
}

; CHECK-NOT: .visible
; CHECK: .entry __nv_static_k(
define ptx_kernel void @__nv_static_k() {
  ret void
}
