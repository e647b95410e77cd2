; RUN: nvshim opt --transform=limit-registers %s | filecheck %s
; RUN: nvshim opt --transform=limit-registers --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; It gets room to overlap them.
; REMARK: [limit-registers] a limit of 64 registers, where it had 32, in many_loads
; CHECK-LABEL: many_loads(
; CHECK: .maxnreg 64
define ptx_kernel void @many_loads(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr double, ptr addrspace(1) %in, i32 %t
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi <2 x double> [ zeroinitializer, %entry ], [ %s7, %loop ]
  %base = getelementptr double, ptr addrspace(1) %p, i32 %i
  %a0 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 0
  %v0 = load <2 x double>, ptr addrspace(1) %a0
  %s0 = fadd <2 x double> %v0, %sum
  %a1 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 1024
  %v1 = load <2 x double>, ptr addrspace(1) %a1
  %s1 = fadd <2 x double> %v1, %s0
  %a2 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 2048
  %v2 = load <2 x double>, ptr addrspace(1) %a2
  %s2 = fadd <2 x double> %v2, %s1
  %a3 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 3072
  %v3 = load <2 x double>, ptr addrspace(1) %a3
  %s3 = fadd <2 x double> %v3, %s2
  %a4 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 4096
  %v4 = load <2 x double>, ptr addrspace(1) %a4
  %s4 = fadd <2 x double> %v4, %s3
  %a5 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 5120
  %v5 = load <2 x double>, ptr addrspace(1) %a5
  %s5 = fadd <2 x double> %v5, %s4
  %a6 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 6144
  %v6 = load <2 x double>, ptr addrspace(1) %a6
  %s6 = fadd <2 x double> %v6, %s5
  %a7 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 7168
  %v7 = load <2 x double>, ptr addrspace(1) %a7
  %s7 = fadd <2 x double> %v7, %s6
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store <2 x double> %s7, ptr addrspace(1) %out
  ret void
}

; REMARK-NOT: in own_bounds (
; CHECK-LABEL: own_bounds(
; CHECK-NOT: .maxnreg
define ptx_kernel void @own_bounds(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n) "nvvm.maxntid"="256" {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr double, ptr addrspace(1) %in, i32 %t
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi <2 x double> [ zeroinitializer, %entry ], [ %s7, %loop ]
  %base = getelementptr double, ptr addrspace(1) %p, i32 %i
  %a0 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 0
  %v0 = load <2 x double>, ptr addrspace(1) %a0
  %s0 = fadd <2 x double> %v0, %sum
  %a1 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 1024
  %v1 = load <2 x double>, ptr addrspace(1) %a1
  %s1 = fadd <2 x double> %v1, %s0
  %a2 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 2048
  %v2 = load <2 x double>, ptr addrspace(1) %a2
  %s2 = fadd <2 x double> %v2, %s1
  %a3 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 3072
  %v3 = load <2 x double>, ptr addrspace(1) %a3
  %s3 = fadd <2 x double> %v3, %s2
  %a4 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 4096
  %v4 = load <2 x double>, ptr addrspace(1) %a4
  %s4 = fadd <2 x double> %v4, %s3
  %a5 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 5120
  %v5 = load <2 x double>, ptr addrspace(1) %a5
  %s5 = fadd <2 x double> %v5, %s4
  %a6 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 6144
  %v6 = load <2 x double>, ptr addrspace(1) %a6
  %s6 = fadd <2 x double> %v6, %s5
  %a7 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 7168
  %v7 = load <2 x double>, ptr addrspace(1) %a7
  %s7 = fadd <2 x double> %v7, %s6
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store <2 x double> %s7, ptr addrspace(1) %out
  ret void
}

; REMARK-NOT: in few_loads (
; CHECK-LABEL: few_loads(
; CHECK-NOT: .maxnreg
define ptx_kernel void @few_loads(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr double, ptr addrspace(1) %in, i32 %t
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi <2 x double> [ zeroinitializer, %entry ], [ %s0, %loop ]
  %base = getelementptr double, ptr addrspace(1) %p, i32 %i
  %a0 = getelementptr <2 x double>, ptr addrspace(1) %base, i32 0
  %v0 = load <2 x double>, ptr addrspace(1) %a0
  %s0 = fadd <2 x double> %v0, %sum
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store <2 x double> %s0, ptr addrspace(1) %out
  ret void
}
