; RUN: nvshim opt --transform=if-convert %s | filecheck %s
; RUN: nvshim opt --transform=if-convert --remarks %s 2>&1 >/dev/null | filecheck --check-prefix=REMARK %s

; REMARK: [if-convert] a branch becomes selects, in nested
; CHECK-LABEL: define {{.*}} @nested(
; CHECK-NEXT: entry:
; CHECK-NEXT: %v = add i32 %x, 1
; CHECK-NEXT: %chosen.0 = select i1 %b, i32 %v, i32 2
; CHECK-NEXT: %chosen.1 = select i1 %a, i32 %chosen.0, i32 1
; CHECK-NEXT: br label %join
; CHECK: join:
; CHECK-NEXT: %r = phi i32 [ %chosen.1, %entry ]
; CHECK-NEXT: ret i32 %r
define i32 @nested(i1 %a, i1 %b, i32 %x) {
entry:
  br i1 %a, label %head, label %join
head:
  br i1 %b, label %arm, label %join
arm:
  %v = add i32 %x, 1
  br label %join
join:
  %r = phi i32 [ 1, %entry ], [ 2, %head ], [ %v, %arm ]
  ret i32 %r
}

; The inner branch costs 10, and the outer one more.
; REMARK: [if-convert] a branch becomes selects, in costliest
; REMARK: [if-convert] missed: a branch's arms cost 11, over 10, in costliest
; CHECK-LABEL: define {{.*}} @costliest(
; CHECK: br i1 %a
; CHECK-NOT: br i1
; CHECK: select i1 %b, i32 %v, i32 2
define i32 @costliest(i1 %a, i1 %b, i32 %x) {
entry:
  br i1 %a, label %head, label %join
head:
  br i1 %b, label %arm, label %join
arm:
  %w0 = mul i32 %x, %x
  %w1 = mul i32 %w0, %x
  %w2 = mul i32 %w1, %x
  %w3 = mul i32 %w2, %x
  %w4 = mul i32 %w3, %x
  %w5 = mul i32 %w4, %x
  %w6 = mul i32 %w5, %x
  %w7 = mul i32 %w6, %x
  %v = add i32 %w7, 1
  br label %join
join:
  %r = phi i32 [ 1, %entry ], [ 2, %head ], [ %v, %arm ]
  ret i32 %r
}

; REMARK: [if-convert] missed: a branch's arms cost 11, over 10, in too_costly
; CHECK-LABEL: define {{.*}} @too_costly(
; CHECK-NOT: select
define i32 @too_costly(i1 %a, i1 %b, i32 %x) {
entry:
  br i1 %a, label %head, label %join
head:
  br i1 %b, label %arm, label %join
arm:
  %w0 = mul i32 %x, %x
  %w1 = mul i32 %w0, %x
  %w2 = mul i32 %w1, %x
  %w3 = mul i32 %w2, %x
  %w4 = mul i32 %w3, %x
  %w5 = mul i32 %w4, %x
  %w6 = mul i32 %w5, %x
  %w7 = mul i32 %w6, %x
  %w8 = mul i32 %w7, %x
  %v = add i32 %w8, 1
  br label %join
join:
  %r = phi i32 [ 1, %entry ], [ 2, %head ], [ %v, %arm ]
  ret i32 %r
}

; REMARK-NOT: in load (
; CHECK-LABEL: define {{.*}} @load(
; CHECK-NOT: select
define i32 @load(i1 %a, i1 %b, ptr %p) {
entry:
  br i1 %a, label %head, label %join
head:
  br i1 %b, label %arm, label %join
arm:
  %v = load i32, ptr %p
  br label %join
join:
  %r = phi i32 [ 1, %entry ], [ 2, %head ], [ %v, %arm ]
  ret i32 %r
}

; REMARK-NOT: in division (
; CHECK-LABEL: define {{.*}} @division(
; CHECK-NOT: select
define i32 @division(i1 %a, i1 %b, i32 %x) {
entry:
  br i1 %a, label %head, label %join
head:
  br i1 %b, label %arm, label %join
arm:
  %v = udiv i32 7, %x
  br label %join
join:
  %r = phi i32 [ 1, %entry ], [ 2, %head ], [ %v, %arm ]
  ret i32 %r
}

; REMARK-NOT: in barrier (
; CHECK-LABEL: define {{.*}} @barrier(
; CHECK-NOT: select
define i32 @barrier(i1 %a, i1 %b, i32 %x) {
entry:
  br i1 %a, label %head, label %join
head:
  br i1 %b, label %arm, label %join
arm:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v = add i32 %x, 1
  br label %join
join:
  %r = phi i32 [ 1, %entry ], [ 2, %head ], [ %v, %arm ]
  ret i32 %r
}

; The promise need hold only where the arm runs.
; REMARK-NOT: in promise (
; CHECK-LABEL: define {{.*}} @promise(
; CHECK-NOT: select
define i32 @promise(i1 %a, i1 %b, i32 %x) {
entry:
  br i1 %a, label %head, label %join
head:
  br i1 %b, label %arm, label %join
arm:
  %v = call noundef i32 @llvm.abs.i32(i32 %x, i1 true)
  br label %join
join:
  %r = phi i32 [ 1, %entry ], [ 2, %head ], [ %v, %arm ]
  ret i32 %r
}

; REMARK-NOT: in hinted (
; CHECK-LABEL: define {{.*}} @hinted(
; CHECK-NOT: select
define i32 @hinted(i1 %a, i1 %b, i32 %x) {
entry:
  br i1 %a, label %head, label %join
head:
  br i1 %b, label %arm, label %join, !prof !0
arm:
  %v = add i32 %x, 1
  br label %join
join:
  %r = phi i32 [ 1, %entry ], [ 2, %head ], [ %v, %arm ]
  ret i32 %r
}

!0 = !{!"branch_weights", i32 1, i32 2000}
