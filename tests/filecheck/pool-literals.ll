; RUN: nvshim opt --transform=pool-literals %s | filecheck %s
; RUN: nvshim opt --transform=pool-literals --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=pool-literals --arch=sm_80 %s | filecheck --check-prefix=KEPT %s
; RUN: nvshim opt --transform=pool-literals --rdc %s | filecheck --check-prefix=KEPT %s

; Before sm_90 there is no gain, and under -rdc the bank's room is not known.
; KEPT-NOT: __nvshim_doubles
; KEPT: 0d3FB999999999999A
; CHECK: .const .align 8 .b64 __nvshim_doubles[6] = {0x3FB999999999999A, 0x3FC999999999999A,

; REMARK: [pool-literals] uses of literals pooled: 6, in polynomial
; CHECK-LABEL: polynomial(
; CHECK: ld.const.b64 %literal0, [__nvshim_doubles+0]; fma.rn.f64 {{.*}}, %literal0;
; CHECK: [__nvshim_doubles+40]
define ptx_kernel void @polynomial(ptr addrspace(1) %p, double %x) {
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

; Its low half is zero, so it fits in the instruction.
; REMARK-NOT: in short_literal (
; CHECK-LABEL: short_literal(
; CHECK-NOT: ld.const
; CHECK: 0d3FE0000000000000
define ptx_kernel void @short_literal(ptr addrspace(1) %p, double %x) {
entry:
  %w0 = call double @llvm.fma.f64(double %x, double %x, double 0.5)
  store double %w0, ptr addrspace(1) %p
  ret void
}
