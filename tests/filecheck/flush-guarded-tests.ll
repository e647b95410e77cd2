; RUN: nvshim opt --transform=flush-guarded-tests %s | filecheck %s

; CHECK-LABEL: define i1 @flushing(
; CHECK: %always = fcmp olt float %x, %y
; CHECK: [[X:%.*]] = call float @llvm.nvvm.add.rn.ftz.f(float %x, float -0.0
; CHECK-NEXT: %guarded = fcmp olt float [[X]], %sum
; CHECK-NEXT: %normal = fcmp olt float %x, 1.0
; CHECK-NEXT: %number = fcmp ord float %x, %y
define i1 @flushing(float %x, float %y) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
entry:
  %always = fcmp olt float %x, %y
  br i1 %always, label %arm, label %end
arm:
  %sum = fadd float %x, %y
  %guarded = fcmp olt float %x, %sum
  %normal = fcmp olt float %x, 1.0
  %number = fcmp ord float %x, %y
  ret i1 %guarded
end:
  ret i1 false
}

; CHECK-LABEL: define i1 @exact(
; CHECK-NOT: call
; CHECK: ret i1 false
define i1 @exact(float %x, float %y, i1 %test) {
entry:
  br i1 %test, label %arm, label %end
arm:
  %guarded = fcmp olt float %x, %y
  ret i1 %guarded
end:
  ret i1 false
}
