; RUN: nvshim opt --transform=rejoin-products %s | filecheck %s

; Only the first was beside its one sum, and still has no other use.
; CHECK-LABEL: define {{.*}} @parted(
; CHECK: %unmarked = fmul
; CHECK: %twice = fmul float %b, %b{{$}}
; CHECK: later:
; CHECK-NEXT: %product = fmul float %a, %b{{$}}
; CHECK-NEXT: %sum = fadd
define float @parted(float %a, float %b) {
entry:
  %product = fmul float %a, %b, !nvshim.fused !0
  %unmarked = fmul float %a, %a
  %twice = fmul float %b, %b, !nvshim.fused !0
  br label %later
later:
  %sum = fadd float %product, %unmarked
  %more = fadd float %sum, %twice
  %most = fadd float %more, %twice
  ret float %most
}

!0 = !{}
