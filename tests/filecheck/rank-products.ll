; RUN: nvshim opt --transform=rank-products %s | filecheck %s
; RUN: nvshim opt --transform=rank-products --no-fmad %s | filecheck --check-prefix=UNFUSED %s

; CHECK-LABEL: define {{.*}} @in_a_loop(
; CHECK: %p = fmul float %second, %x{{$}}
; CHECK-NEXT: %q = fmul float %first, %y, !nvshim.first
; CHECK-NEXT: %sum =
; Inlining may change the ranks of these.
; CHECK-NOT: nvshim.first
; UNFUSED-NOT: nvshim.first
define void @in_a_loop(ptr %at, float %x, float %y, i1 %again) {
entry:
  br label %loop
loop:
  %first = phi float [ %x, %entry ], [ %sum, %loop ]
  %second = load float, ptr %at
  %p = fmul float %second, %x
  %q = fmul float %first, %y
  %sum = fadd float %p, %q
  %xx = fmul float %x, %x
  %yy = fmul float %y, %y
  %invariant = fadd float %yy, %xx
  br i1 %again, label %loop, label %end
end:
  ret void
}
