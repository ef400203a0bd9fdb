"""One file's analysis does not hold up another's."""

import pytest

from tests.server.test_freshness import DIVERGENT, UNTRUSTED


def slow_to_analyse():
    stores = "".join(f"*out.add(i * 300 + {number}) += input[i + {number}];" for number in range(300))
    body = f"(input: &[f32], out: *mut f32) {{ let i = thread::index_1d().get(); {stores} }}\n"
    return "use cuda_device::*;\n" + "".join(f"#[kernel] pub unsafe fn k{number}{body}" for number in range(40))


@pytest.mark.parametrize("is_slow_file_last", [False, True])
async def test_a_small_file_gets_its_findings_before_a_slow_one_is_done(start, is_slow_file_last):
    editor = await start(UNTRUSTED)
    texts = {"slow/main.rs": slow_to_analyse(), "small/main.rs": DIVERGENT}
    documents = {name: editor.open(texts[name], name) for name in sorted(texts, reverse=is_slow_file_last)}
    await documents["small/main.rs"].diagnostics("sync-divergent-barrier")
    assert documents["slow/main.rs"].uri not in editor.published
