; The device side of the fpcheck pass. Each site has two records, for Inf and for NaN:
; how often it happened, and the time, block and thread of the first time.

%fpcheck.record = type { i64, i64, [6 x i32] }

; Whether a value is finite, in one machine instruction. LLVM's own lowering takes two.
define i1 @__nvshim_fpcheck_hot_float(float %value) {
  %finite = call i1 asm "{ .reg .f32 size; abs.f32 size, $1; setp.lt.f32 $0, size, 0f7F800000; }", "=b,f"(float %value) #0
  ret i1 %finite
}

define i1 @__nvshim_fpcheck_hot_double(double %value) {
  %finite = call i1 asm "{ .reg .f64 size; abs.f64 size, $1; setp.lt.f64 $0, size, 0d7FF0000000000000; }", "=b,d"(double %value) #0
  ret i1 %finite
}

; The cold path asks in another way, or ptxas would keep all the hot path's answers for it.
define i1 @__nvshim_fpcheck_cold_float(float %value) {
  %finite = call i1 asm "testp.finite.f32 $0, $1;", "=b,f"(float %value) #0
  ret i1 %finite
}

define i1 @__nvshim_fpcheck_cold_double(double %value) {
  %finite = call i1 asm "testp.finite.f64 $0, $1;", "=b,d"(double %value) #0
  ret i1 %finite
}

define void @__nvshim_fpcheck_record(ptr readnone %buffer, i32 %first, i32 %findings) {
entry:
  %records = addrspacecast ptr %buffer to ptr addrspace(1)
  br label %next

next:
  %left = phi i32 [ %findings, %entry ], [ %rest, %found ], [ %rest, %earliest ]
  %done = icmp eq i32 %left, 0
  br i1 %done, label %end, label %found

found:
  %bit = call i32 @llvm.cttz.i32(i32 %left, i1 true)
  %below = sub i32 %left, 1
  %rest = and i32 %left, %below
  %index = add i32 %first, %bit
  %record = getelementptr %fpcheck.record, ptr addrspace(1) %records, i32 %index
  %before = atomicrmw add ptr addrspace(1) %record, i64 1 syncscope("device") monotonic
  %is_first = icmp eq i64 %before, 0
  br i1 %is_first, label %earliest, label %next

earliest:
  call void asm sideeffect "{ .reg .u64 now; .reg .u32 a, b; mov.u64 now, %globaltimer; st.global.u64 [$0+8], now;\0A\09mov.u32 a, %ctaid.x; mov.u32 b, %ctaid.y; st.global.v2.u32 [$0+16], {a, b};\0A\09mov.u32 a, %ctaid.z; mov.u32 b, %tid.x; st.global.v2.u32 [$0+24], {a, b};\0A\09mov.u32 a, %tid.y; mov.u32 b, %tid.z; st.global.v2.u32 [$0+32], {a, b}; }", "l"(ptr addrspace(1) %record)
  br label %next

end:
  ret void
}

attributes #0 = { memory(none) nounwind willreturn }
