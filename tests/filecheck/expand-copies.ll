; RUN: nvshim opt --transform=expand-copies %s | filecheck %s
; RUN: nvshim opt --transform=expand-copies --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; All the loads come first, and the rest goes in narrower pieces.
; REMARK: [expand-copies] 20 bytes are moved 16 at a time, in overlapping
; CHECK-LABEL: define {{.*}} @overlapping(
; CHECK-NEXT: entry:
; CHECK-NEXT: %piece.0.from = getelementptr i8, ptr %from, i64 0
; CHECK-NEXT: %piece.0 = load <4 x i32>, ptr %piece.0.from, align 16
; CHECK-NEXT: %piece.1.from = getelementptr i8, ptr %from, i64 16
; CHECK-NEXT: %piece.1 = load i32, ptr %piece.1.from, align 4
; CHECK-NEXT: %piece.0.to = getelementptr i8, ptr %to, i64 0
; CHECK-NEXT: store <4 x i32> %piece.0, ptr %piece.0.to, align 16
; CHECK-NEXT: %piece.1.to = getelementptr i8, ptr %to, i64 16
; CHECK-NEXT: store i32 %piece.1, ptr %piece.1.to, align 4
; CHECK-NEXT: ret void
define ptx_kernel void @overlapping(ptr %to, ptr %from) {
entry:
  call void @llvm.memmove.p0.p0.i64(ptr align 16 %to, ptr align 16 %from, i64 20, i1 false)
  ret void
}

; The worse of the two ends decides.
; REMARK: [expand-copies] 4 bytes are moved 2 at a time, in poorly_aligned
; CHECK-LABEL: define {{.*}} @poorly_aligned(
; CHECK-NEXT: entry:
; CHECK-NEXT: %piece.0.from = getelementptr i8, ptr %from, i64 0
; CHECK-NEXT: %piece.0 = load i16, ptr %piece.0.from, align 2
; CHECK-NEXT: %piece.1.from = getelementptr i8, ptr %from, i64 2
; CHECK-NEXT: %piece.1 = load i16, ptr %piece.1.from, align 2
; CHECK-NEXT: %piece.0.to = getelementptr i8, ptr %to, i64 0
; CHECK-NEXT: store i16 %piece.0, ptr %piece.0.to, align 2
; CHECK-NEXT: %piece.1.to = getelementptr i8, ptr %to, i64 2
; CHECK-NEXT: store i16 %piece.1, ptr %piece.1.to, align 2
; CHECK-NEXT: ret void
define ptx_kernel void @poorly_aligned(ptr %to, ptr %from) {
entry:
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %to, ptr align 2 %from, i64 4, i1 false)
  ret void
}

; REMARK: [expand-copies] 16 bytes are moved 16 at a time, in zeros
; CHECK-LABEL: define {{.*}} @zeros(
; CHECK-NEXT: entry:
; CHECK-NEXT: %piece.0.to = getelementptr i8, ptr %to, i64 0
; CHECK-NEXT: store <4 x i32> zeroinitializer, ptr %piece.0.to, align 16
; CHECK-NEXT: ret void
define ptx_kernel void @zeros(ptr %to) {
entry:
  call void @llvm.memset.p0.i64(ptr align 16 %to, i8 0, i64 16, i1 false)
  ret void
}

; REMARK: [expand-copies] 512 bytes are moved 16 at a time, in longest_inline
; CHECK-LABEL: define {{.*}} @longest_inline(
; CHECK-COUNT-32: load <4 x i32>
; CHECK-COUNT-32: store <4 x i32>
define ptx_kernel void @longest_inline(ptr %to, ptr %from) {
entry:
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %to, ptr align 16 %from, i64 512, i1 false)
  ret void
}

; REMARK: [expand-copies] 528 bytes are moved 16 at a time, in long
; CHECK-LABEL: define {{.*}} @long(
; CHECK-NEXT: entry:
; CHECK-NEXT: call void @nvshim_move_ptrfromptrby16(ptr %to, ptr %from, i64 528)
; CHECK-NEXT: ret void
define ptx_kernel void @long(ptr %to, ptr %from) {
entry:
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %to, ptr align 16 %from, i64 528, i1 false)
  ret void
}

; A loop would have to choose its direction.
; REMARK-NOT: in long_overlapping (
; CHECK-LABEL: define {{.*}} @long_overlapping(
; CHECK: @llvm.memmove
define ptx_kernel void @long_overlapping(ptr %to, ptr %from) {
entry:
  call void @llvm.memmove.p0.p0.i64(ptr align 16 %to, ptr align 16 %from, i64 528, i1 false)
  ret void
}

; REMARK-NOT: in volatile (
; CHECK-LABEL: define {{.*}} @volatile(
; CHECK: @llvm.memcpy
define ptx_kernel void @volatile(ptr %to, ptr %from) {
entry:
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %to, ptr align 16 %from, i64 32, i1 true)
  ret void
}

; REMARK-NOT: in unknown_size (
; CHECK-LABEL: define {{.*}} @unknown_size(
; CHECK: @llvm.memcpy
define ptx_kernel void @unknown_size(ptr %to, ptr %from, i64 %n) {
entry:
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %to, ptr align 16 %from, i64 %n, i1 false)
  ret void
}

; REMARK-NOT: in ones (
; CHECK-LABEL: define {{.*}} @ones(
; CHECK: @llvm.memset
define ptx_kernel void @ones(ptr %to) {
entry:
  call void @llvm.memset.p0.i64(ptr align 16 %to, i8 1, i64 16, i1 false)
  ret void
}

; CHECK-LABEL: define internal void @nvshim_move_ptrfromptrby16(
; CHECK: load <4 x i32>
; CHECK: store <4 x i32>
; CHECK-NEXT: %next = add nuw i64 %offset, 16
