; The device side of the count pass. Nothing here branches, so no block is split and no warp
; diverges: one lane adds for its warp, under a predicate.

define ptr @__nvshim_count_slot(ptr readnone %buffer, i32 %counter, i32 %stride, i32 %shard_mask) {
  %sm = call i32 @llvm.nvvm.read.ptx.sreg.smid()
  %shard = and i32 %sm, %shard_mask
  %offset = mul i32 %shard, %stride
  %row = getelementptr i8, ptr %buffer, i32 %offset
  %slot = getelementptr i64, ptr %row, i32 %counter
  ret ptr %slot
}

define internal void @__nvshim_count_add_if(i1 %wanted, ptr %slot, i64 %amount) {
  %global = addrspacecast ptr %slot to ptr addrspace(1)
  call void asm sideeffect "@$0 red.global.add.u64 [$1], $2;", "b,l,l"(i1 %wanted, ptr addrspace(1) %global, i64 %amount)
  ret void
}

define internal i1 @__nvshim_count_leads(i32 %lanes) {
  %below = call i32 @llvm.nvvm.read.ptx.sreg.lanemask.lt()
  %others = and i32 %lanes, %below
  %leads = icmp eq i32 %others, 0
  ret i1 %leads
}

; Adds 1 for each active thread.
define void @__nvshim_count_threads(ptr readnone %slot) convergent {
  %lanes = call i32 @llvm.nvvm.activemask()
  %leads = call i1 @__nvshim_count_leads(i32 %lanes)
  %threads = call i32 @llvm.ctpop.i32(i32 %lanes)
  %amount = zext i32 %threads to i64
  call void @__nvshim_count_add_if(i1 %leads, ptr %slot, i64 %amount)
  ret void
}

; Adds each thread's amount, from sm_80. Amounts whose sum could overflow 32 bits go alone.
define void @__nvshim_count_redux(ptr readnone %slot, i64 %own) convergent {
  %lanes = call i32 @llvm.nvvm.activemask()
  %leads = call i1 @__nvshim_count_leads(i32 %lanes)
  %small = icmp ult i64 %own, 134217728
  %pooled = select i1 %small, i64 %own, i64 0
  %low = trunc i64 %pooled to i32
  %sum = call i32 @llvm.nvvm.redux.sync.add(i32 %low, i32 %lanes)
  %wide = zext i32 %sum to i64
  %carried = select i1 %leads, i64 %wide, i64 0
  %alone = select i1 %small, i64 0, i64 %own
  %amount = add i64 %carried, %alone
  %wanted = icmp ne i64 %amount, 0
  call void @__nvshim_count_add_if(i1 %wanted, ptr %slot, i64 %amount)
  ret void
}

; Adds each thread's amount, before sm_80. The first of the threads with equal amounts adds for all.
define void @__nvshim_count_vote(ptr readnone %slot, i64 %own) convergent {
  %lanes = call i32 @llvm.nvvm.activemask()
  %peers = call i32 @llvm.nvvm.match.any.sync.i64(i32 %lanes, i64 %own)
  %leads = call i1 @__nvshim_count_leads(i32 %peers)
  %threads = call i32 @llvm.ctpop.i32(i32 %peers)
  %wide = zext i32 %threads to i64
  %amount = mul i64 %own, %wide
  %any = icmp ne i64 %own, 0
  %wanted = and i1 %leads, %any
  call void @__nvshim_count_add_if(i1 %wanted, ptr %slot, i64 %amount)
  ret void
}

; Inside loops a thread counts in a register, and hands in the total when it leaves.
define void @__nvshim_count_tally(ptr %local, i64 %amount) {
  %old = load i64, ptr %local
  %new = add i64 %old, %amount
  store i64 %new, ptr %local
  ret void
}

define i64 @__nvshim_count_take(ptr %local) {
  %total = load i64, ptr %local
  store i64 0, ptr %local
  ret i64 %total
}

define i64 @__nvshim_count_if(i1 %wanted, i64 %amount) {
  %counted = select i1 %wanted, i64 %amount, i64 0
  ret i64 %counted
}

define i1 @__nvshim_count_is_shared(ptr readnone %address) {
  %inside = call i1 @llvm.nvvm.isspacep.shared(ptr %address)
  ret i1 %inside
}

define i1 @__nvshim_count_is_local(ptr readnone %address) {
  %inside = call i1 @llvm.nvvm.isspacep.local(ptr %address)
  ret i1 %inside
}

define i1 @__nvshim_count_is_constant(ptr readnone %address) {
  %inside = call i1 @llvm.nvvm.isspacep.const(ptr %address)
  ret i1 %inside
}
