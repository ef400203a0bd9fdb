"""What PTX's words mean, for a reader who knows Rust."""

import re

from oxide_analyzers.ptx import parser
from oxide_analyzers.ptx.operands import Negation
from oxide_analyzers.ptx.syntax import Instruction


def _table(text: str) -> dict[str, str]:
    """Reads lines of the form `word word: their meaning`."""
    meanings = {}
    for line in text.strip().splitlines():
        words, _, meaning = line.partition(": ")
        meanings.update(dict.fromkeys(words.split(), meaning))
    return meanings


_INSTRUCTIONS = _table("""
abs: Gives the absolute value.
activemask: Gives a bit for each lane of the warp that is running this instruction.
add: Adds two values.
addc: Adds two values and the carry of an earlier addition.
and: Gives the bits that both values have, like `&`.
atom: Updates memory in one step that no other thread can split, and gives the value that was there.
bar barrier: Waits until the other threads arrive too. Their earlier writes are then visible.
bar.warp: Waits for the lanes of the warp that are in the mask.
barrier.cluster: Arrives at, or waits on, the barrier of all the blocks in a cluster.
bfe: Takes a run of bits out of a value.
bfi: Puts a run of bits into a value.
bfind: Gives the position of the highest significant bit.
bra: Jumps to a label. If only some lanes jump, the warp runs one path after the other.
brev: Reverses the order of the bits.
brkpt: Stops in the debugger.
brx: Jumps to the label that an index picks from a list, as a `match` may.
call: Calls a function that was not inlined.
clusterlaunchcontrol: Takes over a cluster that has not started yet, or reads the answer to that request.
clz: Counts the zeros before the highest set bit, like `leading_zeros`.
cnot: Gives 1 for zero, and 0 for anything else.
copysign: Gives the second value with the sign of the first.
cos: Gives an approximate cosine, from the special function unit.
cp: Starts a copy from global to shared memory, which goes on while the thread does other work.
cp.async.bulk: Has the tensor memory accelerator (TMA) copy a block of memory, or groups such copies and waits for them.
cvt: Converts a number, like `as`. The result's type is written first.
cvta: Converts between an address in one state space and a generic address, which can point into any.
div: Divides. For integers this is a routine of many instructions, above all in 64 bits.
dp2a dp4a: Multiplies small integers packed in two words pair by pair, and adds the products to a third value.
elect: Picks one lane of the warp, and tells each lane whether it is that one.
ex2: Gives an approximate power of two, from the special function unit.
exit: Ends this thread.
fence membar: Makes this thread's earlier memory accesses visible before its later ones. It waits for no other thread.
fma: Multiplies two values and adds a third, rounding only once.
isspacep: Tests whether a generic address points into a state space.
ld: Loads from memory into a register.
ld.param: Reads a parameter, or the result of a call.
ldmatrix: The warp loads small matrices from shared memory, laid out in registers as `mma` needs them.
ldu: Loads a value that is the same for the whole warp.
lg2: Gives an approximate base-2 logarithm, from the special function unit.
lop3: Combines three values bit by bit, by a truth table.
mad: Multiplies two values and adds a third.
madc: Multiplies two values, and adds a third and a carry.
mapa: Gives the address of the same shared variable in another block of the cluster.
match: Gives a mask of the lanes that hold the same value.
max: Gives the greater value.
mbarrier: Sets up, arrives at or tests a barrier in shared memory that counts threads and copied bytes.
min: Gives the lesser value.
mma wmma: The warp multiplies two small matrices and adds a third, on the tensor cores.
mov: Copies a value, an address or a special register into a register. With braces it packs or unpacks.
movmatrix: The warp transposes an 8 by 8 matrix in its registers.
mul: Multiplies two values.
multimem: Accesses the copies of one address on several GPUs.
nanosleep: Lets the thread sleep for about this many nanoseconds.
neg: Changes the sign.
not: Flips every bit, like `!`.
or: Gives the bits that either value has, like `|`.
pmevent: Raises an event that a profiler can count.
popc: Counts the set bits, like `count_ones`.
prefetch: Brings an address into a cache ahead of its use.
prmt: Picks four of the eight bytes of two words.
rcp: Gives one divided by the value.
red: Updates memory in one step, like `atom`, and gives nothing back.
redux: Reduces an integer over the lanes in a mask, and gives each lane the result.
rem: Gives the remainder, like `%`. It costs as much as a division.
ret: Returns from the function. In a kernel that ends the thread.
rsqrt: Gives an approximate one over the square root.
sad: Adds the distance between two values to a third.
selp: Picks the first value if the predicate is true, else the second. It is an `if` without a branch.
set: Compares two values, and gives the answer as a number.
setp: Compares two values, and sets a predicate register to the answer.
shf: Shifts a pair of words as one, and keeps one half. A rotation is the pair of one word.
shfl: Each lane of the warp reads a register of another lane.
shl: Shifts left, like `<<`.
shr: Shifts right, like `>>`. A signed type keeps its sign.
sin: Gives an approximate sine, from the special function unit.
slct: Picks one of two values by the sign of a third.
sqrt: Gives the square root.
st: Stores a register to memory.
st.param: Passes an argument to a call, or gives back a result.
stmatrix: The warp stores small matrices from its registers to shared memory.
sub: Subtracts the second value from the first.
subc: Subtracts, and takes the borrow of an earlier subtraction too.
tanh: Gives an approximate hyperbolic tangent.
tcgen05: Drives Blackwell's tensor cores and the tensor memory that they work in.
testp: Tests a float for NaN, infinity or the like.
trap: Aborts the whole launch with an error. A panic or a failed bounds check ends here.
vote: Combines a predicate over the lanes in a mask.
wgmma: Four warps multiply matrices on Hopper's tensor cores, in the background; or they order and await that work.
xor: Gives the bits in which the values differ, like `^`.
""")
_MODIFIERS = _table("""
global: in the GPU's main memory, which all threads see
shared shared::cta: in the block's shared memory
shared::cluster: in the shared memory of any block of the cluster
local: in the thread's own memory, which is as slow as global memory
const: in constant memory
param: among the parameters
to: from a generic address
nc: through the read-only cache
volatile: never merged or left out
v2: two values at once
v4: four values at once
v8: eight values at once
pred: a predicate, which is true or false
lo: keeps the low half of a product; in a comparison, lower
hi: keeps the high half of a product; in a comparison, higher
wide: the product is twice as wide as the operands
cc: keeps the carry
rn rni: rounds to the nearest, and a tie to even
rz rzi: rounds towards zero
rm rmi: rounds down
rp rpi: rounds up
rna: rounds to the nearest, and a tie away from zero
approx full: fast, and not correctly rounded
ftz: treats subnormal numbers as zero
sat satfinite: clamps the result to its range
relu: makes a negative result zero
NaN: gives NaN if either value is one
eq: equal
ne: not equal
lt: less
le ls: less or equal
gt: greater
ge hs: greater or equal
equ neu ltu leu gtu geu: as without the `u`, and also true if either value is NaN
num: neither is NaN
nan: either is NaN
uni: the same for all lanes of the warp
sync: waits for the lanes or threads that take part
aligned: all lanes of the warp must run this same instruction
idx: from the lane with that number
up: from a lower lane
down: from a higher lane
bfly: from the lane whose number differs in the given bits
ballot: a bit for each lane
all: true in every lane
any: true in some lane
relaxed: orders no other access
acquire: later accesses stay after it
release: earlier accesses stay before it
acq_rel: earlier accesses stay before it, and later ones after
sc: sequentially consistent
cta: among the threads of the block
cluster: among the threads of the cluster
gpu gl: among all threads of the GPU
sys: among all GPUs and the host
cas: swaps if the old value is the expected one
exch: swaps
async: goes on in the background
""")
_REGISTERS_AND_DIRECTIVES = _table("""
%tid: The thread's index in its block: `threadIdx`.
%ntid: The size of a block: `blockDim`.
%ctaid: The block's index in the grid: `blockIdx`.
%nctaid: The size of the grid, in blocks: `gridDim`.
%laneid: The thread's index in its warp.
%warpid: The slot of this warp on its multiprocessor, which may change.
%smid: The multiprocessor that runs this thread.
%clock %clock64: A counter of the multiprocessor's cycles.
%globaltimer: A clock in nanoseconds.
%cluster_ctaid: The block's index in its cluster.
%cluster_nctaid: The size of a cluster, in blocks.
%clusterid: The cluster's index in the grid.
%SP %SPL: The address of the thread's frame in local memory.
.entry: Starts a kernel, which the host can launch.
.func: Starts a function that only device code can call.
.reg: Declares virtual registers. ptxas decides how many real ones they need.
.version: The version of PTX. The driver must be at least as new.
.target: The oldest architecture that this code runs on. With an `a`, it runs on only that one.
.maxntid: The largest block that this kernel may be launched with: `#[launch_bounds]`.
.reqntid: The exact block that this kernel must be launched with.
.minnctapersm: Asks ptxas to use few enough registers for this many blocks on a multiprocessor.
.reqnctapercluster: The shape of a cluster: `#[cluster_launch]`.
.shared: Declares memory that the threads of a block share.
.local: Declares memory of the thread's own, for what cannot stay in registers.
.param: Declares a parameter.
""")
_TYPE_FAMILIES = {
    "b": "{} bits of no particular type",
    "s": "`i{}`",
    "u": "`u{}`",
    "f": "`f{}`",
    "bf": "bfloat{}",
    "tf": "TensorFloat-{}",
}


def explain(text: str, column: int) -> list[tuple[str, str]]:
    """What is at a column of a line of PTX, and then its parts, each with its meaning."""
    code, _, _ = text.partition("//")
    for word in re.finditer(r"%\w+|(?<!\S)\.\w+", code):
        if word.start() <= column <= word.end() and word[0] in _REGISTERS_AND_DIRECTIVES:
            return [(word[0], _REGISTERS_AND_DIRECTIVES[word[0]])]
    if column > len(code):
        return []
    start = code.rfind(";", 0, min(column, len(code.rstrip()) - 1)) + 1
    statement, _, _ = code[start:].partition(";")
    instruction = parser.parse_instruction(statement.lstrip("{ \t"))
    return _explain_instruction(instruction) if instruction else []


def _explain_instruction(instruction: Instruction) -> list[tuple[str, str]]:
    """An entry may cover up to two modifiers too, as `cp.async.bulk` does. The longest is taken."""
    mnemonic = instruction.mnemonic
    for covered in (2, 1, 0):
        name = ".".join((mnemonic.opcode, *mnemonic.modifiers[:covered]))
        if name in _INSTRUCTIONS:
            break
    else:
        return []
    explained = [(str(mnemonic), _INSTRUCTIONS[name])]
    for modifier in dict.fromkeys(mnemonic.modifiers[covered:]):
        if meaning := _explain_modifier(modifier):
            explained.append((f".{modifier}", meaning))
    if instruction.guard is not None:
        wanted = "false" if isinstance(instruction.guard, Negation) else "true"
        explained.append((f"@{instruction.guard}", f"only the threads in which this is {wanted} do it"))
    return explained


def _explain_modifier(modifier: str) -> str | None:
    datatype = re.fullmatch(r"(?P<family>bf|tf|[bsuf])(?P<bits>\d+)(?P<is_packed>x2)?", modifier)
    if datatype is None:
        return _MODIFIERS.get(modifier)
    meaning = _TYPE_FAMILIES[datatype["family"]].format(datatype["bits"])
    return f"two of {meaning}" if datatype["is_packed"] else meaning
