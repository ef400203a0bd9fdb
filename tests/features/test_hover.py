from oxide_lsp.features import hover


def test_backticks_in_assembly_do_not_close_the_fence():
    assert hover._code(["// ```", "ret;"]) == "````ptx\n// ```\nret;\n````"
