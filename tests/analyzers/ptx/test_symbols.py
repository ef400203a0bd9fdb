import pytest

from oxide_analyzers.ptx.symbols import demangle, variable_name


@pytest.mark.parametrize(
    ("symbol", "path", "shown"),
    [
        ("_RNvCs1_4main5scale", "main::scale", "scale"),
        ("_RINvC4main3mapfKj10_Kan2_E", "main::map", "map<f32, 16, -2>"),
        ("_RINvC4main3mapRShQAtj4_TlbEE", "main::map", "map<&[u8], &mut [u16; 4], (i32, bool)>"),
        ("_RINvC4main3mapNtB2_4PairBc_E", "main::map", "map<Pair, Pair>"),
        ("_RINvC4main3mapL_FUKCmEuDNtB2_5Traitp4ItemhEL_E", "main::map", "map<fn<u32, ()>, dyn>"),
        ("_RNvMC4mainINtB2_4PairdE3sum", "main::Pair::sum", "sum<f64>"),
        ("_RNvXC4mainNtB2_4PairNtB2_5Trait3sum", "main::Pair::sum", "sum"),
        ("_RINvC4main3mapKj7_KBd_KpFK6systemEuE", "main::map", "map<7, 7, 0, fn<()>>"),
        ("_RNvC4main2_1a", "main::1a", "1a"),
        ("_RNCNvC4main5scale0", "main::scale::{closure}", "{closure}"),
        ("_RNvC4mainu9gre_6ka8i", "main::größe", "größe"),
    ],
)
def test_a_symbol_gives_its_path_and_arguments(symbol, path, shown):
    name = demangle(symbol)
    assert (name.path, str(name)) == (path, shown)


@pytest.mark.parametrize("symbol", ["plain", "_R", "_RZ", "_RNvB9_1a"])
def test_what_cannot_be_read_is_its_own_path(symbol):
    assert demangle(symbol).path == symbol


@pytest.mark.parametrize("symbol", ["TILE_3", "TILE_0_$_1", "_RNvNvC4main5scale4TILE", "_ZZ5scalePfE4TILE"])
def test_a_variable_has_the_name_of_its_source(symbol):
    assert variable_name(symbol) == "TILE"
