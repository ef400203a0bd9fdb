"""Random kernels with `cp.async`, `ldmatrix`, `mma` and rings of mbarriers, for `generated` to judge.

They have the same parameters as its other kernels. `out` is the source of the copies too, so that it can be written.
"""

TILE_WORDS = 512
"""Four stages of 128 words."""
COMMIT = "async_copy::cp_async_commit_group();"
BARRIER = "thread::sync_threads();"
WARP_BARRIER = "warp::sync_mask(u32::MAX);"
MMA = "v = wmma::mma_m16n8k32_s32_s8([v as i32; 4], [v; 4], [v; 2])[0] as u32;"


def wait(pending):
    return f"async_copy::cp_async_wait_group({pending});"


def mixed_in(value):
    return f"v = v.wrapping_mul(3).wrapping_add({value});"


class PipelineWriter:
    """It writes a right kernel, but each choice has a small chance of being another, which may or may not be wrong."""

    max_n = 7
    """Enough to go twice round a ring."""
    chance_of_slip = 0.12

    def __init__(self, rng):
        self.rng = rng
        self.block = rng.choice([32, 64, 64])

    def parts(self):
        """The statements of a kernel, and how many words its tile has."""
        shape = self.rng.choice([self.ahead, self.ahead, self.double_buffer, self.jumble, self.ring, self.ring])
        return shape(), TILE_WORDS

    def usually(self, right, *others):
        return self.rng.choice(others) if self.rng.random() < self.chance_of_slip else right

    def copy(self, stage, slab):
        place = self.usually(self.rng.choice(["t", "t ^ (t / 8 % 4)"]), "t / 2", "t + 100")
        operands = f"tile.add(({stage}) * 128 + ({place})), out.add(({slab}) * 128 + i) as *const _"
        if self.rng.random() < 0.2:
            return f"async_copy::cp_async_ca_zfill_4({operands}, if t < n + 20 {{ 4 }} else {{ 0 }});"
        return f"async_copy::cp_async_ca_4({operands});"

    def use(self, stage):
        start = f"tile.add(({stage}) * 128)"
        reads = [f"*{start}.add({index})" for index in ("t", "t ^ 1", f"{self.block - 1} - t")]
        reads.append(f"wmma::ldmatrix_x1({start}.add(t % 8 * {self.usually(4, 2, 64)}))")
        return mixed_in(self.rng.choice(reads)) + self.rng.choice(["", "", self.usually(MMA, f"if t < 40 {{ {MMA} }}")])

    def barrier(self):
        return self.usually(BARRIER, "", WARP_BARRIER)

    def counted(self, stages, ahead, body):
        """A loop over `k`. In it, `now` is `k % stages`, and `next` is so many ahead, in one of two spellings."""
        if self.rng.random() < 0.6:
            head = f"let (now, next, lap) = (k % {stages}, (k + {ahead}) % {stages}, (k / {stages}) as u32 % 2);"
            return f"for k in 0..n {{ {head} {body} }}"
        advance = f"now += 1; if now == {stages} {{ now = 0; lap ^= 1; }} next = (next + 1) % {stages};"
        start = f"let (mut now, mut next, mut lap) = (0, {ahead % stages}, 0u32);"
        return f"{start} for k in 0..n {{ {body} {advance} }}"

    def ahead(self):
        """One barrier in each iteration, and copies that are one to three slabs ahead."""
        ahead = self.rng.randint(1, 3)
        stages = self.usually(ahead + 1, ahead, 4)
        first = [f"if {slab} < n {{ {self.copy(slab, slab)} }} {self.usually(COMMIT, '')}" for slab in range(ahead)]
        copy = self.copy("next", f"k + {ahead}")
        fetch = self.usually(f"if k + {ahead} < n {{ {copy} }} {COMMIT}", f"if k + {ahead} < n {{ {copy} {COMMIT} }}")
        waiting = self.usually(wait(ahead - 1), wait(ahead), wait(0), f"if t < 32 {{ {wait(0)} }}")
        steps = [waiting, self.barrier(), fetch, self.use("now"), self.rng.choice(["", self.clear("k")])]
        return " ".join(first) + self.counted(stages, ahead, self.in_some_order(steps))

    def double_buffer(self):
        fetch = f"{self.copy('next', 'k + 1')} {self.usually(COMMIT, '')} {wait(self.usually(1, 0, 2))}"
        steps = [f"if k + 1 < n {{ {fetch} }} else {{ {wait(self.usually(0, 1))} }}"]
        steps += [self.barrier(), self.use("now"), self.barrier()]
        return self.copy(0, 0) + COMMIT + self.counted(2, 1, self.in_some_order(steps))

    def clear(self, slab):
        return f"*out.add(({self.usually(slab, f'{slab} + 1')}) * 128 + i) = v;"

    def in_some_order(self, steps):
        position = self.rng.randrange(len(steps) - 1)
        swapped = [*steps[:position], steps[position + 1], steps[position], *steps[position + 2 :]]
        return " ".join(self.usually(steps, swapped))

    def jumble(self, depth=2):
        """Any steps in any order, in nested loops and branches."""
        steps = []
        for _ in range(self.rng.randint(2, 3 + depth)):
            stage = self.rng.choice(["0", "1", "2", "n % 3"])
            choices = [self.copy(stage, stage) + self.rng.choice([COMMIT, COMMIT, ""]), self.use(stage), BARRIER]
            choices += [COMMIT, wait(self.rng.randrange(2)), wait(0) + BARRIER, WARP_BARRIER, self.clear(stage)]
            if depth:
                head = self.rng.choice(["for _ in 0..n", "for _ in 0..2", "if n > 1", "if flags[0] == 1", "if b == 0"])
                choices += [f"{head} {{ {self.jumble(depth - 1)} }}"] * 2
            steps.append(self.rng.choice(choices))
        return " ".join(steps)

    def ring(self):
        """The first warp produces, and the second consumes."""
        self.block = 64
        stages = self.rng.randint(1, 3)
        arrays = f"static mut FULL: SharedArray<Barrier, {stages}, 8> = SharedArray::UNINIT;"
        arrays += arrays.replace("FULL", "EMPTY")
        pointers = "let (full, empty) = (&raw mut FULL as *mut Barrier, &raw mut EMPTY as *mut Barrier);"
        counts = [self.usually(32, 16, 31) for _ in range(2)]
        init = f"barrier::mbarrier_init(full.add(s), {counts[0]}); barrier::mbarrier_init(empty.add(s), {counts[1]});"
        inits = [f"if t == 0 {{ for s in 0..{stages} {{ {init} }} }}", f"let s = t; if s < {stages} {{ {init} }}"]

        def waiting(array, parity):
            parity = self.usually(parity, f"({parity}) ^ 1", "0", "k as u32 % 2")
            return self.usually(f"while !barrier::mbarrier_try_wait_parity({array}.add(now), {parity}) {{}}", "")

        def arrival(array):
            arrive = f"barrier::mbarrier_arrive({array}.add({self.usually('now', 'next')}));"
            return self.usually(arrive, f"if t % 2 == 0 {{ {arrive} {arrive} }}")

        for_empty = waiting("empty", "lap ^ 1")
        producer = [self.rng.choice([for_empty, f"if k >= {stages} {{ {for_empty} }}"])]
        if self.rng.random() < 0.5:
            producer += ["*tile.add(now * 128 + t) = v + k as u32;", arrival("full")]
        else:
            after_copy = "async_copy::cp_async_mbarrier_arrive_noinc(full.add(now));"
            producer += [self.copy("now", "k"), self.usually(after_copy, arrival("full"))]
        consumer = [waiting("full", "lap"), mixed_in("*tile.add(now * 128 + 63 - t)"), arrival("empty")]
        loops = [self.counted(stages, 1, self.in_some_order(steps)) for steps in (producer, consumer)]
        roles = f"if t < 32 {{ {loops[0]} }} else {{ {loops[1]} }}"
        return f"{arrays} {pointers} {self.rng.choice(inits)} {self.usually(BARRIER, '')} {roles}"
