; RUN: nvshim opt --transform=prefetch %s | filecheck %s
; RUN: nvshim opt --transform=prefetch --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=prefetch --arch=sm_86 %s | filecheck --check-prefix=SMALL_L2 %s

; The later block must exist, and its thread must pass the same test.
; REMARK: [prefetch] a large grid asks L2 for what a later block will load here, in guarded
; CHECK-LABEL: define {{.*}} @guarded(
; CHECK: icmp uge i32 %{{.*}}, 4194304
; CHECK: lshr i32 524288,
; CHECK: %block.0.x = add i32
; CHECK: [[EXISTS:%[a-z0-9.]+]] = icmp ult i32 %block.0.x,
; CHECK: [[FIRST:%[a-z0-9.]+]] = mul i32 %block.0.x,
; CHECK: [[I:%[a-z0-9.]+]] = add i32 [[FIRST]],
; CHECK: [[AT:%[a-z0-9.]+]] = getelementptr float, ptr addrspace(1) %a, i32 [[I]]
; CHECK: [[INSIDE:%[a-z0-9.]+]] = icmp slt i32 [[I]], %n
; CHECK: and i1 %{{.*}}, [[INSIDE]]
; CHECK-NEXT: freeze
; CHECK-NEXT: br i1
; CHECK: call void @llvm.nvvm.prefetch.global.L2(ptr addrspace(1) [[AT]])
; CHECK: %a.v = load
; SMALL_L2-LABEL: define {{.*}} @guarded(
; SMALL_L2-NOT: @llvm.nvvm.prefetch
define ptx_kernel void @guarded(ptr addrspace(1) %a, i32 %n) #0 {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %first = mul i32 %b, %size
  %i = add i32 %first, %t
  %inside = icmp slt i32 %i, %n
  br i1 %inside, label %body, label %end
body:
  %a.at = getelementptr float, ptr addrspace(1) %a, i32 %i
  %a.v = load float, ptr addrspace(1) %a.at
  br label %end
end:
  ret void
}

; Only the indices are at a known place.
; REMARK: [prefetch] a large grid asks L2 for what a later block will load here, in gather
; CHECK-LABEL: define {{.*}} @gather(
; CHECK: [[AT:%later[0-9.]+]] = getelementptr i32, ptr addrspace(1) %a,
; CHECK: @llvm.nvvm.prefetch.global.L2(ptr addrspace(1) [[AT]])
; CHECK-NOT: @llvm.nvvm.prefetch
define ptx_kernel void @gather(ptr addrspace(1) %a, ptr addrspace(1) %c) #0 {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %first = mul i32 %b, %size
  %i = add i32 %first, %t
  %a.at = getelementptr i32, ptr addrspace(1) %a, i32 %i
  %a.v = load i32, ptr addrspace(1) %a.at
  %c.at = getelementptr float, ptr addrspace(1) %c, i32 %a.v
  %c.v = load float, ptr addrspace(1) %c.at
  ret void
}

; The later block might not read it.
; REMARK-NOT: in data_decides (
; CHECK-LABEL: define {{.*}} @data_decides(
; CHECK-NOT: call void @llvm.nvvm.prefetch
define ptx_kernel void @data_decides(ptr addrspace(1) %a, ptr addrspace(1) %flag) #0 {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %first = mul i32 %b, %size
  %i = add i32 %first, %t
  %go = load i1, ptr addrspace(1) %flag
  br i1 %go, label %body, label %end
body:
  %a.at = getelementptr float, ptr addrspace(1) %a, i32 %i
  %a.v = load float, ptr addrspace(1) %a.at
  br label %end
end:
  ret void
}

; Repeated ahead of its guard, it could divide by zero.
; REMARK-NOT: in division (
; CHECK-LABEL: define {{.*}} @division(
; CHECK-NOT: call void @llvm.nvvm.prefetch
define ptx_kernel void @division(ptr addrspace(1) %a, i32 %n) #0 {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %row = udiv i32 %b, %n
  %i = add i32 %row, %t
  %a.at = getelementptr float, ptr addrspace(1) %a, i32 %i
  %a.v = load float, ptr addrspace(1) %a.at
  ret void
}

; REMARK-NOT: in same_in_every_block (
; CHECK-LABEL: define {{.*}} @same_in_every_block(
; CHECK-NOT: call void @llvm.nvvm.prefetch
define ptx_kernel void @same_in_every_block(ptr addrspace(1) %a) #0 {
entry:
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %a.at = getelementptr float, ptr addrspace(1) %a, i32 %i
  %a.v = load float, ptr addrspace(1) %a.at
  ret void
}

; REMARK-NOT: in volatile (
; CHECK-LABEL: define {{.*}} @volatile(
; CHECK-NOT: call void @llvm.nvvm.prefetch
define ptx_kernel void @volatile(ptr addrspace(1) %a) #0 {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %first = mul i32 %b, %size
  %i = add i32 %first, %t
  %a.at = getelementptr float, ptr addrspace(1) %a, i32 %i
  %a.v = load volatile float, ptr addrspace(1) %a.at
  ret void
}

; REMARK: [prefetch] missed: a thread reads 20 bytes, over 16, in wide
; CHECK-LABEL: define {{.*}} @wide(
; CHECK-NOT: call void @llvm.nvvm.prefetch
define ptx_kernel void @wide(ptr addrspace(1) %a, ptr addrspace(1) %c) #0 {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %first = mul i32 %b, %size
  %i = add i32 %first, %t
  %a.at = getelementptr <4 x float>, ptr addrspace(1) %a, i32 %i
  %a.v = load <4 x float>, ptr addrspace(1) %a.at
  %c.at = getelementptr float, ptr addrspace(1) %c, i32 %i
  %c.v = load float, ptr addrspace(1) %c.at
  ret void
}

; REMARK-NOT: in many_loads (
; CHECK-LABEL: define {{.*}} @many_loads(
; CHECK-NOT: call void @llvm.nvvm.prefetch
define ptx_kernel void @many_loads(ptr addrspace(1) %a, ptr addrspace(1) %p) #0 {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %first = mul i32 %b, %size
  %i = add i32 %first, %t
  %a.at = getelementptr float, ptr addrspace(1) %a, i32 %i
  %a.v = load float, ptr addrspace(1) %a.at
  %v0 = load i32, ptr addrspace(1) %p, align 4
  %v1 = load i32, ptr addrspace(1) %p, align 4
  %v2 = load i32, ptr addrspace(1) %p, align 4
  %v3 = load i32, ptr addrspace(1) %p, align 4
  ret void
}

; REMARK-NOT: in has_its_own (
; CHECK-LABEL: define {{.*}} @has_its_own(
; CHECK-NOT: call void @llvm.nvvm.prefetch
define ptx_kernel void @has_its_own(ptr addrspace(1) %a) #0 {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %first = mul i32 %b, %size
  %i = add i32 %first, %t
  call void asm sideeffect "prefetch.global.L2 [$0];", "l"(ptr addrspace(1) %a)
  %a.at = getelementptr float, ptr addrspace(1) %a, i32 %i
  %a.v = load float, ptr addrspace(1) %a.at
  ret void
}

attributes #0 = { "nvshim-prefetch"="True" }
