; RUN: nvshim opt --transform=specialize %s | filecheck %s
; RUN: nvshim opt --transform=specialize --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; Each fact is tested, and only the second body relies on it.
; REMARK: a second body relies on block.x=64, argument1=5, alignment0=16, in scale
; CHECK-LABEL: define {{.*}} @scale(
; CHECK: [[SIZE:%.*]] = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
; CHECK: icmp eq i32 [[SIZE]], 64
; CHECK: icmp eq i32 %n, 5
; CHECK: [[ADDRESS:%.*]] = ptrtoint ptr %p to i64
; CHECK: and i64 [[ADDRESS]], 15
; CHECK: br i1 {{.*}}, label %entry
; CHECK: "align"(ptr %p, i64 16)
; CHECK: add i32 64, 0
; CHECK: mul i32 {{.*}}, 5
; CHECK: entry:
; CHECK-NEXT: %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
; CHECK-NEXT: %v = mul i32 %size, %n
define ptx_kernel void @scale(ptr %p, i32 %n) "nvshim-facts"="block.x=64,argument1=5,alignment0=16" {
entry:
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %v = mul i32 %size, %n
  store i32 %v, ptr %p
  ret void
}

; A field of a class, whose bits are given without a sign.
; CHECK-LABEL: define {{.*}} @field(
; CHECK: [[AT:%.*]] = getelementptr i8, ptr %s, i64 4
; CHECK: [[FIELD:%.*]] = load i16, ptr [[AT]]
; CHECK: icmp eq i16 [[FIELD]], -1
define ptx_kernel void @field(ptr byval({ i32, i16 }) align 4 %s) "nvshim-facts"="argument0+4:16=65535" {
entry:
  ret void
}

; What cannot be tested is not assumed.
; REMARK: missed: the kernel has no argument0, in untestable
; REMARK: missed: the kernel has no alignment1, in untestable
; REMARK: missed: the kernel has no argument2+4:32, in untestable
; REMARK: missed: the kernel has no argument7, in untestable
; CHECK-LABEL: define {{.*}} @untestable(
; CHECK-NOT: icmp
; CHECK-NOT: llvm.assume
; CHECK-COUNT-2: store float %x
define ptx_kernel void @untestable(float %x, i64 %n, ptr byval(i32) %s, ptr %p) "nvshim-facts"="argument0=1,alignment1=16,argument2+4:32=0,argument7=1" {
entry:
  store float %x, ptr %p
  ret void
}

; The bodies share an array of a fixed size. Any other stays after its size.
; CHECK-LABEL: define {{.*}} @arrays(
; CHECK: %fixed = alloca
; CHECK-NOT: alloca
; CHECK: br i1
; CHECK: alloca i32, i32 %
; CHECK: entry:
; CHECK: %sized = alloca i32, i32 %count
define ptx_kernel void @arrays(ptr %p, i32 %n) "nvshim-facts"="argument1=5" {
entry:
  %fixed = alloca [4 x i32]
  %count = add i32 %n, 1
  %sized = alloca i32, i32 %count
  store ptr %fixed, ptr %sized
  ret void
}

; CHECK-LABEL: define {{.*}} @without_facts(
; CHECK-NOT: br
; CHECK: ret void
define ptx_kernel void @without_facts(i32 %n) {
  ret void
}

; Its callers may differ from thread to thread.
; CHECK-LABEL: define {{.*}} @no_kernel(
; CHECK-NOT: br
; CHECK: ret void
define void @no_kernel(i32 %n) "nvshim-facts"="argument0=5" {
  ret void
}
