; RUN: nvshim opt --transform=pool-literals %s | filecheck %s

@own = addrspace(4) global [65500 x i8] zeroinitializer

; The bank has no room.
; CHECK-LABEL: six(
; CHECK-NOT: __nvshim_doubles
define ptx_kernel void @six(ptr addrspace(1) %p, double %x) {
entry:
  %w0 = call double @llvm.fma.f64(double %x, double %x, double 0.1)
  %w1 = call double @llvm.fma.f64(double %w0, double %x, double 0.2)
  %w2 = call double @llvm.fma.f64(double %w1, double %x, double 0.3)
  %w3 = call double @llvm.fma.f64(double %w2, double %x, double 0.4)
  %w4 = call double @llvm.fma.f64(double %w3, double %x, double 0.6)
  %w5 = call double @llvm.fma.f64(double %w4, double %x, double 0.7)
  store double %w5, ptr addrspace(1) %p
  ret void
}
