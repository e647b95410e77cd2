; The device side of the fpcheck pass. Each site has two records, for Inf and for NaN:
; how often it happened, and the time, block and thread of the first time.

%fpcheck.record = type { i64, i64, [6 x i32] }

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
