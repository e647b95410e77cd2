// Runs a grid. Warps take turns; in a warp, the lanes that are earliest in the program run together.

#define EACH_LANE(lane, mask) for (u32 rest = (mask), lane; rest && (lane = __builtin_ctz(rest), true); rest &= rest - 1)

constexpr u32 STEPS_PER_TURN = 1000, POLLS_PER_TURN = 8;
// Lanes that poll so often and write nothing, or keep others waiting so long, let those others pass.
constexpr u32 POLLS_BEFORE_YIELD = 128, STEPS_BEFORE_YIELD = 100'000;

struct Warp {
  Thread *lanes;
  u32 live = 0, at_barrier = 0, at_collective = 0, yielded = 0;  // masks of lanes
  u32 arrived[16] = {};                                          // for each barrier
  u32 polls = 0, divergent_steps = 0;

  u32 ready() const { return live & ~at_barrier & ~at_collective; }

  u32 earliest() {
    if (!(ready() & ~yielded)) yielded = 0;
    u32 group = 0;
    EACH_LANE(lane, ready() & ~yielded) {
      ptrdiff_t order = group ? lanes[lane].order(lanes[__builtin_ctz(group)]) : -1;
      if (order <= 0) group = (order ? 0 : group) | 1u << lane;
    }
    return group;
  }

  u32 members(u32 lane) { return lanes[lane].get(lanes[lane].frame.pc->operands.back()); }

  // The result of a shuffle, vote, match or reduction for one lane, and its predicate.
  std::pair<u64, bool> collective(u32 lane, u32 group) {
    Thread &thread = lanes[lane];
    const Instruction &it = *thread.frame.pc;
    u32 mask = 0;
    if (it.op == Op::shfl_) {
      int b = thread.source(2) & 31, segment = thread.source(3) >> 8 & 31, self = lane;
      int bound = (self & segment) | (thread.source(3) & 31 & ~segment);
      int from = it.has(Mod::up_) ? self - b : it.has(Mod::down_) ? self + b
                 : it.has(Mod::bfly_) ? self ^ b : (self & segment) | (b & ~segment);
      bool is_inside = it.has(Mod::up_) ? from >= bound : from <= bound;
      return {lanes[is_inside && group >> from & 1 ? from : self].source(1), is_inside};
    }
    if (it.op == Op::vote_) {
      EACH_LANE(other, group) mask |= u32(lanes[other].holds(lanes[other].frame.pc->operands[1])) << other;
      if (it.has(Mod::ballot_)) return {mask, false};
      return {it.has(Mod::any_) ? mask != 0 : mask == group || (!it.has(Mod::all_) && !mask), false};
    }
    u64 value = thread.source(1);
    if (it.op == Op::match_) {
      EACH_LANE(other, group) mask |= u32(!low_bits(lanes[other].source(1) ^ value, it.type.bits)) << other;
      return {it.has(Mod::any_) || mask == group ? mask : 0, mask == group};
    }
    EACH_LANE(other, group & ~(1u << lane)) value = combine(it, value, lanes[other].source(1));
    return {value, false};
  }

  void finish_collectives() {
    EACH_LANE(first, at_collective) {
      if (!(at_collective >> first & 1)) continue;
      u32 group = (members(first) | 1u << first) & live;
      Op op = lanes[first].frame.pc->op;
      bool is_whole = !(group & ~at_collective);
      EACH_LANE(lane, is_whole ? group : 0) is_whole &= lanes[lane].frame.pc->op == op && members(lane) == members(first);
      if (!is_whole) continue;
      std::pair<u64, bool> results[32];
      EACH_LANE(lane, op == Op::bar_ ? 0 : group) results[lane] = collective(lane, group);
      EACH_LANE(lane, group) {
        const Instruction &it = *lanes[lane].frame.pc++;
        if (op != Op::bar_) lanes[lane].set(it.operands[0], results[lane].first), lanes[lane].set(it.second, results[lane].second);
      }
      at_collective &= ~group;
    }
  }
};

struct Block {
  struct Barrier { u32 expected = 0, arrivals = 0, votes = 0; };  // all threads are expected if 0
  vector<u8> shared;
  vector<Thread> threads;
  vector<Warp> warps;
  Barrier barriers[16];

  Block(const Grid &grid, u64 index) : shared(round_up(grid.shared_end, 128)) {
    u32 count = grid.threads[0] * grid.threads[1] * grid.threads[2];
    threads.reserve(count);
    for (u32 id = 0; id < count; id++) {
      threads.emplace_back(Thread{&grid, &shared, index, id}).enter(grid.kernel);
      if (id % 32 == 0) warps.push_back({&threads[id]});
      warps.back().live |= 1u << id % 32;
    }
  }

  void arrive(Warp &warp, u32 lane) {
    Thread &thread = warp.lanes[lane];
    const Instruction &it = *thread.frame.pc;
    size_t reduces = it.type.kind != 0, number = thread.source(reduces) & 15;
    Barrier &barrier = barriers[number];
    barrier.expected = it.operands.size() > 1 + 2 * reduces ? thread.source(1 + reduces) : 0;
    barrier.arrivals++, barrier.votes += reduces && thread.holds(it.operands.back());
    warp.arrived[number] |= 1u << lane;
    if (it.has(Mod::arrive_)) thread.frame.pc++;
    else warp.at_barrier |= 1u << lane;
  }

  void finish_barriers() {
    for (u32 number = 0; number < 16; number++) {
      auto [expected, arrivals, votes] = barriers[number];
      if (!arrivals) continue;
      u32 present = 0, live = 0;  // a warp counts as 32 threads, however many it has left
      for (Warp &warp : warps)
        if (warp.live || warp.arrived[number]) live += 32, present += warp.live & ~warp.arrived[number] ? 0 : 32;
      if (present < (expected ? expected : live)) continue;
      for (Warp &warp : warps) {
        EACH_LANE(lane, std::exchange(warp.arrived[number], 0) & warp.at_barrier) {
          Thread &thread = warp.lanes[lane];
          const Instruction &it = *thread.frame.pc;
          if (thread.source(it.type.kind != 0) % 16 != number) continue;  // it only arrived at this one
          if (it.type.kind) thread.set(it.operands[0], it.has(Mod::popc_) ? votes : it.has(Mod::or_) ? votes > 0 : votes == arrivals);
          thread.frame.pc++, warp.at_barrier &= ~(1u << lane);
        }
      }
      barriers[number] = {};
    }
  }

  void step(Warp &warp, u32 group) {
    const Instruction &it = *warp.lanes[__builtin_ctz(group)].frame.pc;
    bool is_barrier = (it.op == Op::bar_ || it.op == Op::barrier_) && !it.has(Mod::warp_);
    bool polled = false, wrote = false;
    u32 active = 0, live = warp.live;
    EACH_LANE(lane, group) {
      warp.lanes[lane].frame.last_rank = it.rank;
      if (warp.lanes[lane].holds(it.guard)) active |= 1u << lane;
      else warp.lanes[lane].frame.pc++;
    }
    EACH_LANE(lane, active) {
      Thread &thread = warp.lanes[lane];
      if (is_barrier) arrive(warp, lane);
      else if (it.op >= Op::bar_ && it.op <= Op::redux_) warp.at_collective |= 1u << lane;
      else if (it.op == Op::exit_ || (it.op == Op::ret_ && thread.callers.empty())) warp.live &= ~(1u << lane);
      else if (it.op == Op::activemask_) thread.set(it.operands[0], active), thread.frame.pc++;
      else thread.execute(it);
      polled |= std::exchange(thread.polled, false), wrote |= std::exchange(thread.wrote, false);
    }
    device_clock += __builtin_popcount(group);
    if (wrote) warp.polls = warp.yielded = 0;
    else warp.polls += polled;
    if (warp.at_collective && it.op >= Op::ret_) warp.finish_collectives();
    if (is_barrier || warp.live != live) finish_barriers();
  }

  // Returns whether the warp seems to be spinning.
  bool take_turn(Warp &warp) {
    u32 group = 0, polls = warp.polls;
    for (u32 steps = 0; steps < STEPS_PER_TURN && warp.ready(); steps++) {
      if (group != warp.ready()) group = warp.earliest();
      bool may_diverge = warp.lanes[__builtin_ctz(group)].frame.pc->op >= Op::bra_;
      warp.divergent_steps = group == warp.ready() ? 0 : warp.divergent_steps + 1;
      step(warp, group);
      if (warp.polls >= POLLS_BEFORE_YIELD || warp.divergent_steps >= STEPS_BEFORE_YIELD)
        return warp.yielded |= group, warp.polls = warp.divergent_steps = 0, true;
      polls = std::min(polls, warp.polls);
      if (warp.polls - polls >= POLLS_PER_TURN) break;
      if (may_diverge) group = 0;
    }
    return false;
  }
};

// Gives addresses to the shared variables that a kernel reaches, and returns where the dynamic part starts.
static u64 lay_out_shared(Symbol *kernel) {
  vector<Symbol *> reached{kernel};
  map<Symbol *, bool> seen;
  for (size_t i = 0; i < reached.size(); i++)
    for (Symbol *used : reached[i]->uses)
      if (!std::exchange(seen[used], true)) reached.push_back(used);
  u64 end = RESERVED_SHARED, alignment = 1;
  for (Symbol *symbol : reached) {
    if (symbol->kind == Symbol::shared) symbol->address = round_up(end, symbol->alignment), end = symbol->address + symbol->size;
    if (symbol->kind == Symbol::dynamic_shared) alignment = std::max({alignment, symbol->alignment, u64(16)});
  }
  for (Symbol *symbol : reached)
    if (symbol->kind == Symbol::dynamic_shared) symbol->address = round_up(end, alignment);
  return round_up(end, alignment);
}

// Blocks run one after another, but more become resident while those that are do not end.
static void run_grid(const Grid &grid) {
  std::list<Block> resident;
  u64 started = 0, total = u64(grid.blocks[0]) * grid.blocks[1] * grid.blocks[2];
  for (u64 round = 1, spinning = false; started < total || !resident.empty(); round++) {
    if (started < total && (resident.empty() || spinning || round % 1024 == 0)) resident.emplace_back(grid, started++);
    spinning = false;
    resident.remove_if([&](Block &block) {
      bool is_live = false, has_run = false;
      for (Warp &warp : block.warps)
        has_run |= warp.ready() != 0, spinning |= block.take_turn(warp), is_live |= warp.live != 0;
      if (!has_run) unsupported("a deadlock at barriers in " + grid.kernel->name);
      return !is_live;
    });
  }
}
