"""Random kernels in which warps hand data on through mbarriers, with slips at each premise of a ring."""

from tests.proving.generated_pipelines import BARRIER, TILE_WORDS, PipelineWriter, mixed_in

ARRAYS = ("full", "empty", "second_full", "second_empty")


class RingWriter(PipelineWriter):
    """Each of the four warps has a role. `k` counts the turns, and `lane` is a thread's place in its warp."""

    chance_of_slip = 0.025

    def __init__(self, rng):
        super().__init__(rng)
        self.block = 128
        self.stages = rng.randint(1, 3)
        self.skips_first_lap = rng.random() < 0.5
        self.counts = {}

    def parts(self):
        roles = self.rng.choice([self.relay, self.broadcast, self.gather, self.split_barrier])()
        return f"let lane = t % 32; {self.set_up()} {roles}", TILE_WORDS

    def set_up(self):
        statements = []
        for array, count in self.counts.items():
            length = self.usually(self.stages, self.stages + 1)
            statements.append(f"static mut {array.upper()}: SharedArray<Barrier, {length}, 8> = SharedArray::UNINIT;")
            statements.append(f"let {array} = &raw mut {array.upper()} as *mut Barrier;")
            init = f"barrier::mbarrier_init({array}.add(t), {self.usually(count, count // 2, count - 1)});"
            statements.append(f"if t < {length} {{ {init} }}")
        return " ".join(statements) + self.usually(BARRIER, "")

    def wait(self, array, lap):
        stage = self.usually("now", "next", "0")
        parity = self.usually(lap, f"{lap} ^ 1", "k as u32 % 2")
        test = f"barrier::mbarrier_try_wait_parity({array}.add({stage}), {parity})"
        loop = f"while !{test} {{}}"
        gives_up = f"for _ in 0..2 {{ if {test} {{ break; }} }}"
        return self.usually(self.sometimes(loop), f"{test};", gives_up, f"while !{test} && n != 5 {{}}", loop + loop)

    def wait_until_empty(self, array):
        waiting = self.wait(array, "lap ^ 1")
        if self.usually(self.skips_first_lap, not self.skips_first_lap):
            return f"if k >= {self.usually(self.stages, self.stages + 1)} {{ {waiting} }}"
        return waiting

    def arrive(self, array):
        arrival = f"barrier::mbarrier_arrive({array}.add({self.usually('now', 'next')}));"
        return self.usually(self.sometimes(arrival), arrival + arrival, f"{arrival} if k == 3 {{ {arrival} }}")

    def sometimes(self, statement):
        test = self.usually(None, "k != 4", "flags[0] == 0", "lane != 7", "b == 0")
        return f"if {test} {{ {statement} }}" if test else statement

    def cell(self, is_shared, column):
        stage = self.usually("now", "next", "0")
        return f"*tile.add({stage} * 128 + {column})" if is_shared else f"*out.add(b * 512 + {stage} * 128 + {column})"

    def store(self, is_shared, column):
        return f"{self.cell(is_shared, column)} = v.wrapping_add(k as u32);"

    def role(self, test, steps):
        """The turns may start again from 0, or stop early."""
        leaves = self.usually("", "if k == 3 && lane == 1 { return; }", "if k == 2 { continue; }")
        loop = self.counted(self.stages, 1, leaves + self.in_some_order(steps))
        return f"if {test} {{ {self.usually(loop, f'for _ in 0..2 {{ {loop} }}')} }}"

    def relay(self):
        """From the first warp to the second, and from that to the third."""
        self.counts = dict.fromkeys(ARRAYS, 32)
        full, empty, second_full, second_empty = ARRAYS
        is_shared = self.rng.random() < 0.7
        first = [self.wait_until_empty(empty), self.store(is_shared, "lane"), self.arrive(full)]
        second = [self.wait(full, "lap"), mixed_in(self.cell(is_shared, "31 - lane")), self.arrive(empty)]
        second += [self.wait_until_empty(second_empty), self.store(is_shared, "32 + lane"), self.arrive(second_full)]
        column = self.usually("63 - lane", "lane")
        third = [self.wait(second_full, "lap"), mixed_in(self.cell(is_shared, column)), self.arrive(second_empty)]
        return " ".join(self.role(f"t / 32 == {warp}", steps) for warp, steps in enumerate((first, second, third)))

    def broadcast(self):
        """One warp produces for two or three."""
        end = self.rng.choice([96, 128])
        full, empty = ARRAYS[:2]
        self.counts = {full: 32, empty: end - 32}
        producer = [self.wait_until_empty(empty), self.store(True, "lane"), self.arrive(full)]
        use = self.usually(mixed_in(self.cell(True, "31 - lane")), self.store(True, "lane"))
        consumer = [self.wait(full, "lap"), use, self.arrive(empty)]
        return self.role("t < 32", producer) + self.role(f"t >= 32 && t < {self.usually(end, 128, 100)}", consumer)

    def gather(self):
        """Two warps produce for one, by stores and by copies."""
        full, empty = ARRAYS[:2]
        self.counts = {full: 64, empty: 32}
        after_copy = self.sometimes(f"async_copy::cp_async_mbarrier_arrive_noinc({full}.add(now));")
        storing = [self.wait_until_empty(empty), self.store(True, "t"), self.usually(self.arrive(full), after_copy)]
        copying = [self.wait_until_empty(empty), self.copy("now", "k"), self.usually(after_copy, self.arrive(full))]
        reads = mixed_in(self.cell(True, "lane")) + mixed_in(self.cell(True, "63 - lane"))
        consumer = [self.wait(full, "lap"), reads, self.arrive(empty)]
        roles = {"t < 32": storing, "t / 32 == 1": copying, "t / 32 == 2": consumer}
        return " ".join(self.role(test, steps) for test, steps in roles.items())

    def split_barrier(self):
        """All threads write, meet, read and meet again. Some wait with the token of their arrival."""
        written, read = ARRAYS[:2]
        self.counts = {written: 128, read: 128}
        steps = [self.store(True, "t"), *self.meet(written), mixed_in(self.cell(True, "127 - t")), *self.meet(read)]
        return self.role("true", steps)

    def meet(self, array):
        if self.rng.random() < 0.5:
            return [self.arrive(array), self.wait(array, "lap")]
        token = f"barrier::mbarrier_arrive({array}.add(now))"
        awaited = self.usually(array, *ARRAYS[:2])
        return [f"let token = {token}; while !barrier::mbarrier_try_wait({awaited}.add(now), token) {{}}"]
