from oxide_analyzers.ptx import listing, parser
from tests.analyzers.ptx.programs import HEADER

PRINTF = ".extern .func (.param .b32 result) vprintf\n(\n\t.param .b64 text\n)\n;\n"


def test_one_entry_is_cut_from_a_module_with_its_inlined_lines():
    text = (
        f"{HEADER}.func used()\n;\n.func unused()\n;\n.shared .b8 tile[4];\n.shared .b8 other[4];\n"
        ".func used()\n{\n\t.loc 2 90 1\n\tst.shared.u8 [tile], 1;\n}\n.func unused()\n{\n\tret;\n}\n"
        ".visible .entry a()\n{\n\t.loc 1 7 5\n\t.loc 2 40 2, function_name $L, inlined_at 1 7 5\n"
        "\t.loc 2 50 3, function_name $L, inlined_at 2 40 2\n\tcall used;\n}\n"
        '.visible .entry b()\n{\n\tcall unused;\n}\n.file 1 "/my w\\303\\266rk" "src/a.rs"\n.file 2 "lib.rs"\n'
    )
    whole = listing.without_line_tables(text)
    cut = listing.only(whole, parser.parse(whole.text), "a")
    assert "tile[4]" in cut.text and not any(word in cut.text for word in ("unused", "other", "entry b"))
    assert dict(zip(cut.text.splitlines(), cut.places, strict=True))["\tcall used;"] == ((2, 50), (2, 40), (1, 7))
    assert listing.files(text) == {1: "/my wörk/src/a.rs", 2: "lib.rs"}


def test_a_debug_label_stays_only_if_code_uses_it():
    text = ".entry k()\n{\n$L__tmp1:\n$L__tmp12:\n\tbra $L__tmp12;\n}\n.section .debug_info\n{\n.b64 $L__tmp1\n}\n"
    assert listing.without_line_tables(text).text == ".entry k()\n{\n$L__tmp12:\n\tbra $L__tmp12;\n}\n"


def test_directives_go_before_the_body_and_lines_keep_their_origins():
    plain = listing.without_line_tables(".entry k()\n{\n\t.loc 1 7 5\n\tret;\n}\n")
    bounded = listing.with_directives(plain, [".maxntid 64, 1, 1"])
    assert parser.parse(bounded.text).functions["k"].directives == {"maxntid": (64, 1, 1)}
    assert ".loc 1 4 0\n\tret;" in listing.self_located(bounded.text, bounded.places)


def test_joined_modules_share_their_header_and_keep_private_names_apart():
    def module(entry):
        return f"{HEADER}{PRINTF}.shared .b8 tile[4];\n.visible .entry {entry}()\n{{\n\tst.u8 [tile], 1;\n}}\n"

    modules = [module("a"), listing.retargeted(module("b"), "sm_80", "8.6")]
    lines = listing.joined(modules)
    text = "\n".join(line for line, _, _ in lines)
    assert text.count(".version") == text.count("vprintf") == 1 and listing.version(text) == "8.6"
    assert listing.external_functions(text) == ["vprintf"]
    assert list(parser.parse(text).variables) == ["tile", "tile_1"]
    assert ("\tst.u8 [tile_1], 1;", 1, modules[1].splitlines().index("\tst.u8 [tile], 1;")) in lines


def test_private_functions_get_readable_names_that_differ():
    text = ".func _RNvCs1_4main6helper()\n.func _RNvCs2_4main6helper()\n.func plain()\n"
    assert listing.readable(text) == ".func main__helper()\n.func main__helper$1()\n.func plain()\n"
    assert listing.readable(HEADER) == HEADER
