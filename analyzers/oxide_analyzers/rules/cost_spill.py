import math
from collections.abc import Iterator

from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.ptx.syntax import PtxFunction
from oxide_analyzers.rules.compiled import CompiledKernel, CostHint, cost
from oxide_analyzers.rules.cures import Cure
from oxide_analyzers.rules.wording import count

_REGISTERS_OF_A_MULTIPROCESSOR = 65536
_MOST_REGISTERS_OF_A_THREAD = 255
_REGISTERS_AT_A_TIME = 8
_FEWER_VALUES = "keep fewer values alive at once"


@cost("cost-spill", needs=SourceDetail.ATTRIBUTES)
def cost_spill(kernel: CompiledKernel) -> Iterator[CostHint]:
    """A kernel has more live values than registers, so some are spilled to local memory.

    A multiprocessor has 65,536 registers. `#[launch_bounds(threads, blocks)]` promises that so many blocks fit on
    one at once, which leaves each thread 65,536 / (threads × blocks). No thread gets more than 255. Ask for fewer
    blocks, or keep fewer values alive at once, as with a smaller tile for each thread.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    #[launch_bounds(1024, 2)]
    pub fn filters(signal: &[f32], mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let gain = index.get() as f32;
        let mut levels = [[0.0f32; 8]; 5];
        for &sample in signal {
            for group in 0..5 {
                for band in 0..8 {
                    levels[group][band] = levels[group][band] * sample + gain * (group * 8 + band) as f32;
                }
            }
        }
        if let Some(cell) = out.get_mut(index) {
            *cell = levels.iter().map(|group| group.iter().sum::<f32>()).sum();
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    #[launch_bounds(256)]
    pub fn filters(signal: &[f32], mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let gain = index.get() as f32;
        let mut levels = [[0.0f32; 8]; 5];
        for &sample in signal {
            for group in 0..5 {
                for band in 0..8 {
                    levels[group][band] = levels[group][band] * sample + gain * (group * 8 + band) as f32;
                }
            }
        }
        if let Some(cell) = out.get_mut(index) {
            *cell = levels.iter().map(|group| group.iter().sum::<f32>()).sum();
        }
    }
    ```
    """
    entry = next((function for function in kernel.functions if function.is_entry), None)
    if not kernel.spill_bytes or entry is None:
        return
    cause, advice = _cause_and_advice(entry)
    message = f"registers spill to local memory ({kernel.spill_bytes} bytes of stores): {cause}"
    yield CostHint(None, message, Cure(has_no_spills=True), advice)


def _cause_and_advice(entry: PtxFunction) -> tuple[str, str]:
    if limit := entry.directives.get("maxnreg"):
        return f"the kernel is limited to {limit[0]} registers", f"Raise the limit, or {_FEWER_VALUES}"
    threads = math.prod(entry.directives.get("maxntid") or entry.directives.get("reqntid") or (1,))
    (blocks,) = entry.directives.get("minnctapersm") or (1,)
    registers = _REGISTERS_OF_A_MULTIPROCESSOR // max(threads * blocks, 1)
    registers -= registers % _REGISTERS_AT_A_TIME
    if registers >= _MOST_REGISTERS_OF_A_THREAD:
        return f"a thread has at most {_MOST_REGISTERS_OF_A_THREAD}", _FEWER_VALUES.capitalize()
    promise = f"{count(blocks, 'block')} of {threads} threads"
    cause = f"`launch_bounds` asks for {promise} on a multiprocessor, which leaves {registers} registers for each"
    fewer = "blocks or threads" if blocks > 1 else "threads"
    return cause, f"Ask for fewer {fewer}, or {_FEWER_VALUES}"
