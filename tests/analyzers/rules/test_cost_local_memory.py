from tests.analyzers.rules.ptx_kernels import hints


def test_an_indexed_array_on_the_stack():
    body = """
        st.local.u32 [%rd1], %r1; // counts[bin] += 1;
        ld.local.u32 %r1, [%rd2]; // *cell = counts[i];
    """
    assert hints("cost-local-memory", body, stack_bytes=256) == ["counts[bin] += 1;"]


def test_an_array_that_ptxas_has_put_in_registers():
    assert hints("cost-local-memory", "st.local.u32 [%rd1], %r1; // counts[3] += 1;", stack_bytes=0) == []


def test_other_memory_and_other_uses_of_the_stack():
    body = """
        st.global.u32 [%rd1], %r1; // out[i] = 1;
        st.local.u32 [%rd2], %r1; // helper(&mut state);
    """
    assert hints("cost-local-memory", body, stack_bytes=8) == []
