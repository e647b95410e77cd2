; RUN: nvshim opt --transform=keep-flushing-signs --ftz %s | filecheck %s
; RUN: nvshim opt --transform=keep-flushing-signs --ftz --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s
; RUN: nvshim opt --transform=keep-flushing-signs --no-ftz %s | filecheck --check-prefix=KEPT %s

; REMARK: [keep-flushing-signs] the negation flushes a denormal, in bits
; CHECK-LABEL: define {{.*}} @bits(
; CHECK-NEXT: entry:
; CHECK-NEXT: %n = fneg float %x
; CHECK-NEXT: %fenced.0 = call float @llvm.arithmetic.fence.f32(float %n)
; CHECK-NEXT: %r = bitcast float %fenced.0 to i32
; CHECK-NEXT: ret i32 %r
; KEPT-LABEL: define {{.*}} @bits(
; KEPT-NOT: fence
; KEPT: ret i32
define i32 @bits(float %x) {
entry:
  %n = fneg float %x
  %r = bitcast float %n to i32
  ret i32 %r
}

; CHECK-LABEL: define {{.*}} @of_bits(
; CHECK: %fenced.0 = call float @llvm.arithmetic.fence.f32(float %x)
; CHECK-NEXT: %n = fneg float %fenced.0
define float @of_bits(i32 %i) {
entry:
  %x = bitcast i32 %i to float
  %n = fneg float %x
  ret float %n
}

; REMARK-NOT: in value (
; CHECK-LABEL: define {{.*}} @value(
; CHECK-NOT: = call
define float @value(float %x) {
entry:
  %n = fneg float %x
  ret float %n
}

; REMARK-NOT: in wide (
; CHECK-LABEL: define {{.*}} @wide(
; CHECK-NOT: = call
define i64 @wide(double %x) {
entry:
  %n = fneg double %x
  %r = bitcast double %n to i64
  ret i64 %r
}
