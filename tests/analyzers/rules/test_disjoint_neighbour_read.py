from tests.markup import SYNC, diagnostics, finding, kernel, launch, verdicts


def rotate(between=""):
    read = "let next = *out.get_unchecked_mut((i + 1) % 256);"
    return kernel(f"{read} {between} if i < out.len() {{ *out.get_unchecked_mut(i) = next; }}")


def test_a_read_of_the_neighbours_element():
    assert finding(rotate() + launch(1, 256, length="256")) == (
        "error disjoint-neighbour-read: data race: thread 0 accesses `out[1]` while thread 1 writes it"
    )


def test_a_barrier_orders_one_block_but_not_two():
    assert verdicts(rotate(SYNC) + launch(1, 256, length="256")) == []
    assert verdicts(rotate(SYNC) + launch(2, 128, length="256")) == ["error disjoint-neighbour-read"]


def test_with_no_launch_the_condition_is_named():
    body = f"if i + 1 < out.len() {{ let next = out[i + 1]; {SYNC} out[i] = next; }}"
    messages = [diagnostic.message for diagnostic in diagnostics(kernel(body, "out: &mut [f32]"))]
    assert any(message.endswith("`k` is right only if it runs as one block") for message in messages)


def test_a_read_of_the_threads_own_element():
    assert verdicts(kernel("if i < out.len() { *out.get_unchecked_mut(i) += *out.get_unchecked_mut(i); }")) == []


def test_all_read_what_one_writes():
    text = kernel("let first = out[0]; if i == 0 { out[0] = first + 1.0; }", "out: &mut [f32]")
    assert verdicts(text) == ["error disjoint-neighbour-read"]


def test_a_write_that_races_with_itself_is_reported_once():
    text = kernel("out[i / 2] = out[i / 2 + 1];", "out: &mut [f32]")
    assert verdicts(text) == ["error disjoint-shared-index"]


def test_a_write_whose_index_is_known_in_no_thread():
    assert verdicts(kernel("out[at[i] as usize] = out[i + 1];", "at: &[u32], out: &mut [f32]")) == []
