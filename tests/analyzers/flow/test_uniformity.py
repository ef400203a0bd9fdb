import pytest

from oxide_analyzers.flow import interpreter
from oxide_analyzers.flow.uniformity import Uniformity, uniformity_of
from tests.markup import PRELUDE, analyse, kernel


def value_of_x(analysis):
    """As hover gets it."""
    (only_kernel,) = analysis.kernels
    observed = interpreter.observe(analysis.program, only_kernel, analysis.traces[only_kernel.key])
    return [value for site, value in observed.items() if analysis.program.text(site) == "x"][-1]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("let x = tid - tid + 3;", Uniformity.CONSTANT),
        ("let x = n * thread::blockDim_x();", Uniformity.GRID),
        ("let x = a[n].sqrt();", Uniformity.GRID),
        ("for x in 0..n {}", Uniformity.GRID),
        ("let x = a[bid];", Uniformity.BLOCK),
        ("let x = bid + tid / 64;", Uniformity.WARP),
        ("let x = tid / 48;", Uniformity.THREAD),
        ("let mut x = 0; while x < n { x += tid; }", Uniformity.THREAD),
        ("let x = *out.get_unchecked_mut(0);", Uniformity.UNKNOWN),
        ("let x = warp::shuffle(1, 0);", Uniformity.UNKNOWN),
    ],
)
def test_the_widest_group_that_agrees(body, expected):
    assert uniformity_of(value_of_x(analyse(PRELUDE + kernel(body)))) is expected


def test_an_instance_gives_its_constants_their_values():
    analysis = analyse(PRELUDE + "#[kernel] fn k<T, const A: usize, const B: usize>() { let x = (A, B); }")
    values = {}
    interpreter.trace_kernel(analysis.program, analysis.kernels[0], values.setdefault, ["f32", "4 * 8", "other::B"])
    first, second = next(value for site, value in values.items() if analysis.program.text(site) == "x").fields.values()
    assert (first.value, second.name) == (32, "B")


HELPERS = """
fn bump(v: &mut usize, by: usize) { *v += by; }
fn fill(w: &mut [usize], with: usize) { for e in w { *e = with; } }
struct Sum { total: usize }
const ZERO: Sum = Sum { total: 0 };
impl Sum { fn add(&mut self, by: usize) { self.total += by; } }
"""
PARAMETERS = "a: &[usize], n: usize, counter: &DeviceAtomicU32, cell: &mut usize"
VARYING = """\
let mut w = [0; 4]; for j in 0..4 { let x = w[0]; w[j] += tid; }
let mut w = [0; 4]; for j in 0..4 { w[j] += tid; } let x = w[3];
let mut w = [[0; 2]; 2]; for j in 0..2 { for l in 0..2 { w[j][l] += tid; } } let x = w[1][1];
let mut w = [0, 0]; for j in 0..n { let x = w[1]; w[1] = tid; }
let mut w = [0, 0]; for j in 0..n { let x = w[1]; w[j] = tid; }
let mut v = 0; bump(&mut v, tid); let x = v;
let mut v = 0; let r = &mut v; for j in 0..n { let x = *r; *r += tid; }
let mut v = 0; let r = &mut v; for j in 0..n { let x = *r; bump(r, tid); }
let mut v = 0; let mut add = |by| { let x = v; v += by; }; for j in 0..n { add(tid); }
let mut s = Sum { total: 0 }; for j in 0..n { let x = s.total; s.add(tid); }
let mut w = [0; 4]; for e in &mut w { *e = tid; } let x = w[0];
let mut w = [0, 0]; for e in &mut w { *e = tid; } let x = w[0];
let mut w = [0, 0]; for (j, e) in (0..2).zip(&mut w) { *e = tid; } let x = w[0];
let mut w = [0; 4]; for e in w.iter_mut() { *e = tid; } let x = w[0];
let mut w = [0, 0]; w.iter_mut().for_each(|e| *e = tid); let x = w[0];
let mut w = [0; 4]; let part = &mut w[1..]; part[0] = tid; let x = w[1];
let mut w = [0, 0]; w[1..].fill(tid); let x = w[1];
let mut w = [0; 4]; w.fill(tid); let x = w[1];
let mut w = [0; 4]; for j in 0..n { w[0] = 1; w.fill(tid); } let x = w[1];
let mut w = [0; 4]; if n > 0 { w[0] = 1; } w.fill(tid); let x = w[1];
let mut w = [0, 1]; w.swap(0, tid); let x = w[0];
let mut w = [0, 1]; w[tid] = 5; let x = w[0];
let w = [0, 1]; let x = w[tid];
let mut w = [0, 1]; let r = &mut w[tid]; *r = 5; let x = w[0];
let mut w = [0, 1]; let r = &mut w[tid]; w = [3, 4]; let x = w[tid];
let mut w = [0, 1]; fill(&mut w, tid); let x = w[0];
let mut w = [0; 4]; fill(&mut w, tid); let x = w[0];
let mut u = 0; let mut v = 0; let r = if tid > 3 { &mut u } else { &mut v }; *r = 1; let x = u;
let mut u = [0, 0]; let mut v = [0, 0]; let r = if n > 3 { &mut u } else { &mut v }; r[0] = tid; let x = u[0];
let mut u = ZERO; let mut v = ZERO; let r = if n > 3 { &mut u } else { &mut v }; r.total = tid; let x = u.total;
let mut v = 0; let ref mut r = v; *r = tid; let x = v;
let mut v = Some(0); if let Some(ref mut r) = v { *r = tid; } let x = v.unwrap();
let mut v = Some(0); if let Some(r) = v.as_mut() { *r = tid; } let x = v.unwrap();
let mut v = (0, 0); let (r, _) = &mut v; *r = tid; let x = v.0;
let mut v = (0, 0); let (ref mut r, _) = v; bump(r, tid); let x = v.0;
let mut w = [0, 0, 0]; let [.., r] = &mut w; *r = tid; let x = w[2];
let mut v = 0; let p = &raw mut v; *p = tid; let x = v;
let mut v = 0; let p = &raw mut v; p.write(tid); let x = v;
let mut v = 0; let p = core::ptr::addr_of_mut!(v); p.write(tid); let x = v;
let mut v = 0; core::ptr::write(&mut v, tid); let x = v;
let mut v = 0; core::mem::replace(&mut v, tid); let x = v;
let mut v = 0; v.clone_from(&tid); let x = v;
let mut w = [0; 4]; *w.as_mut_ptr().add(1) = tid; let x = w[1];
let mut w = [0, 0]; *w.get_unchecked_mut(1) = tid; let x = w[1];
let mut w = [0; 4]; w.copy_from_slice(&a[tid..tid + 4]); let x = w[1];
let c = core::cell::Cell::new(0); c.set(tid); let x = c.get();
let same = |x| x; same(0); same(tid);
let w: [usize; 4] = core::array::from_fn(|j| j + tid); let x = w[0];
let w = [0, 1].map(|j| j + tid); let x = w[0];
let mut v = 0; (0..4).for_each(|j| v += tid); let x = v;
let mut v = 0; let mut u = 0; let mut r = &mut u; for j in 0..n { *r = tid; r = &mut v; } let x = v;
let mut v = 0; let mut u = 0; for j in 0..n { let x = u; u = v; v = tid; }
let (mut u, mut v) = (0, 0); for j in 0..n { let x = u; (u, v) = (tid, 1); }
let mut v = 0; for j in 0..tid { v = 1; } let x = v;
let mut w = [0; 4]; for j in 0..n { let x = w[0]; for e in w.iter_mut() { *e += tid; } }
let mut s = Sum { total: 0 }; let mut t = [s; 2]; t[0].add(tid); let x = t[0].total;
let x = counter.fetch_add(1, AtomicOrdering::Relaxed);
*cell = tid; let x = *cell;
let mut v = Some(0); for j in 0..n { let x = v.unwrap(); v = Some(tid); }
"""


def uniformity_in(body):
    return uniformity_of(value_of_x(analyse(PRELUDE + kernel(body, PARAMETERS, items=HELPERS))))


@pytest.mark.parametrize("body", VARYING.splitlines())
def test_a_value_that_varies_by_way_of_an_array_or_a_borrow_never_reads_as_uniform(body):
    assert uniformity_in(body) in (Uniformity.THREAD, Uniformity.UNKNOWN)


@pytest.mark.parametrize(
    "body",
    [
        "let mut w = [0; 4]; for j in 0..n { w[j] += tid; let x = j + n; }",
        "let mut w = [0; 4]; for j in 0..4 { for l in 0..4 { w[l] += tid; let x = j * l; } }",
        "let mut v = 0; bump(&mut v, n); let x = v;",
        "let mut w = [0, 1]; w[0] = tid; w[1] = n; let x = w[1];",
    ],
)
def test_a_uniform_value_beside_such_a_one_stays_uniform(body):
    assert uniformity_in(body) is Uniformity.GRID
