"""The accesses to memory that the interpreter records, as thread 3 makes them."""

import pytest

from oxide_analyzers.flow.values import BufferKind
from tests.analyzers.flow.interpreter.tracing import accesses_of, trace_of

PARAMETERS = "a: &[u32], n: usize, out: &mut [u32], raw: *mut u32, points: &mut [Point]"

ACCESSES = {
    "out[tid] = a[tid + 1];": ["read a[4]", "write out[3]"],
    "out[tid] += 1;": ["update out[3]"],
    "let borrowed = &out[tid];": [],
    "let tail = &mut out[10..]; tail[tid] = 0;": ["write out[13]"],
    "points[tid].position.x = 0;": ["write points[3].position.x"],
    "let x = a.get(tid).copied(); let y = a.get(n).copied();": ["read a[3]"],
    "if let Some(cell) = out.get_mut(2 * tid) { *cell = 0; }": ["write out[6]"],
    "out.get_unchecked(tid).wrapping_add(1);": ["read out[3]"],
    "let at = a.get_unchecked(0); out.get_unchecked(at).count_ones();": ["read out[None]"],
    "raw.add(tid).sub(1).write(0); raw.offset(2).read();": ["write raw[2]", "read raw[2]"],
    "core::ptr::write(raw.add(tid), core::ptr::read(raw));": ["read raw[0]", "write raw[3]"],
    "raw.read_volatile(); raw.write_volatile(0);": ["write raw[0]"],
    "*raw.cast::<u32>().add(tid) = 0; *raw.cast::<u8>().add(tid) = 0;": ["write raw[3]", "write raw[None]"],
    "let p: *mut u32 = &mut out[1]; *p.add(tid) = 0;": ["write out[4]"],
    "*core::ptr::addr_of_mut!(out[tid]) = 0;": ["write out[3]"],
    "core::slice::from_raw_parts_mut(raw.add(1), 9)[tid] = 0;": ["write raw[4]"],
    "let cell = atomic::DeviceAtomicU32::from_ptr(raw); cell.store(1, Relaxed); cell.load(Relaxed);": ["atomic raw[0]"],
    "let source = if tid > 2 { a } else { &*out }; source[tid];": ["read a[3]"],
    "let target = if tid > 2 { raw.add(1) } else { raw }; *target = 0;": ["write raw[1]"],
    "let Some(cell) = out.get_mut(n + tid) else { return }; *cell = 0;": [],
    "let mut is_first = true; for k in 0..2 { if !is_first { out[k] = 0; } is_first = false; }": ["write out[1]"],
    "let mut x = 0; *(if tid > 2 { &mut out[1] } else { &mut x }) = 1;": ["write out[1]"],
    "let at = match tid { 0 => a, 1 => &*out, 2 => a, 3 => &*out, _ => a }; at[0];": [],
    "let bytes = DisjointSlice::from_raw_parts(raw as *mut u8, n); *bytes.get_unchecked_mut(tid) = 0;": [],
    "break; out[0] = 0;": [],
    # Loops
    "for k in (0..3).rev() { out[k] = 0; }": ["write out[2]", "write out[1]", "write out[0]"],
    "for (k, x) in (5..).skip(1).take(2).enumerate() { out[10 * k + x] = 0; }": ["write out[6]", "write out[17]"],
    "for (cell, x) in out[..2].iter_mut().zip(a) { *cell = 0; }": ["write out[0]", "write out[1]"],
    "for &x in &a[..1] { out[x] = 0; }": ["write out[None]"],
    "for k in [4, 2] { out[k] = 0; }": ["write out[4]", "write out[2]"],
    "for k in 0..4 { if k % 2 == 0 { continue; } out[k] = 0; }": ["write out[1]", "write out[3]"],
    "'rows: for r in 0..2 { for c in 0..2 { if c > r { continue 'rows; } out[2 * r + c] = 0; } }": ["write out[0]"],
    "let mut p = raw; let mut k = 0; loop { *p = 0; p = p.add(2); k += 1; if k == 2 { break; } }": [
        "write raw[0]",
        "write raw[2]",
    ],
    "let mut at = (0, 2); while at.0 < at.1 { out[at.0] = 0; at.0 += 1; }": ["write out[0]", "write out[1]"],
    "let mut k = 0; let mut step = || k += 1; loop { out[k] = 0; step(); }": ["write out[0]"],
    "for k in elsewhere::items() { out[0] = 0; }": [],
    "loop {} out[0] = 0;": [],
}


@pytest.mark.parametrize("rust", ACCESSES)
def test_accesses(rust):
    assert accesses_of(rust, parameters=PARAMETERS) == ACCESSES[rust]


@pytest.mark.parametrize(
    "declaration",
    [
        "static mut T: SharedArray<f32, { 8 * 8 }> = UNINIT; let t = SharedArray::as_raw_mut_ptr(&raw mut T);",
        "type Tile = SharedArray<f32, 64>; static mut T: Tile = Tile::UNINIT; let t = (&raw mut T).cast::<f32>();",
        "#[cuda_std::address_space(shared)] static mut T: [MaybeUninit<f32>; 64] = [ZERO; 64]; let t = T.as_mut_ptr();",
        "let t = cuda_std::shared_array![f32; 64];",
    ],
)
def test_ways_to_declare_shared_memory(declaration):
    (access,) = trace_of(f"{declaration} *t.add(tid) = 0.0;").accesses
    assert (access.buffer.kind, access.buffer.element, access.buffer.length.value) == (BufferKind.SHARED, "f32", 64)


def test_a_2d_slice_makes_its_own_index():
    body = "if let Some((cell, _)) = out.get_mut_indexed() { *cell = 0.0; }"
    assert accesses_of(body, parameters="out: DisjointSlice<f32, Index2D<4>>") == ["write out[3]"]
    assert accesses_of(body, parameters="out: DisjointSlice<f32, Index2D<3>>") == []
    assert accesses_of(body, parameters="out: DisjointSlice<f32, WarpIndex>") == []


def test_an_assertion_of_the_api_is_a_requirement():
    assert trace_of("gpu_assert!(n > 4);").requirements == trace_of("assert!(n > 4);").requirements != []


def test_a_type_that_holds_itself_ends():
    (node,) = trace_of("", parameters="node: Node", items="struct Node { next: (Node,), value: u32 }").parameters
    assert node.fields["next"].fields["0"].fields["value"].name == "node.next.0.value"


def test_the_symbols_of_parameters_are_named_after_them():
    items = "struct Image { size: Size, pixels: *mut u8 } struct Size(u32, u32); type Count = Uniform<u32>;"
    parameters = "image: Image, (first, _): (Count, bool), limit: Option<u32>"
    image, pair, limit = trace_of("", parameters=parameters, items=items).parameters
    assert image.fields["size"].fields["1"].name == "image.size.1"
    assert image.fields["pixels"].buffer.name == "image.pixels"
    assert [field.name for field in pair.fields.values()] == ["arg1.0", "arg1.1"]
    assert limit.payload.name == "limit"


@pytest.mark.parametrize(
    ("body", "has_unknown_effects"),
    [
        ("let x = a[0].sqrt();", False),
        ("elsewhere::f();", True),
        ("elsewhere::object().method();", True),
        ("*elsewhere::POINTER = 1;", True),
        ("*elsewhere::POINTER += 1;", True),
        ("out.tile_thread32(context);", True),
    ],
)
def test_code_that_is_not_followed_is_noted(body, has_unknown_effects):
    assert trace_of(body).has_unknown_effects is has_unknown_effects
